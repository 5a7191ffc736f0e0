// Opens the file of a schedule to follow, and looks things up in it.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "plan.h"
#include "../../base/memory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

const struct frec_plan *frec_plan;
struct frec_plan_parts frec_plan_parts;
static uint64_t next_expected;

static bool find_parts(uint64_t size)
{
    uint64_t entry_size =
        frec_plan->serial ? sizeof *frec_plan_parts.turns : sizeof *frec_plan_parts.runs;
    if (size < sizeof *frec_plan ||
        memcmp(frec_plan->magic, FREC_PLAN_MAGIC, sizeof frec_plan->magic) != 0 ||
        frec_plan->entry_count > size || frec_plan->expected_count > size ||
        size != sizeof *frec_plan + frec_plan->entry_count * entry_size +
                    frec_plan->expected_count * 8 +
                    ((uint64_t)frec_plan->thread_count + frec_plan->format_count) * 4 +
                    frec_plan->text_size)
        return false;
    frec_plan_parts.turns = (const void *)(frec_plan + 1);
    frec_plan_parts.runs = (const void *)(frec_plan + 1);
    frec_plan_parts.expected =
        (const void *)((const char *)(frec_plan + 1) + frec_plan->entry_count * entry_size);
    frec_plan_parts.parents = (const void *)(frec_plan_parts.expected + frec_plan->expected_count);
    frec_plan_parts.formats = frec_plan_parts.parents + frec_plan->thread_count;
    frec_plan_parts.text = (const void *)(frec_plan_parts.formats + frec_plan->format_count);
    for (uint32_t i = 0; i < frec_plan->format_count; i++)
        if (frec_plan_parts.formats[i] >= frec_plan->text_size)
            return false;
    frec_plan_parts.matched =
        frec_plan->format_count ? frec_map(frec_plan->format_count * sizeof(void *)) : NULL;
    return !frec_plan->format_count ||
           (frec_plan_parts.matched && !frec_plan_parts.text[frec_plan->text_size - 1]);
}

const struct frec_plan *frec_open_plan(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    off_t size = file < 0 ? -1 : lseek(file, 0, SEEK_END);
    frec_plan = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    if (file >= 0)
        close(file);
    if (frec_plan == MAP_FAILED || !find_parts((uint64_t)size)) {
        frec_complain("no schedule is followed, as ", path,
                      file < 0 ? " cannot be opened" : " is not one that `flightrec replay` wrote",
                      NULL);
        frec_plan = NULL;
    }
    return frec_plan;
}

uint32_t frec_planned_child(struct frec_runner *parent, uint32_t *unplanned)
{
    uint32_t count = frec_plan ? frec_plan->thread_count : 0;
    for (uint32_t number = parent->last_child + 1; number < count; number++)
        if (frec_plan_parts.parents[number] == parent->number)
            return parent->last_child = number;
    *unplanned = *unplanned > count ? *unplanned : count;
    return (*unplanned)++;
}

const char *frec_expected_format(uint64_t order, uint32_t *index)
{
    while (next_expected < frec_plan->expected_count &&
           frec_plan_parts.expected[next_expected] >> FREC_EXPECTED_ORDER_SHIFT < order)
        next_expected++;
    if (next_expected == frec_plan->expected_count ||
        frec_plan_parts.expected[next_expected] >> FREC_EXPECTED_ORDER_SHIFT != order)
        return NULL;
    *index = frec_plan_parts.expected[next_expected] & ((1U << FREC_EXPECTED_ORDER_SHIFT) - 1);
    return *index < frec_plan->format_count ? frec_plan_parts.text + frec_plan_parts.formats[*index]
                                            : NULL;
}
