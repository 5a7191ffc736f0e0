// Sells items, logs that, and aborts at the end.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "flightrec.h"

RECORDER(shop, 256, "Sales");
RECORDER(stock, 256, "What is left");

static FILE *log_file;

static void log_line(const char *level, const char *what, int item)
{
    struct timespec now;
    char clock[16];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(clock, sizeof clock, "%H:%M:%S", gmtime(&now.tv_sec));
    fprintf(log_file, "[%s.%06ld] %s %s %d\n", clock, now.tv_nsec / 1000, level, what, item);
    usleep(20000);
}

static void sell(int item, int left)
{
    record(stock, "%d left of item %d", left, item);
    if (left > 0) {
        record(shop, "sold item %d", item);
        log_line("INFO", "sold item", item);
    } else {
        record(shop, "refused item %d", item);
        log_line("FAIL", "refused item", item);
    }
}

int main(void)
{
    log_file = fopen("shop.log", "w");
    for (int item = 1; item <= 9; item++)
        sell(item, (item + 3) % 9);
    record(shop, "review: %s", "<b>good</b> $(bug) [more](command:noop)");
    log_line("INFO", "review `1+1` \"50%25\" it's", 1);
    fprintf(log_file, "closing, order=%d\n", (int)flightrec_order());
    fprintf(log_file, "[2001-02-03 04:05:06] an old line\n");
    fclose(log_file);
    abort();
}
