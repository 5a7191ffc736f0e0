// The rules of FLIGHTREC_SAVE_ON. Each site and recorder is marked with its own when it is
// registered, so that no record has to look at a rule that cannot concern it.
#ifndef FLIGHTREC_INCIDENT_RULES_H
#define FLIGHTREC_INCIDENT_RULES_H

#include "../base/compiler.h"
#include "../base/pattern.h"
#include "layout.h"

#pragma GCC visibility push(hidden)

enum { FREC_MOST_RULES = 31 };

enum frec_rule_kind { FREC_RULE_LEVEL, FREC_RULE_RECORDER, FREC_RULE_SPAN };

struct frec_rule {
    const char *text; // in the store
    enum frec_rule_kind kind;
    bool has_matched;
    uint64_t limit; // a level, or nanoseconds
    struct frec_pattern pattern;
};

// Common to all instances, and constant after the start.
struct frec_rules {
    unsigned count;
    const struct frec_rule *lowest_level;
    bool may_choose_scheme;
    struct frec_rule list[FREC_MOST_RULES];
};

// Null unless incidents are saved.
extern struct frec_rules *frec_rules;

// Takes all of them, or complains and takes none.
bool frec_parse_rules(struct frec_rules *rules, const char *text);
// FREC_SITE_IS_INCIDENT, or 0.
uint16_t frec_rule_flags_of_site(const struct frec_site *site);
// Its FREC_RECORDER_RULE and FREC_RECORDER_IS_INCIDENT.
uint32_t frec_rule_flags_of_recorder(const char *name);

// For a recorder that has one.
FREC_INLINE const struct frec_rule *frec_rule_in(uint32_t flags)
{
    return &frec_rules->list[((flags & FREC_RECORDER_RULE) >> FREC_RECORDER_RULE_SHIFT) - 1];
}

FREC_INLINE bool frec_times_spans(uint32_t flags)
{
    return (flags & FREC_RECORDER_RULE) && !(flags & FREC_RECORDER_IS_INCIDENT);
}

#pragma GCC visibility pop

#endif
