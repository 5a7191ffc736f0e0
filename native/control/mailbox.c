// Applies the specifications that a debugger has left. It appends a NUL-terminated text, advances
// `written`, and then sets attention.mailbox.
#include <unistd.h>

#include "../base/atomics.h"
#include "../store/common.h"
#include "../store/layout.h"
#include "../store/values.h"
#include "mailbox.h"
#include "signals.h"
#include "spec_internal.h"

// False if it must be tried again later.
static bool mailbox_drain(struct frec_mailbox *mailbox, char *letter)
{
    for (;;) {
        uint64_t position = FREC_LOAD(mailbox->applied, RELAXED);
        // Pairs with the debugger's store of `written`, which follows the text.
        uint64_t written = FREC_LOAD(mailbox->written, SEQ_CST);
        if (position == written)
            return true;
        bool whole = false;
        if (written - position <= FREC_MAILBOX_SIZE)
            for (char *end = letter; position != written && !whole; end++) {
                *end = mailbox->bytes[position++ % FREC_MAILBOX_SIZE];
                whole = !*end;
            }
        if (whole && frec_spec_apply(letter, FREC_FROM_OUTSIDE) == FREC_SPEC_BUSY)
            return false;
        // Pairs with the debugger's load of `applied`, after which it may reuse the bytes.
        FREC_STORE(mailbox->applied, whole ? position : written, RELEASE);
    }
}

static void mailbox_read(void *letter)
{
    struct frec_control *control = frec_control();
    // Cleared before `written` is read: a text that this pass misses sets it again.
    FREC_STORE(control->attention.mailbox, 0, SEQ_CST);
    if (!mailbox_drain(&control->mailbox, letter))
        FREC_STORE(control->attention.mailbox, 1, RELAXED);
    frec_mirror_values(); // the debugger has written numbers itself
}

void frec_apply_mailbox(void)
{
    struct frec_spec_state *state = frec_spec_state();
    if (!state)
        return;
    // One thread reads, and the others go on recording. A reader that was in another process has
    // been left behind by fork.
    uint32_t process = (uint32_t)getpid();
    uint32_t reader = FREC_LOAD(state->mailbox_reader, RELAXED);
    if (reader == process || !FREC_SWAP_IF(state->mailbox_reader, reader, process))
        return;
    frec_stacks_run(mailbox_read, state->letter);  // the record may be in a signal handler
    FREC_STORE(state->mailbox_reader, 0, RELEASE); // pairs with the next reader's swap
}

void frec_mailbox_forked(void)
{
    struct frec_spec_state *state = frec_spec_state();
    if (state && state->mailbox_reader)
        state->mailbox_reader = 0;
}
