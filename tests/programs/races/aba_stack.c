// A wrong lock-free stack: its top can go from A to B and back to A under a compare-and-swap.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

enum { NODES = 4, INDEX = 0xff };
#ifdef CORRECTED
enum { GENERATION = 0x100 };
#else
enum { GENERATION = 0 };
#endif

// Node 0 ends the list.
static atomic_uint top, next[NODES + 1];

static unsigned successor(unsigned old, unsigned node)
{
    return ((old & ~(unsigned)INDEX) + GENERATION) | node;
}

static void push(unsigned node)
{
    unsigned old = top;
    do
        next[node] = old & INDEX;
    while (!atomic_compare_exchange_weak(&top, &old, successor(old, node)));
}

static unsigned pop(void)
{
    unsigned old = top;
    while (!atomic_compare_exchange_weak(&top, &old, successor(old, next[old & INDEX])))
        continue;
    return old & INDEX;
}

static void *borrow_two(void *unused)
{
    unsigned first = pop(), second = pop();
    assert(first && second && first != second);
    push(first);
    push(second);
    return unused;
}

int main(void)
{
    for (unsigned node = 1; node <= NODES; node++)
        push(node);
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, borrow_two, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    unsigned seen = 0;
    for (int i = 0; i < NODES; i++)
        seen |= 1U << pop();
    assert(seen == (1U << (NODES + 1)) - 2);
    return 0;
}
