// Finds an ELF note in a loaded module.
#ifndef FLIGHTREC_ELF_NOTES_H
#define FLIGHTREC_ELF_NOTES_H

#include <link.h>
#include <string.h>

// Returns the note's contents and sets their size, or returns null.
static inline const unsigned char *frec_find_elf_note(const struct dl_phdr_info *module,
                                                      const char *name, uint32_t type, size_t *size)
{
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type != PT_NOTE)
            continue;
        const unsigned char *notes = (const unsigned char *)(module->dlpi_addr + segment->p_vaddr);
        size_t mask = segment->p_align == 8 ? 7 : 3;
        for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
            const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
            size_t contents = (at + sizeof *note + note->n_namesz + mask) & ~mask;
            at = (contents + note->n_descsz + mask) & ~mask;
            if (contents + note->n_descsz <= segment->p_memsz && note->n_type == type &&
                note->n_namesz == strlen(name) + 1 && memcmp(note + 1, name, note->n_namesz) == 0) {
                *size = note->n_descsz;
                return notes + contents;
            }
        }
    }
    return NULL;
}

#endif
