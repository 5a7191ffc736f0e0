// What a printf format says about the arguments in a va_list.
#ifndef FLIGHTREC_VA_ARGUMENTS_H
#define FLIGHTREC_VA_ARGUMENTS_H

#include "../base/compiler.h"
#include "../base/printf_parse.h"

#pragma GCC visibility push(hidden)

// An argument's type is an enum flightrec_kind, or this, which no site stores.
enum { FREC_VA_LONG_DOUBLE = 16 };

// False for a conversion that printf does not know. The program may have taught it one, so nobody
// can tell where the later arguments are.
bool frec_va_is_known(const struct frec_conversion *conversion);
unsigned frec_va_type(const struct frec_conversion *conversion);

// Notes the types of the first `room` arguments, up to an unknown conversion. One that is not
// mentioned, or as two types of different sizes, is left as FLIGHTREC_KIND_WORD.
void frec_va_types(const char *format, uint8_t *types, unsigned room);

// Fills in `arg_count` and `kinds` for the site's format. False if a reader could not make
// printf's text from a record of those arguments.
bool frec_va_describe(struct flightrec_site *site, const unsigned char *custom_letters);

// The next argument, as a record keeps it.
FREC_INLINE uint64_t frec_va_word(va_list *arguments, unsigned type)
{
    // NOLINTBEGIN(clang-analyzer-valist.Uninitialized): the caller has started it
    if (type == FLIGHTREC_KIND_INT32)
        return (uint64_t)va_arg(*arguments, int);
    if (type == FLIGHTREC_KIND_POINTER)
        return (uintptr_t)va_arg(*arguments, void *);
    if (type == FLIGHTREC_KIND_UINT32)
        return va_arg(*arguments, unsigned);
    if (type == FLIGHTREC_KIND_DOUBLE)
        return flightrec_double_bits_(va_arg(*arguments, double));
    if (type == FREC_VA_LONG_DOUBLE)
        return flightrec_double_bits_((double)va_arg(*arguments, long double));
    return va_arg(*arguments, unsigned long long);
    // NOLINTEND(clang-analyzer-valist.Uninitialized)
}

#pragma GCC visibility pop

#endif
