// Copies strings and blobs into a lane's byte ring.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "argument_copies.h"
#include "../base/atomics.h"
#include "../base/short_strings.h"
#include "../include/flightrec.h"
#include "../store/builtins.h"
#include "../store/freeze.h"
#include "../store/layout.h"
#include "../store/sites.h"
#include "../store/slots.h"
#include "../store/withheld.h"

#include <wchar.h>

uint32_t frec_check_of(const unsigned char *data, size_t size)
{
    uint64_t remainder = 0;
    while (size--) {
        remainder = remainder << 8 | data[size];
        if (size % 4 == 0)
            remainder %= FREC_CHECK_MODULUS;
    }
    return (uint32_t)remainder;
}

// A writer that is preempted here can be lapped, and then writes over newer copies. The check that
// follows each copy shows that, at the price of the copy but never of its record.
__attribute__((no_sanitize("thread"))) static uint64_t
put_shared_bytes(struct frec_lane *lane, const unsigned char *data, size_t size)
{
    uint64_t head = FREC_LOAD(lane->bytes_head, RELAXED), position;
    do // (F) Pairs with a reader's second look at bytes_head.
        position = frec_place_bytes(lane, head, size + FREC_CHECK_SIZE);
    while (!FREC_SWAP_IF(lane->bytes_head, head, position + size + FREC_CHECK_SIZE));

    if (frec_is_frozen())
        frec_preserve_copies(lane, position, size + FREC_CHECK_SIZE);
    volatile unsigned char *copy = lane->bytes + (position & (lane->byte_capacity - 1));
    uint32_t check = frec_check_of(data, size);
    for (size_t i = 0; i < size; i++)
        copy[i] = data[i];
    for (size_t i = 0; i < FREC_CHECK_SIZE; i++)
        copy[size + i] = (unsigned char)(check >> (8 * i));
    // A newer copy of the same size may have had this very place, and would pass with this check.
    if (FREC_LOAD(lane->bytes_head, SEQ_CST) - position > lane->byte_capacity)
        copy[size] = (unsigned char)~check;
    return position;
}

uint64_t frec_keep_bytes(struct frec_lane *lane, const void *data, size_t size)
{
    if (frec_is_frozen()) // in a shared lane the place is not known yet
        frec_preserve_copies(lane,
                             frec_place_bytes(lane, FREC_LOAD(lane->bytes_head, RELAXED), size),
                             lane->shared ? 0 : size);
    return lane->shared ? put_shared_bytes(lane, data, size) : frec_put_bytes(lane, data, size);
}

static size_t copy_limit(const struct frec_lane *lane, intptr_t tweak)
{
    uint64_t room = lane->byte_capacity / 2;
    if (room > FREC_COPY_MAX_LENGTH)
        room = FREC_COPY_MAX_LENGTH;
    return tweak <= 0 ? 0 : (uint64_t)tweak < room ? (size_t)tweak : (size_t)room;
}

static uint64_t copy_blob(struct frec_lane *lane, const struct flightrec_blob *blob, intptr_t most)
{
    if (!blob->data)
        return 0;
    size_t limit = copy_limit(lane, most);
    size_t size = blob->size < limit ? blob->size : limit;
    return frec_copy_word(frec_keep_bytes(lane, (const void *)blob->data, size), size,
                          size < blob->size);
}

static uint64_t copy_withheld(struct frec_lane *lane)
{
    return frec_copy_word(frec_keep_bytes(lane, frec_withheld_text, FREC_WITHHELD_LENGTH),
                          FREC_WITHHELD_LENGTH, false);
}

// Without any tag, so that it cannot pass for a copy.
static uint64_t plain_address(uint64_t address)
{
    return address & (UINT64_MAX >> 8);
}

// With a precision, the string need not end within it: never look further.
static uint64_t copy_string(struct frec_lane *lane, uint64_t address, int32_t precision, bool wide,
                            intptr_t longest, bool drops_newline)
{
    size_t unit = wide ? sizeof(wchar_t) : 1;
    size_t limit = copy_limit(lane, longest);
    if (!limit)
        return plain_address(address);
    if (limit * unit > copy_limit(lane, INTPTR_MAX))
        limit /= unit;
    const void *text = (const void *)(uintptr_t)address;
    size_t most = precision >= 0 && (size_t)precision <= limit ? (size_t)precision : limit + 1;
    size_t length = wide ? wcsnlen(text, most) : most ? frec_length_within(text, most) : 0;
    size_t size = (length < limit ? length : limit) * unit;
    size -= drops_newline && size && length <= limit && ((const char *)text)[size - 1] == '\n';
    return frec_copy_word(frec_keep_bytes(lane, text, size), size, length > limit);
}

// A word of unknown type, such as an enumeration of C++98, that no string has as its address.
static bool is_surely_a_number(uint64_t word)
{
    enum { LOWEST_ADDRESS = 0x8000 };
    return word < LOWEST_ADDRESS || word >= (uint64_t)INT32_MIN;
}

void frec_copy_arguments(struct frec_lane *lane, const struct frec_site *site, const uint64_t *args,
                         uint64_t *words)
{
    enum { LEAST_SHARE = 64 };
    intptr_t wanted = FREC_TWEAK(recorder_string_size);
    wanted = wanted > 0 && site->flags & FLIGHTREC_SITE_WHOLE ? FLIGHTREC_LONGEST_TEXT : wanted;
    // A record's strings share what one may take, or the last would overwrite the first.
    intptr_t left = (intptr_t)copy_limit(lane, INTPTR_MAX);
    for (unsigned rest = site->copied; rest; rest &= rest - 1) {
        unsigned index = (unsigned)__builtin_ctz(rest);
        intptr_t share = left > LEAST_SHARE ? left : LEAST_SHARE;
        intptr_t longest = wanted < share ? wanted : share;
        const struct flightrec_blob *blob = (const void *)(uintptr_t)args[index];
        int32_t precision = site->precision[index];
        if (precision < -1 && precision > FREC_WITHHELD_IF_MARKED)
            precision = (int32_t)args[-2 - precision];
        if (!args[index])
            words[index] = 0;
        else if (frec_is_withheld(site, args, index))
            words[index] = copy_withheld(lane);
        else if (site->precision[index] == FREC_WITHHELD_IF_MARKED)
            words[index] = plain_address(args[index]);
        else if (frec_kind(site, index) == FLIGHTREC_KIND_BLOB)
            words[index] = copy_blob(lane, blob, FREC_TWEAK(recorder_blob_size));
        else if (frec_kind(site, index) == FLIGHTREC_KIND_TEXT)
            words[index] = copy_blob(lane, blob, longest);
        else if (frec_kind(site, index) == FLIGHTREC_KIND_WORD && is_surely_a_number(args[index]))
            words[index] = (uint32_t)args[index];
        else
            words[index] =
                copy_string(lane, args[index], precision, (site->wide >> index) & 1, longest,
                            site->flags & FREC_SITE_ENDS_IN_STRING && index + 1 == site->arg_count);
        if (words[index] & FREC_COPY_PRESENT)
            left -= (intptr_t)(words[index] >> FREC_COPY_LENGTH_SHIFT & FREC_COPY_MAX_LENGTH);
    }
}
