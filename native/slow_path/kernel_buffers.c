#include "kernel_buffers.h"
#include "../base/atomics.h"
#include "../store/clock.h"

#include <string.h>

enum {
    ENTRY_WORDS = 8, // of the longest that we ask for
    // With less room than this, an entry and the kernel's count of losses may not have fitted.
    NEARLY_FULL = 2 * ENTRY_WORDS * sizeof(uint64_t),
};

// An entry of the kernel's. All but a sample end in the ids, the time and the source.
union perf_entry {
    struct frec_perf_header header;
    uint64_t words[ENTRY_WORDS];
    uint32_t halves[2 * ENTRY_WORDS];
};

uint64_t frec_event_time(const struct frec_kernel_buffers *buffers)
{
    return frec_monotonic_ns() - (uint64_t)buffers->clock_shift_ns;
}

// The kernel tells of a loss only once it has room again, and perhaps much later. So a buffer that
// was full counts as having lost events from its last entry on, until now.
static void release_room(struct frec_kernel_buffers *buffers, size_t index)
{
    struct frec_kernel_buffer *buffer = &buffers->each[index];
    struct frec_perf_page *page = buffers->mappings[index];
    if (buffer->tail == buffer->released)
        return;
    uint64_t limit = buffer->released + buffers->ring_size - NEARLY_FULL;
    // Pairs with the kernel's look at the tail, before it overwrites anything.
    FREC_STORE(page->tail, buffer->released = buffer->tail, SEQ_CST);
    if (FREC_LOAD(page->head, SEQ_CST) > limit) {
        buffer->full_at = buffer->full_at ? buffer->full_at : limit;
        buffer->freed_ns = frec_event_time(buffers);
    }
}

static void copy_perf_entry(const struct frec_kernel_buffers *buffers, size_t index,
                            union perf_entry *entry)
{
    const uint64_t *ring = (const void *)((char *)buffers->mappings[index] + buffers->page_size);
    size_t mask = buffers->ring_size / sizeof *ring - 1;
    size_t first = (size_t)(buffers->each[index].tail / sizeof *ring);
    entry->words[0] = ring[first & mask];
    for (size_t i = 1; i < entry->header.size / sizeof *ring && i < ENTRY_WORDS; i++)
        entry->words[i] = ring[(first + i) & mask];
}

// Returns the process that the event belongs to.
static uint32_t decode_perf_entry(const union perf_entry *entry, struct frec_event *event)
{
    size_t last = entry->header.size / sizeof *entry->words - 1;
    *event = (struct frec_event){.thread = entry->halves[3], .ns = entry->words[last - 1]};
    switch (entry->header.type) {
    case FREC_PERF_SWITCH:
        event->kind = !(entry->header.misc & FREC_PERF_SWITCH_OUT)      ? FREC_EVENT_RUNS
                      : entry->header.misc & FREC_PERF_SWITCH_PREEMPTED ? FREC_EVENT_IS_PREEMPTED
                                                                        : FREC_EVENT_BLOCKS;
        break;
    case FREC_PERF_SAMPLE:
        *event = (struct frec_event){.kind = FREC_EVENT_FAULTS,
                                     .thread = entry->halves[5],
                                     .values = {entry->words[4], entry->words[1]},
                                     .ns = entry->words[3]};
        return entry->halves[4];
    case FREC_PERF_FORK:
    case FREC_PERF_EXIT:
        event->kind = entry->header.type == FREC_PERF_FORK ? FREC_EVENT_STARTS : FREC_EVENT_ENDS;
        event->thread = entry->halves[4];
        event->values[0] = entry->halves[5];
        break;
    case FREC_PERF_COMM:
        event->kind = FREC_EVENT_IS_NAMED;
        event->values[0] = entry->words[2];
        event->values[1] = last > 5 ? entry->words[3] : 0;
        break;
    default:
        break;
    }
    return entry->halves[2];
}

// A thread that started while the others were being listed may be watched twice.
static bool is_echo(const struct frec_kernel_buffer *buffer)
{
    return buffer->next_source != buffer->last_source &&
           memcmp(&buffer->next, &buffer->last, offsetof(struct frec_event, ns)) == 0;
}

// Fills in `next`, which stays in the kernel's buffer. False if there is none.
static bool peek_event(struct frec_kernel_buffers *buffers, size_t index)
{
    struct frec_kernel_buffer *buffer = &buffers->each[index];
    for (;; buffer->tail += buffer->next_size) {
        if (buffer->tail - buffer->released > buffers->ring_size / 2)
            release_room(buffers, index);
        if (buffer->full_at && buffer->tail >= buffer->full_at) {
            buffer->next = (struct frec_event){
                .kind = FREC_EVENT_GAP, .values = {buffer->freed_ns}, .ns = buffer->last.ns};
            buffer->next_size = 0;
            return true;
        }
        if (buffer->tail >= buffer->head)
            return false;
        union perf_entry entry = {.words = {0}};
        copy_perf_entry(buffers, index, &entry);
        size_t words = entry.header.size / sizeof *entry.words;
        buffer->next_size = words ? entry.header.size : buffer->head - buffer->tail;
        if (words < 4 || words > ENTRY_WORDS)
            continue;
        if (entry.header.type == FREC_PERF_LOST)
            buffers->lost += entry.words[2];
        buffer->next_source = entry.words[words - 1];
        // Before Linux 5.13, children cannot be kept from writing here.
        if (decode_perf_entry(&entry, &buffer->next) == buffers->pid && buffer->next.kind &&
            !is_echo(buffer))
            return true;
    }
}

static void pass_event(struct frec_kernel_buffer *buffer)
{
    if (buffer->next.kind == FREC_EVENT_GAP)
        buffer->full_at = 0;
    buffer->tail += buffer->next_size;
    buffer->last = buffer->next;
    buffer->last_source = buffer->next_source;
}

// A thread's earlier events are complete before a later one gets its time. So with a limit that
// passed before the heads were read, its events stay in order when it changes processors.
size_t frec_read_events(struct frec_kernel_buffers *buffers, uint64_t until_ns,
                        struct frec_event *events, size_t room)
{
    struct frec_kernel_buffer *each = buffers->each;
    uint16_t *waiting = buffers->waiting;
    size_t waiting_count = 0, count = 0;
    for (size_t i = 0; i < buffers->count; i++) {
        // Pairs with the kernel's barrier after it has written an entry.
        each[i].head = FREC_LOAD(((struct frec_perf_page *)buffers->mappings[i])->head, ACQUIRE);
        if (peek_event(buffers, i))
            waiting[waiting_count++] = (uint16_t)i;
    }
    while (waiting_count && count < room) {
        size_t first = 0;
        for (size_t i = 1; i < waiting_count; i++)
            if (each[waiting[i]].next.ns < each[waiting[first]].next.ns)
                first = i;
        struct frec_kernel_buffer *buffer = &each[waiting[first]];
        if (buffer->next.ns > until_ns)
            break;
        events[count++] = buffer->next;
        pass_event(buffer);
        if (!peek_event(buffers, waiting[first]))
            waiting[first] = waiting[--waiting_count];
    }
    for (size_t i = 0; i < buffers->count; i++)
        release_room(buffers, i);
    return count;
}
