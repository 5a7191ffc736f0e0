// Asks the server to double a number. With "hang" it then waits, until someone kills it.
//     client SOCKET NUMBER [hang]
#include "recorder.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

RECORDER(client, 64, "Questions and answers");

int main(int count, char **words)
{
    if (count < 3) {
        fputs("usage: client SOCKET NUMBER [hang]\n", stderr);
        return 2;
    }
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", words[1]);
    long number = strtol(words[2], NULL, 10);
    record(client, "asking for twice %ld", number);
    int connection = socket(AF_UNIX, SOCK_STREAM, 0);
    char answer[32] = "";
    if (connect(connection, (struct sockaddr *)&address, sizeof address) ||
        dprintf(connection, "%ld\n", number) < 0 ||
        read(connection, answer, sizeof answer - 1) < 0) {
        perror(words[1]);
        return 1;
    }
    record(client, "got %ld", strtol(answer, NULL, 10));
    if (count > 3) {
        record(client, "hanging");
        puts("hanging");
        fflush(stdout);
        sleep(60);
    }
}
