// What the files that handle trace specifications share. All of it is async-signal-safe, unless
// it comes from an ordinary call.
#ifndef FLIGHTREC_SPEC_INTERNAL_H
#define FLIGHTREC_SPEC_INTERNAL_H

#include "../base/pattern.h"
#include "../store/common.h"
#include "../store/layout.h"

#pragma GCC visibility push(hidden)

// Not NUL-terminated.
struct frec_spec_text {
    const char *start;
    size_t length;
};

struct frec_spec_item {
    struct frec_spec_text word;
    struct frec_spec_text value; // `start` is null without a `=`
    intptr_t number;
    bool is_number;
    bool is_command;  // it has an `@`
    bool has_rubbish; // after the number
};

enum frec_spec_origin {
    FREC_FROM_PROGRAM,     // an ordinary call, which may use stdio and start threads
    FREC_FROM_ENVIRONMENT, // likewise, but nobody sees the result
    FREC_FROM_OUTSIDE,     // a debugger or a viewer, from inside a record
    FREC_FROM_STARTUP,     // a debugger, before the program's recorders exist
};

static inline bool frec_is_ordinary_call(enum frec_spec_origin origin)
{
    return origin == FREC_FROM_PROGRAM || origin == FREC_FROM_ENVIRONMENT;
}

enum { FREC_SPEC_MAX_KEPT = 512, FREC_SPEC_KEPT_TEXT = 65536 };

// An item that is kept for recorders and tweaks that appear later.
struct frec_spec_kept {
    uint32_t age; // when it was last given; 0 until the entry is complete
    // Otherwise it matched when it was given, and only overrules older items that do wait.
    bool waits;
    struct frec_spec_item item;
};

struct frec_spec_state {
    uint32_t started;
    uint32_t mailbox_reader; // the process in which a thread is reading the mailbox, or 0
    uint32_t kept_count;
    uint32_t kept_age;
    size_t kept_text_used;
    void *output; // with its descriptor, used only by older instances
    int output_descriptor;
    struct frec_spec_kept kept[FREC_SPEC_MAX_KEPT];
    char kept_text[FREC_SPEC_KEPT_TEXT];
    char letter[FREC_MAILBOX_SIZE];
};

static inline struct frec_spec_state *frec_spec_state(void)
{
    return frec_common(FREC_PART_SPECS, sizeof(struct frec_spec_state));
}

// spec_parse.c: reads the item at `*text` and moves past it. False at the end.
bool frec_spec_next_item(const char **text, struct frec_spec_item *item);
// True for `NAME>=WORD` with a word that is no level.
bool frec_spec_wants_level(const struct frec_spec_item *item);
// In any letter case; `word` is in small letters.
bool frec_spec_is(struct frec_spec_text text, const char *word);
// False if the text does not fit.
bool frec_spec_copy(struct frec_spec_text text, char *buffer, size_t size);

// spec.c: as recorder_trace_set; or FREC_SPEC_BUSY, with nothing done, while the store is moving.
enum { FREC_SPEC_BUSY = -1 };
int frec_spec_apply(const char *text, enum frec_spec_origin origin);
bool frec_spec_compile(struct frec_pattern *pattern, const struct frec_spec_item *item);
bool frec_spec_reaches_tweak(const struct frec_pattern *pattern, const char *name, bool builtin);
bool frec_spec_export(struct frec_recorder *recorder, const struct frec_spec_item *item,
                      bool several);
// Records `problem` and `subject` as a warning, and sees to it that they are printed once.
void frec_spec_tell(const char *problem, struct frec_spec_text subject);

// spec_later.c: true if the same item was waiting already.
bool frec_spec_keep(const struct frec_spec_item *item, bool waits);

// spec_commands.c
bool frec_spec_takes_file(struct frec_spec_text word);
// False if the item is no command.
bool frec_spec_run_command(const struct frec_spec_item *item, enum frec_spec_origin origin);

#pragma GCC visibility pop

#endif
