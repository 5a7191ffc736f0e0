// What Python programs call through cffi. Strings come in one buffer with its size, never as
// addresses, so no format or argument can make the library read other memory.
#include "../include/flightrec.h"
#include "../store/layout.h"

#include <string.h>

// `packed` has eight bytes for each argument, a 32-bit one in the first four, and then the string
// of each pointer argument in turn, each ended by a NUL.
void flightrec_record_packed(recorder_info *info, struct flightrec_site *site, const char *packed,
                             size_t size);

void flightrec_record_packed(recorder_info *info, struct flightrec_site *site, const char *packed,
                             size_t size)
{
    uint64_t words[FREC_MAX_ARGS];
    size_t used = site->arg_count * sizeof *words;
    if (!FLIGHTREC_ENABLED_(info) || site->arg_count > FREC_MAX_ARGS || used > size)
        return;
    memcpy(words, packed, used);
    for (unsigned i = 0; i < site->arg_count; i++) {
        unsigned kind = (site->kinds >> (4 * i)) & 15;
        if (kind == FLIGHTREC_KIND_POINTER) {
            const char *end = memchr(packed + used, 0, size - used);
            words[i] = end ? (uintptr_t)(packed + used) : 0;
            used = end ? (size_t)(end + 1 - packed) : size;
        } else if (kind == FLIGHTREC_KIND_INT32 || kind == FLIGHTREC_KIND_UINT32) {
            uint32_t low;
            memcpy(&low, &words[i], sizeof low);
            words[i] = kind == FLIGHTREC_KIND_INT32 ? (uint64_t)(int32_t)low : low;
        }
    }
    (void)__extension__({ FLIGHTREC_KEEP_FRAME_(flightrec_record_words(info, site, words)); });
}
