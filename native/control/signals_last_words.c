// The last records, after whatever ends a program that has failed: a signal or a sanitizer.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../base/atomics.h"
#include "../base/manners.h"
#include "../base/pattern.h"
#include "../include/flightrec.h"
#include "../self_dump/dump.h"
#include "../slow_path/modules.h"
#include "../store/common.h"
#include "signals.h"

#include <dlfcn.h>
#include <errno.h>

struct last_words_wish {
    int descriptor;
    size_t count;
    struct frec_pattern pattern;
};

struct last_words {
    const struct last_words_wish *current;
    struct last_words_wish wishes[2]; // a new one is written beside the one that a handler may read
    bool sanitizer_is_ending;         // it may do that by abort()
};

static struct last_words *last_words(void)
{
    return frec_common(FREC_PART_LAST_WORDS, sizeof(struct last_words));
}

bool frec_say_last_words(void)
{
    struct last_words *state = last_words();
    // Pairs with the release in flightrec_dump_tail_on_failure.
    const struct last_words_wish *wish = state ? FREC_LOAD(state->current, ACQUIRE) : NULL;
    if (wish && !FREC_LOAD(state->sanitizer_is_ending, RELAXED))
        frec_dump_tail(wish->descriptor, &wish->pattern, wish->count);
    return wish != NULL;
}

#ifndef RECORDER_STANDALONE
#define LAST_WORDS_SETTER "__sanitizer_set_death_callback"
typedef void last_words_setter(void (*callback)(void));
// Null unless the program has a sanitizer.
extern last_words_setter last_words_set_death_callback __asm__(LAST_WORDS_SETTER)
    __attribute__((weak));
// Weak, so that an older glibc needs no -ldl. A sanitizer brings that along.
extern void *last_words_look_up(void *module, const char *name) __asm__("dlsym")
    __attribute__((weak));

static bool last_words_follow_sanitizer;

// GCC's UBSan is a library with a callback of its own, even beside another sanitizer. dlopen is
// looked up, since the linker warns of its name in a static program.
static void last_words_tell_sanitizers(void (*callback)(void))
{
    last_words_set_death_callback(callback);
    if (!last_words_look_up)
        return;
    __typeof__(dlopen) *open_module;
    *(void **)&open_module = last_words_look_up(RTLD_DEFAULT, "dlopen");
    void *ubsan = open_module ? open_module("libubsan.so.1", RTLD_LAZY | RTLD_NOLOAD) : NULL;
    last_words_setter *set;
    *(void **)&set = ubsan ? last_words_look_up(ubsan, LAST_WORDS_SETTER) : NULL;
    if (set)
        set(callback);
}

static void last_words_say_once(void *state)
{
    frec_say_last_words();
    FREC_STORE(((struct last_words *)state)->sanitizer_is_ending, true, RELAXED);
}

static void last_words_after_report(void)
{
    struct frec_quiet_output until_the_end;
    frec_begin_quiet_output(&until_the_end);
    frec_stacks_run(last_words_say_once, last_words());
}

// A signal that a sanitizer handles is left to it, so that its report comes first.
static uint64_t last_words_signals(void)
{
    static const int failures[] = {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS};
    uint64_t wanted = 0;
    for (size_t i = 0; i < sizeof failures / sizeof *failures; i++) {
        struct sigaction action = {.sa_handler = SIG_IGN};
        sigaction(failures[i], NULL, &action);
        frec_see_past_collecting(&action);
        if (!last_words_set_death_callback || action.sa_handler == SIG_DFL)
            wanted |= UINT64_C(1) << (failures[i] - 1);
    }
    return wanted;
}

int flightrec_dump_tail_on_failure(int descriptor, const char *pattern, size_t count)
{
    struct last_words_wish wish = {.descriptor = descriptor, .count = count};
    if (descriptor < 0 || !frec_compile_selection(&wish.pattern, pattern))
        return EINVAL;
    struct last_words *state = last_words();
    struct frec_signal_state *signals = frec_signal_state();
    if (!state || !signals)
        return ENOMEM;
    frec_lock(&signals->installer);
    struct last_words_wish *spare = &state->wishes[state->current == state->wishes];
    *spare = wish;
    FREC_STORE(state->current, spare, RELEASE);
    last_words_follow_sanitizer = last_words_set_death_callback != NULL;
    frec_unlock(&signals->installer);

    frec_signals_hook(last_words_signals());
    if (last_words_set_death_callback)
        last_words_tell_sanitizers(last_words_after_report);
    return 0;
}

__attribute__((destructor(101))) static void last_words_unload(void)
{
    if (last_words_follow_sanitizer && !frec_is_in_program(&last_words_follow_sanitizer))
        last_words_tell_sanitizers(NULL);
}
#endif
