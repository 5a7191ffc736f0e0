#include "thread_state.h"

#include "core.h"

// Only for a thread that the table has no room for.
__attribute__((noinline)) static struct frec_thread_state *state_of_unlisted(void)
{
    static __thread struct frec_thread_state state;
    return &state;
}

struct frec_thread_state *frec_thread_state(void)
{
    struct frec_thread *thread = frec_this_thread();
    struct frec_thread_state *all =
        thread ? frec_common(FREC_PART_THREAD_STATES, FREC_MAX_THREADS * sizeof *all) : NULL;
    if (!all)
        return state_of_unlisted();
    struct frec_thread_state *state = &all[thread->index];
    if (state->id != thread->id)
        *state = (struct frec_thread_state){.id = thread->id};
    return state;
}
