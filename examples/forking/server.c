// A server that forks a worker for each client, and doubles the numbers that they send.
//     server SOCKET CLIENTS
#include "recorder.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

RECORDER(server, 64, "Connections and workers");
RECORDER(worker, 256, "Requests and answers");

static void serve(int connection)
{
    FILE *requests = fdopen(connection, "r");
    char line[32];
    while (requests && fgets(line, sizeof line, requests)) {
        long number = strtol(line, NULL, 10);
        record(worker, "doubling %ld", number);
        dprintf(connection, "%ld\n", 2 * number);
    }
    record(worker, "the client is gone");
}

int main(int count, char **words)
{
    if (count != 3) {
        fputs("usage: server SOCKET CLIENTS\n", stderr);
        return 2;
    }
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", words[1]);
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 8)) {
        perror(words[1]);
        return 1;
    }
    record(server, "listening");
    puts("listening");
    fflush(stdout);

    long clients = strtol(words[2], NULL, 10);
    for (long client = 1; client <= clients; client++) {
        int connection = accept(listener, NULL, NULL);
        record(server, "accepted client %ld", client);
        if (fork() == 0) {
            serve(connection);
            return 0;
        }
        close(connection);
    }
    while (wait(NULL) > 0) {
    }
    record(server, "all workers have ended");
    unlink(words[1]);
}
