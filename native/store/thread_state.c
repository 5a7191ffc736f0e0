#include "thread_state.h"
#include "../base/atomics.h"
#include "../base/memory.h"
#include "common.h"
#include "layout.h"
#include "threads.h"

#include <sys/mman.h>

enum { STATES_PER_BLOCK = 128 };

// Only for a thread that the table has no room for.
__attribute__((noinline)) static struct frec_thread_state *state_of_unlisted(void)
{
    static __thread struct frec_thread_state state;
    return &state;
}

static struct frec_thread_state *block_of(uint32_t index)
{
    struct frec_thread_state **blocks =
        frec_common(FREC_PART_THREAD_STATES, FREC_MAX_THREADS / STATES_PER_BLOCK * sizeof(void *));
    if (!blocks)
        return NULL;
    // Pairs with the swap below.
    struct frec_thread_state *block = FREC_LOAD(blocks[index / STATES_PER_BLOCK], ACQUIRE);
    if (block)
        return block;
    struct frec_thread_state *made = frec_map(STATES_PER_BLOCK * sizeof *made);
    if (!made || FREC_SWAP_IF(blocks[index / STATES_PER_BLOCK], block, made))
        return made;
    munmap(made, STATES_PER_BLOCK * sizeof *made);
    return block;
}

struct frec_thread_state *frec_state_of(const struct frec_thread *thread)
{
    struct frec_thread_state *block = block_of(thread->index);
    struct frec_thread_state *state = block ? &block[thread->index % STATES_PER_BLOCK] : NULL;
    if (state && state->id != thread->id)
        *state = (struct frec_thread_state){.id = thread->id};
    return state;
}

struct frec_thread_state *frec_thread_state(void)
{
    const struct frec_thread *thread = frec_this_thread();
    struct frec_thread_state *state = thread ? frec_state_of(thread) : NULL;
    return state ? state : state_of_unlisted();
}
