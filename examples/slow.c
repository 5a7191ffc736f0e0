// Answers a hundred requests, of which one is slow. docs/guides/slow-request.md finds out why.
#include <flightrec.h>
#include <unistd.h>

RECORDER(requests, 1024, "Requests and their steps");

static void query(int request)
{
    FLIGHTREC_SPAN(requests, "query");
    int rows = request == 42 ? 9000 : 5 + request % 20;
    usleep(20 * (unsigned)rows);
    record(requests, "read %d rows", rows);
}

static void serve(int request)
{
    FLIGHTREC_SPAN(requests, "request %d", request);
    query(request);
    usleep(100); // sends the answer
}

int main(void)
{
    for (int request = 1; request <= 100; request++)
        serve(request);
}
