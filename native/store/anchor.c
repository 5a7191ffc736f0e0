#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "anchor.h"
#include "layout.h"

#include <string.h>
#include <sys/mman.h>

extern const char __start_flightrec_text[] __attribute__((visibility("hidden")));
extern const char __stop_flightrec_text[] __attribute__((visibility("hidden")));

__attribute__((used, visibility("hidden"))) struct frec_startup flightrec_startup;

__attribute__((used)) struct frec_anchor flightrec_anchor = {
    .magic = FREC_MAGIC,
    .byte_order = FREC_BYTE_ORDER,
    .version = FREC_FORMAT_VERSION,
    .word_size = sizeof(void *),
    .self = &flightrec_anchor,
    .startup = &flightrec_startup,
    .stop_hook = frec_stop_hook,
    .code_start = __start_flightrec_text,
    .code_end = __stop_flightrec_text,
};

__attribute__((used, visibility("hidden"))) struct frec_anchor frec_entrance = {
    .magic = FREC_MAGIC,
    .version = FREC_ENTRANCE_VERSION,
    .self = &frec_entrance,
};

// An ELF note survives stripping, and lies in the one page of a binary that cores keep. It holds
// the distances to the anchor and to the start-up request, which need no relocation.
// Its twin for the entrance must have the same name and type, as the first release knows no other.
// Instances take the first of the two, and readers the one whose name is padded with zeros.
__asm__(".pushsection .note.flightrec, \"a\", %note\n"
        ".balign 4\n"
        ".long 10, 8, 1\n"
        ".asciz \"flightrec\"\n"
        ".byte 1, 1\n"
        ".long frec_entrance - .\n"
        ".long flightrec_startup - .\n"
        ".balign 4\n"
        ".long 10, 8, 1\n"
        ".asciz \"flightrec\"\n"
        ".balign 4\n"
        ".long flightrec_anchor - .\n"
        ".long flightrec_startup - .\n"
        ".popsection");

// The body keeps the call from being removed, or merged with another empty function.
__attribute__((noinline, used)) void frec_stop_hook(void)
{
    __asm__ volatile("nop\n\tnop" ::: "memory");
}

// A debugger needs both addresses before the program's own relocations have been applied.
__asm__(".pushsection .note.flightrec, \"a\", %note\n"
        ".balign 4\n"
        ".long 11, 8, 1\n"
        ".asciz \"flightstop\"\n"
        ".balign 4\n"
        ".long frec_stop_hook - .\n"
        ".long flightrec_startup - .\n"
        ".popsection");

static void raise_lasting_copy(const struct frec_anchor *model, void *page,
                               struct frec_control *control)
{
    struct frec_anchor *copy = page;
    *copy = (struct frec_anchor){.byte_order = model->byte_order,
                                 .version = model->version,
                                 .word_size = model->word_size,
                                 .self = copy,
                                 .control = control};
    memcpy(copy->magic, model->magic, sizeof copy->magic);
    mprotect(page, sizeof *copy, PROT_READ);
}

void frec_raise_lasting_anchor(struct frec_control *control, void *page, void *entrance_page)
{
    raise_lasting_copy(&flightrec_anchor, page, control);
    raise_lasting_copy(&frec_entrance, entrance_page, control);
}
