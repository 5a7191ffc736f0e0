// A sequence lock whose reader forgets that an odd number means a write in progress.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

static atomic_int sequence, debit, credit;

static void *book(void *unused)
{
    for (int amount = 1; amount <= 3; amount++) {
        sequence++;
        debit += amount;
        credit += amount;
        sequence++;
    }
    return unused;
}

static int imbalance(void)
{
    for (;;) {
        int before = sequence, difference = debit - credit;
#ifdef CORRECTED
        if (before % 2)
            continue;
#endif
        if (sequence == before)
            return difference;
    }
}

int main(void)
{
    pthread_t writer;
    pthread_create(&writer, NULL, book, NULL);
    int difference = imbalance();
    pthread_join(writer, NULL);
    printf("the books differ by %d\n", difference);
    return difference != 0;
}
