// Measures and copies short strings in place: two calls into libc would cost as much as a record,
// and its AVX versions also stop GDB's `record full`.
#ifndef FLIGHTREC_SHORT_STRINGS_H
#define FLIGHTREC_SHORT_STRINGS_H

#include "compiler.h"

#include <string.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define FREC_SANITIZED 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer) ||                         \
    __has_feature(memory_sanitizer)
#define FREC_SANITIZED 1
#endif
#endif

#if defined(__SSE2__) && !defined(FREC_SANITIZED)

// An aligned block never reaches into another page, whatever else it holds beside the string.
FREC_INLINE unsigned frec_zeros_in_block(uintptr_t address)
{
    typedef char __attribute__((vector_size(16), may_alias)) block;
    return (unsigned)__builtin_ia32_pmovmskb128((block)(*(const block *)address == (block){0}));
}

// As strnlen, for `most` above 0; but the result may be greater than `most`.
FREC_INLINE size_t frec_bounded_length(const char *text, size_t most)
{
    uintptr_t start = (uintptr_t)text, address = start & ~(uintptr_t)15;
    unsigned zeros = frec_zeros_in_block(address) >> (start & 15) << (start & 15);
    while (!zeros) {
        address += 16;
        if (address - start >= most)
            return most;
        zeros = frec_zeros_in_block(address);
    }
    return address + (unsigned)__builtin_ctz(zeros) - start;
}

// As strnlen. The text need not end within `most`, and no decision rests on what lies beyond that,
// to which valgrind would object.
FREC_INLINE size_t frec_length_within(const char *text, size_t most)
{
    uintptr_t start = (uintptr_t)text, address = start & ~(uintptr_t)15;
    unsigned zeros = frec_zeros_in_block(address) >> (start & 15) << (start & 15);
    for (; start + most - address > 16; zeros = frec_zeros_in_block(address += 16))
        if (zeros)
            return address + (unsigned)__builtin_ctz(zeros) - start;
    unsigned end = 1U << (start + most - address);
    return address + (unsigned)__builtin_ctz((zeros & (end - 1)) | end) - start;
}

#else

FREC_INLINE size_t frec_length_within(const char *text, size_t most)
{
    return strnlen(text, most);
}

FREC_INLINE size_t frec_bounded_length(const char *text, size_t most)
{
    return strnlen(text, most);
}

#endif

// Both ends, which overlap unless `size` is twice `width`.
#define FREC_COPY_ENDS(to, from, size, width)                                                      \
    (__builtin_memcpy(to, from, width),                                                            \
     __builtin_memcpy((to) + (size) - (width), (from) + (size) - (width), width))

FREC_INLINE void frec_copy_bytes(unsigned char *to, const void *data, size_t size)
{
    const unsigned char *from = data;
    for (; size > 32; to += 16, from += 16, size -= 16) {
        __builtin_memcpy(to, from, 16);
        __asm__("" : "+r"(size)); // or the compiler would call memcpy after all
    }
    if (size >= 16)
        FREC_COPY_ENDS(to, from, size, 16);
    else if (size >= 8)
        FREC_COPY_ENDS(to, from, size, 8);
    else if (size >= 4)
        FREC_COPY_ENDS(to, from, size, 4);
    else if (size >= 2)
        FREC_COPY_ENDS(to, from, size, 2);
    else if (size)
        *to = *from;
}

#endif
