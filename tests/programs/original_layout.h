// Lays out memory as the original c3d/recorder does, for testing the reader of that layout.
// -DOLD_LAYOUT gives the layout of the releases before 1.2.
#ifndef ORIGINAL_LAYOUT_H
#define ORIGINAL_LAYOUT_H

#include <stdint.h>

#ifdef OLD_LAYOUT
#define ORIGINAL_EXPORTS 4
#else
#define ORIGINAL_EXPORTS 12
#endif

struct original_slot {
    const char *format;
    uintptr_t order, timestamp;
    const char *where;
    uintptr_t args[4];
};

struct original_node {
    intptr_t value;
    const char *name, *description;
    struct original_node *next;
};

struct original_recorder {
    struct original_node node;
    void *exported[ORIGINAL_EXPORTS];
    uintptr_t size, item_size, reader, writer, commit, overflow;
};

void original_link_recorder(struct original_recorder *recorder);
void original_link_tweak(struct original_node *tweak);
void original_set_custom(char letter);
void original_set_elapsed(uintptr_t ticks);
uintptr_t original_real(double value);

// `finish` is how many of its slots get their order number, which is stored last.
struct original_call {
    const char *where, *format;
    unsigned count, finish, fast;
};
void original_append(struct original_recorder *recorder, struct original_call call,
                     const uintptr_t *args);

#define ORIGINAL_RECORDER(name, slot_count, text)                                                  \
    struct {                                                                                       \
        struct original_recorder head;                                                             \
        struct original_slot slots[slot_count];                                                    \
    } recorder_info_for_##name = {.head = {.node = {0, #name, text, 0},                            \
                                           .size = (slot_count),                                   \
                                           .item_size = sizeof(struct original_slot)}};            \
    __attribute__((constructor)) static void link_##name(void) {                                   \
        original_link_recorder(&recorder_info_for_##name.head);                                    \
    }

#define ORIGINAL_TWEAK(name, value, text)                                                          \
    struct original_node recorder_info_for_##name = {value, #name, text, 0};                       \
    __attribute__((constructor)) static void link_##name(void) {                                   \
        original_link_tweak(&recorder_info_for_##name);                                            \
    }

#define ORIGINAL_QUOTE(text) #text
#define ORIGINAL_LINE(line) ORIGINAL_QUOTE(line)
#define ORIGINAL_CALL(name, finish, fast, format, ...)                                             \
    do {                                                                                           \
        const uintptr_t given[] = {0, __VA_ARGS__};                                                \
        const struct original_call call = {__func__, "app.c:" ORIGINAL_LINE(__LINE__) ":" format,  \
                                           sizeof given / sizeof *given - 1, finish, fast};        \
        original_append(&recorder_info_for_##name.head, call, given + 1);                          \
    } while (0)
#define ORIGINAL_RECORD(name, ...) ORIGINAL_CALL(name, 3, 0, __VA_ARGS__)

#endif
