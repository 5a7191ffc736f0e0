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

// An ELF note survives stripping, and lies in the one page of a binary that cores keep. It holds
// the distances to the anchor and to the start-up request, which need no relocation.
__asm__(".pushsection .note.flightrec, \"a\", %note\n"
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

void frec_raise_lasting_anchor(void *page, size_t page_size, struct frec_control *control)
{
    struct frec_anchor *anchor = page;
    *anchor = (struct frec_anchor){.byte_order = FREC_BYTE_ORDER,
                                   .version = FREC_FORMAT_VERSION,
                                   .word_size = sizeof(void *),
                                   .self = anchor,
                                   .control = control};
    memcpy(anchor->magic, flightrec_anchor.magic, sizeof anchor->magic);
    mprotect(page, page_size, PROT_READ);
}
