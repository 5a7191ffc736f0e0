// Makes a recorder for each connection. Each line of input is "CONNECTIONS RECORDS MICROSECONDS".
#include "flightrec.h"

#include <stdio.h>
#include <unistd.h>

int main(void)
{
    alarm(120);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    int number = 0;
    for (int count, records, pause; scanf("%d %d %d", &count, &records, &pause) == 3; puts("done"))
        for (; count--; number++) {
            char name[32];
            snprintf(name, sizeof name, "client%d", number);
            recorder_info *client = flightrec_create(name, 4, "A connection", FLIGHTREC_DEFAULT);
            for (int i = 0; i < records; i++)
                flightrec_record(client, "client %d, request %d", number, i);
            flightrec_destroy(client);
            if (pause)
                usleep(pause);
        }
}
