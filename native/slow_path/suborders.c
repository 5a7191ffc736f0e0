#include "suborders.h"
#include "../base/atomics.h"
#include "../store/common.h"
#include "kernel_events.h"
#include "slow_path.h"

// All releases count in one word, below the order number. The kernel's events can outnumber its
// bits, so from halfway up the count goes on in a wider word, above all that the first can give.
enum { ASIDE_COUNT_BITS = 20, ASIDE_COUNT_HALFWAY = 1 << (ASIDE_COUNT_BITS - 1) };

static uint64_t *last_aside(void)
{
    return frec_common(FREC_PART_ASIDES, sizeof(uint64_t));
}

static uint32_t next_wide_suborder(uint64_t order)
{
    uint64_t *last = &frec_kernel_part()->last_wide_aside;
    uint64_t previous = FREC_LOAD(*last, SEQ_CST), first = order << 32 | 1 << ASIDE_COUNT_BITS,
             next;
    do
        next = (previous ^ first) >> 32 || previous < first ? first : previous + 1;
    while (!FREC_SWAP_IF(*last, previous, next));
    return (uint32_t)next;
}

// 0 if `previous` is no longer the word's value, which it then receives.
static uint32_t try_suborder(uint64_t order, uint64_t *previous)
{
    uint64_t first = order << ASIDE_COUNT_BITS, count = *previous - first;
    if (count >> ASIDE_COUNT_BITS)
        count = 0;
    if (count >= ASIDE_COUNT_HALFWAY && frec_store()->kernel)
        return next_wide_suborder(order);
    if (!FREC_SWAP_IF(*last_aside(), *previous, first + count + 1))
        return 0;
    return (count + 1) >> ASIDE_COUNT_BITS ? 1 : (uint32_t)count + 1;
}

uint32_t frec_next_suborder(uint64_t *order)
{
    uint64_t previous = FREC_LOAD(*last_aside(), SEQ_CST);
    uint32_t suborder;
    do
        *order = frec_next_order() - 1;
    while (!(suborder = try_suborder(*order, &previous)));
    return suborder;
}

uint32_t frec_suborder_after(uint64_t order)
{
    uint64_t previous = FREC_LOAD(*last_aside(), SEQ_CST);
    uint32_t suborder = 0;
    while (!suborder && (int64_t)(previous - ((order + 1) << ASIDE_COUNT_BITS)) < 0)
        suborder = try_suborder(order, &previous);
    return suborder;
}
