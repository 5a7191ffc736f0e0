// vsnprintf for the calls whose arguments no record can hold. No malloc, locale or system call.
#ifndef FLIGHTREC_VA_TEXT_H
#define FLIGHTREC_VA_TEXT_H

#include <stdarg.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

// Returns the length; the text has no terminator, and ends in "..." if it was cut. From a
// conversion whose argument cannot be found, the format is kept as it stands. errno may change.
size_t frec_va_text(char *buffer, size_t size, const char *format, va_list *arguments);

#pragma GCC visibility pop

#endif
