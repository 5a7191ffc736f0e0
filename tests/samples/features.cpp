// Stores some of all that format version 2 has added, and aborts if it is given an argument.
#include <flightrec.hpp>

#include <chrono>
#include <cstdlib>
#include <pthread.h>
#include <unistd.h>

RECORDER(MAIN, 32, "The main thread");
RECORDER(LOOP, 4, "A ring that goes round");

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static void *loop(void *name)
{
    for (int lap = 0; lap < 3; lap++) {
        pthread_mutex_lock(&turn);
        FLIGHTREC_TRACE(LOOP, "{} lap {}", static_cast<const char *>(name), lap);
        pthread_mutex_unlock(&turn);
        usleep(2000);
    }
    return nullptr;
}

int main(int count, char **)
{
    char names[][6] = {"left", "right"};
    pthread_t threads[2];
    FLIGHTREC_WARNING(MAIN, "{:x} {:*^7.2} {} {}", -255, "text", true, std::chrono::seconds(3));
    flightrec_logf(RECORDER_INFO(MAIN), FLIGHTREC_LEVEL_DEBUG, "log.c", 7, "%s %d", "logged", 1);
    FLIGHTREC_INFO(MAIN, "password {}", FLIGHTREC_SECRET("swordfish"));
    {
        FLIGHTREC_SPAN(MAIN, "two threads");
        for (int i = 0; i < 2; i++)
            pthread_create(&threads[i], nullptr, loop, names[i]);
        for (pthread_t thread : threads)
            pthread_join(thread, nullptr);
    }
    usleep(30000); // the kernel's events are collected meanwhile
    FLIGHTREC_ERROR(MAIN, "the incident");
    flightrec_await_incident();
    if (count > 1)
        abort();
}
