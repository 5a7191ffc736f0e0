// Keeps the items that matched nothing, for recorders and tweaks that appear later.
// Entries are only ever added, so no thread waits for another.
#include <string.h>

#include "../base/atomics.h"
#include "../base/pattern.h"
#include "../include/flightrec.h"
#include "../slow_path/asides.h"
#include "../store/layout.h"
#include "../store/levels.h"
#include "spec.h"
#include "spec_internal.h"

static bool later_same_text(struct frec_spec_text one, struct frec_spec_text other)
{
    return one.length == other.length &&
           (!one.length || !memcmp(one.start, other.start, one.length));
}

static uint32_t later_count(struct frec_spec_state *state)
{
    uint32_t count = FREC_LOAD(state->kept_count, RELAXED);
    return count < FREC_SPEC_MAX_KEPT ? count : FREC_SPEC_MAX_KEPT;
}

// Pairs with the store of `age` in frec_spec_keep, so that a non-zero age means a complete entry.
static uint32_t later_age(struct frec_spec_kept *kept)
{
    return FREC_LOAD(kept->age, ACQUIRE);
}

static struct frec_spec_kept *later_find(struct frec_spec_state *state,
                                         const struct frec_spec_item *item)
{
    for (uint32_t i = 0; i < later_count(state); i++) {
        struct frec_spec_kept *kept = &state->kept[i];
        if (later_age(kept) && kept->item.is_number == item->is_number &&
            kept->item.is_command == item->is_command &&
            later_same_text(kept->item.word, item->word) &&
            (item->is_number || later_same_text(kept->item.value, item->value)))
            return kept;
    }
    return NULL;
}

static struct frec_spec_kept *later_add(struct frec_spec_state *state,
                                        const struct frec_spec_item *item)
{
    size_t value_length = item->is_number ? 0 : item->value.length;
    size_t size = item->word.length + value_length;
    if (later_count(state) == FREC_SPEC_MAX_KEPT ||
        FREC_LOAD(state->kept_text_used, RELAXED) + size > FREC_SPEC_KEPT_TEXT)
        return NULL;
    size_t offset = FREC_ADD(state->kept_text_used, size, RELAXED);
    uint32_t index = FREC_ADD(state->kept_count, 1, RELAXED);
    if (index >= FREC_SPEC_MAX_KEPT || offset + size > FREC_SPEC_KEPT_TEXT)
        return NULL;

    struct frec_spec_kept *kept = &state->kept[index];
    char *word = state->kept_text + offset;
    char *value = word + item->word.length;
    memcpy(word, item->word.start, item->word.length);
    if (value_length)
        memcpy(value, item->value.start, value_length);
    kept->item = *item;
    kept->item.word.start = word;
    kept->item.value = (struct frec_spec_text){value, value_length};
    return kept;
}

bool frec_spec_keep(const struct frec_spec_item *item, bool waits)
{
    struct frec_spec_state *state = frec_spec_state();
    if (!state || (!waits && later_count(state) == 0))
        return false;
    struct frec_spec_kept *kept = later_find(state, item);
    if (!kept)
        kept = later_add(state, item);
    if (!kept) {
        if (waits)
            FREC_ASIDE(recorder_warning, "Too many unknown names to remember another");
        return false;
    }
    bool was_waiting = FREC_LOAD(kept->waits, RELAXED);
    FREC_STORE(kept->item.number, item->number, RELAXED);
    FREC_STORE(kept->waits, waits || was_waiting, RELAXED);
    FREC_STORE(kept->age, FREC_ADD(state->kept_age, 1, RELAXED) + 1, RELEASE);
    return was_waiting;
}

// The entry that was given next after `*age`, which becomes that entry's.
static struct frec_spec_kept *later_next(struct frec_spec_state *state, uint32_t *age)
{
    struct frec_spec_kept *next = NULL;
    uint32_t next_age = UINT32_MAX;
    for (uint32_t i = 0; i < later_count(state); i++) {
        uint32_t its_age = later_age(&state->kept[i]);
        if (its_age > *age && its_age < next_age) {
            next = &state->kept[i];
            next_age = its_age;
        }
    }
    *age = next_age;
    return next;
}

__attribute__((noinline)) static bool later_reaches(const struct frec_spec_item *item,
                                                    const char *name, bool is_tweak)
{
    struct frec_pattern pattern;
    if (item->is_command || !frec_spec_compile(&pattern, item))
        return false;
    return is_tweak ? item->is_number && !frec_traces_by_level(item->number) &&
                          frec_spec_reaches_tweak(&pattern, name, false)
                    : frec_pattern_matches(&pattern, name);
}

// More recorders may come, so channels get the recorder's name unless the word can match only one.
static bool later_may_match_several(struct frec_spec_text word)
{
    for (size_t i = 0; i < word.length; i++)
        if (strchr(".[*+?{|\\", word.start[i]))
            return true;
    return frec_spec_is(word, "all");
}

// NOLINTNEXTLINE(readability-non-const-parameter): an atomic store writes through `value`
void frec_spec_new_name(const char *name, intptr_t *value, struct frec_recorder *recorder_or_null,
                        uint32_t flags)
{
    // The library's own names take their values from its first instance.
    struct frec_spec_state *state = flags & FREC_RECORDER_BUILTIN ? NULL : frec_spec_state();
    if (!state)
        return;
    bool awaited = false;
    uint32_t age = 0;
    for (struct frec_spec_kept *kept; (kept = later_next(state, &age));) {
        if (!(awaited || FREC_LOAD(kept->waits, RELAXED)) ||
            !later_reaches(&kept->item, name, !recorder_or_null))
            continue;
        awaited = true;
        if (kept->item.is_number)
            FREC_STORE(*value, FREC_LOAD(kept->item.number, RELAXED), RELAXED);
        else
            frec_spec_export(recorder_or_null, &kept->item,
                             later_may_match_several(kept->item.word));
    }
    if (awaited && recorder_or_null) // a tweak's is mirrored by the caller
        FREC_STORE(recorder_or_null->last_value, FREC_LOAD(*value, RELAXED), RELAXED);
}
