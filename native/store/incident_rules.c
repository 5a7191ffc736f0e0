#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "incident_rules.h"
#include "../base/amounts.h"
#include "../base/atomics.h"
#include "../base/manners.h"
#include "../base/pattern.h"
#include "../include/flightrec.h"
#include "arena.h"
#include "layout.h"
#include "levels.h"
#include "sites.h"

#include <string.h>
#include <strings.h>

struct frec_rules *frec_rules;

static unsigned rule_level_named(const char *text)
{
    unsigned level = FLIGHTREC_LEVEL_CRITICAL;
    while (level && strcasecmp(text, frec_level_name(level)) != 0)
        level--;
    return level;
}

static bool is_rule_blank(char byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

// Returns what is wrong with it, or null.
static const char *parse_rule(struct frec_rule *rule, const char *text)
{
    rule->text = text;
    rule->kind = FREC_RULE_LEVEL;
    if ((rule->limit = rule_level_named(text)))
        return NULL;
    const char *sign = strchr(text, '>');
    size_t length = sign ? (size_t)(sign - text) : strlen(text);
    while (length && is_rule_blank(text[length - 1]))
        length--;
    rule->kind = sign ? FREC_RULE_SPAN : FREC_RULE_RECORDER;
    if (sign && !frec_parse_duration(sign + 1, &rule->limit))
        return "' has no time after the >: write it as requests>10ms";
    if (!length || !frec_pattern_compile_selection(&rule->pattern, text, length))
        return "' names no recorder: give a level, a regular expression, or requests>10ms";
    return NULL;
}

// A comma in braces is part of a pattern.
static size_t rule_length(const char *text)
{
    size_t length = 0;
    for (bool in_braces = false; text[length] && (in_braces || text[length] != ','); length++)
        in_braces = text[length] == '{' || (in_braces && text[length] != '}');
    return length;
}

bool frec_parse_rules(struct frec_rules *rules, const char *text)
{
    const char *scheme = frec_getenv("FLIGHTREC_SCHEME");
    rules->may_choose_scheme = !scheme || !*scheme;
    for (size_t length; *(text += strspn(text, ", \t\n\v\f\r")); text += length) {
        length = rule_length(text);
        while (is_rule_blank(text[length - 1]))
            length--;
        char *own = frec_allocate(length + 1);
        if (!own)
            return false;
        memcpy(own, text, length);
        struct frec_rule *rule = &rules->list[rules->count];
        const char *trouble = rules->count == FREC_MOST_RULES
                                  ? "' is one too many: join names with |, to have at most 31 rules"
                                  : parse_rule(rule, own);
        if (trouble) {
            frec_complain("FLIGHTREC_SAVE_ON is ignored, as '", own, trouble, NULL);
            rules->count = 0;
            rules->lowest_level = NULL;
            return false;
        }
        rules->count++;
        if (rule->kind == FREC_RULE_LEVEL &&
            (!rules->lowest_level || rule->limit < rules->lowest_level->limit))
            rules->lowest_level = rule;
    }
    return true;
}

uint16_t frec_rule_flags_of_site(const struct frec_site *site)
{
    const struct frec_rule *rule = frec_rules ? frec_rules->lowest_level : NULL;
    return rule && frec_counted_level(site) >= rule->limit ? FREC_SITE_IS_INCIDENT : 0;
}

// Of several rules, the one that fires first.
uint32_t frec_rule_flags_of_recorder(const char *name)
{
    const struct frec_rule *best = NULL;
    for (unsigned i = 0; frec_rules && i < frec_rules->count; i++) {
        struct frec_rule *rule = &frec_rules->list[i];
        if (rule->kind == FREC_RULE_LEVEL ||
            !frec_pattern_matches(&rule->pattern, name ? name : ""))
            continue;
        FREC_STORE(rule->has_matched, true, RELAXED); // it only decides on a warning
        if (!best || rule->kind < best->kind ||
            (rule->kind == best->kind && rule->limit < best->limit))
            best = rule;
    }
    if (!best)
        return 0;
    return (uint32_t)(best - frec_rules->list + 1) << FREC_RECORDER_RULE_SHIFT |
           (best->kind == FREC_RULE_RECORDER ? FREC_RECORDER_IS_INCIDENT : 0);
}
