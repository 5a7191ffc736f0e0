#include "stack_evidence.h"
#include "../base/memory.h"
#include "open_record.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>

enum {
    LESS_THAN_A_SIGNAL_FRAME = 768,
    SMALLEST_PAGE = 4096,
    SMALLEST_STACK = 16 * 1024,
    MOST_ABOVE_DESCRIPTOR = 1 << 20,
    LEAST_GAP_BELOW_MAIN_STACK = 128 << 20, // the kernel maps nothing else there
    DESCRIPTOR_SEARCH_WORDS = 256,
};

#define READS_ANY_STACK __attribute__((no_sanitize("address", "thread")))

// pthread_getattr_np would allocate. Both glibc and musl keep a thread's descriptor at the top of
// its stack, and in it the address and the size of that stack, side by side.
READS_ANY_STACK struct frec_stack_bounds frec_own_stack(bool is_main_thread)
{
    if (is_main_thread) {
        uintptr_t high = getauxval(AT_RANDOM), size = LEAST_GAP_BELOW_MAIN_STACK;
        struct rlimit limit;
        if (getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur < size)
            size = (uintptr_t)limit.rlim_cur;
        return (struct frec_stack_bounds){high > size ? high - size : high, high};
    }
    uintptr_t descriptor = (uintptr_t)pthread_self();
    const volatile uintptr_t *words = (const volatile uintptr_t *)descriptor;
    for (size_t i = 0; i < DESCRIPTOR_SEARCH_WORDS; i++) {
        uintptr_t low = words[i], size = words[i + 1];
        if (low && low < descriptor && size >= SMALLEST_STACK && size < low &&
            low + size - descriptor - 1 < MOST_ABOVE_DESCRIPTOR)
            return (struct frec_stack_bounds){low, descriptor};
    }
    return (struct frec_stack_bounds){0, 0};
}

static bool lies_in(struct frec_stack_bounds stack, uintptr_t address)
{
    return address - stack.low < stack.high - stack.low;
}

#if defined(__x86_64__) && defined(__LP64__)

static uintptr_t frame_address(uintptr_t frame)
{
    return frame & ((UINT64_C(1) << FREC_FRAME_ADDRESS_BITS) - 1);
}

// The frame may have been on a coroutine's stack that is gone.
READS_ANY_STACK static bool is_overwritten(uintptr_t frame,
                                           const struct frec_stack_question *question)
{
    uintptr_t place = frame_address(frame) - sizeof(void *);
    if (!lies_in(question->stack, place) &&
        place / SMALLEST_PAGE != frame_address(question->asker) / SMALLEST_PAGE) {
        if (!question->may_ask_kernel)
            return false;
        if (!frec_can_read(place))
            return true;
    }
    return *(const volatile uint16_t *)place != frame >> FREC_FRAME_ADDRESS_BITS;
}

// In a signal's context, the code segment comes three words after the stack pointer.
READS_ANY_STACK static bool may_be_saved_stack_pointer(const volatile uintptr_t *word)
{
    enum { USER_CODE_SEGMENT = 0x33 };
    return (uint16_t)word[3] == USER_CODE_SEGMENT;
}

#else

static uintptr_t frame_address(uintptr_t frame)
{
    return frame;
}

static bool is_overwritten(uintptr_t frame, const struct frec_stack_question *question)
{
    (void)frame, (void)question;
    return false;
}

static bool may_be_saved_stack_pointer(const volatile uintptr_t *word)
{
    (void)word;
    return true;
}

#endif

// A thread that is above a frame has left it, unless it is in a handler whose alternate stack is
// somebody's local array. The signal's context then lies further up, and points back down.
READS_ANY_STACK static bool has_returned_past(uintptr_t there, uintptr_t here,
                                              struct frec_stack_bounds stack)
{
    if (here < there || !lies_in(stack, there) || !lies_in(stack, here))
        return false;
    const volatile uintptr_t *word = (const volatile uintptr_t *)(here & ~(sizeof *word - 1));
    // A new thread's registers may hold the stack's lowest address, and its first calls save them.
    for (; (uintptr_t)(word + 4) <= stack.high; word++)
        if (*word > stack.low && *word <= there && may_be_saved_stack_pointer(word))
            return false;
    return true;
}

bool frec_frame_was_left(uintptr_t frame, const struct frec_stack_question *question)
{
    uintptr_t there = frame_address(frame), here = frame_address(question->asker);
    return (there < here ? here - there : there - here) < LESS_THAN_A_SIGNAL_FRAME ||
           is_overwritten(frame, question) ||
           (question->may_search && has_returned_past(there, here, question->stack));
}
