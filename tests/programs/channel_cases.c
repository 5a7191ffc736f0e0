// The C interface of channels, one case a run. RECORDER_SHARE names the file.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder.h"

RECORDER(sensor, 7, "Sensor readings");
RECORDER(pump_a, 8, "Pump A");
RECORDER(pump_b, 8, "Pump B");
RECORDER(wide, 7, "Twelve arguments");
RECORDER_TWEAK_DEFINE(knob, 0, "A knob");

static const char *path;
static const recorder_data zero = {0};

static recorder_chan_p named(recorder_chans_p set, const char *name)
{
    recorder_chan_p channel = recorder_chan_find(set, name, NULL);
    assert(channel);
    return channel;
}

static void await_knob(intptr_t value)
{
    while (RECORDER_TWEAK(knob) != value) {
        record(sensor, "%d", 1);
        usleep(1000);
    }
}

static void exports(void)
{
    recorder_trace_set("recorder_export_size=16:sensor=temp,count,ratio,none:pump_.*=,rpm");
    recorder_trace_set("recorder_export_size=5:wide=a,b,c,d,e,f,g,h,i,j,k,l");
    assert(RECORDER_TRACE(sensor) == (intptr_t)RECORDER_CHAN_MAGIC);
    for (int i = 0; i < 20; i++) {
        errno = EDOM;
        record(sensor, "100%% %d %u %f", i - 10, i * i - 1, i / 4.0);
        assert(errno == EDOM);
        record(wide, "%d %d %d %d %d %d %d %d %d %d %d %d", i, 1, 2, 3, 4 + i, 5, 6, 7, 8, 9, 10,
               11 + i);
    }
    record(pump_a, "starting");
    record(pump_a, "%s %*d", "x", 100, 0);
    record(pump_a, "%s %f", "x", 101.75);
    recorder_trace_set("pump_a=0");
    record(pump_a, "%s %d", "x", 102);
    recorder_trace_set("recorder_export_size=16:pump_.*=,rpm");
    record(pump_a, "%s %d", "x", 103);
}

static void interface(void)
{
    recorder_chans_p made = recorder_chans_new(path);
    recorder_chan_p volts =
        recorder_chan_new(made, RECORDER_REAL, 6, "volts", "Supply", "V",
                          (recorder_data){.real_value = -1.5F}, (recorder_data){.real_value = 12});
    recorder_chan_p gone =
        recorder_chan_new(made, RECORDER_SIGNED, 4000, "gone", "", "", zero, zero);
    assert(recorder_chan_new(made, RECORDER_SIGNED, 4, "Amps", NULL, NULL, zero, zero));
    assert(!recorder_chan_new(made, RECORDER_SIGNED, 0, "empty", "", "", zero, zero));
    assert(!recorder_chan_new(made, RECORDER_SIGNED, SIZE_MAX / 4, "vast", "", "", zero, zero));
    recorder_chan_delete(gone);

    recorder_chans_p set = recorder_chans_open(path);
    recorder_chan_p seen = named(set, ".*"), amps = recorder_chan_find(set, ".*", seen);
    assert(seen == named(set, "VOLTS") && amps == named(set, "amps|x"));
    assert(!recorder_chan_find(set, ".*", amps) && !recorder_chan_find(set, "volt|(", NULL));
    assert(!strcmp(recorder_chan_name(seen), "volts") && !strcmp(recorder_chan_unit(seen), "V"));
    assert(!strcmp(recorder_chan_description(seen), "Supply"));
    assert(recorder_chan_min(seen).real_value == -1.5 && recorder_chan_max(seen).real_value == 12);
    assert(recorder_chan_type(seen) == RECORDER_REAL && recorder_chan_size(seen) == 6);
    assert(recorder_chan_item_size(seen) == 2 * sizeof zero && recorder_chan_writable(seen) == 5);

    recorder_data out[40];
    ringidx_t cursor = 0;
    assert(recorder_chan_read(seen, out, 20, &cursor) == 0 && cursor == 0);
    for (unsigned i = 0; i < 10; i++) {
        recorder_data sample[] = {{.unsigned_value = 100 + i}, {.real_value = (float)i}};
        assert(recorder_chan_write(volts, sample, 1) == 1);
    }
    assert(recorder_chan_readable(seen, &cursor) == 6 && recorder_chan_writer(seen) == 10);
    assert(recorder_chan_read(seen, out, 20, &cursor) == 6 && cursor == 10);
    assert(out[0].unsigned_value == 104 && out[1].real_value == 4 && out[11].real_value == 9);
    assert(recorder_chan_readable(seen, &cursor) == 0 && recorder_chan_reader(seen) == 0);
    assert(recorder_chan_read(seen, out, 2, NULL) == 2 && recorder_chan_reader(seen) == 6);

    char large[1024] = {0};
    memset(large, 'x', 1000);
    assert(recorder_chans_configure(set, large) && !recorder_chans_configure(set, large));

    recorder_trace_set("share=other:sensor=x");
    recorder_chans_delete(made);
    assert(RECORDER_TRACE(sensor) == 0 && recorder_chans_valid(set));
    assert(!recorder_chan_find(recorder_chans_open(path), ".*", NULL));
    assert(recorder_chans_new(path) && !recorder_chans_valid(set));
    assert(recorder_chan_readable(seen, NULL) == 0 && !recorder_chans_configure(set, "x"));
    recorder_chans_close(set);
}

static size_t resources_held(void)
{
    size_t count = 0;
    char line[4096];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && fgets(line, sizeof line, maps))
        count += strstr(line, path) != NULL;
    assert(maps && fclose(maps) == 0);
    int next = dup(0);
    close(next);
    return count + (size_t)next;
}

static void closing(void)
{
    recorder_trace_set("sensor=a,b,c");
    size_t before = resources_held();
    for (int i = 0; i < 50; i++)
        recorder_chans_close(recorder_chans_open(path));
    assert(resources_held() == before);
}

static void opening(void)
{
    recorder_chans_p set = recorder_chans_open(path);
    for (recorder_chan_p at = NULL; (at = recorder_chan_find(set, ".*", at));) {
        recorder_data out[64];
        ringidx_t cursor = 0;
        printf("%s %zu\n", recorder_chan_name(at), recorder_chan_read(at, out, 32, &cursor));
    }
    puts(set ? "opened" : "refused");
}

static void commands(void)
{
    recorder_trace_set("recorder_configuration_sleep=5:sensor=a");
    recorder_chans_p set = recorder_chans_open(path);
    for (int i = 0; i < 300; i += 2) {
        char first[32], second[32];
        (void)snprintf(first, sizeof first, "knob=%d", i);
        (void)snprintf(second, sizeof second, "knob=%d", i + 1);
        while (!recorder_chans_configure(set, first) || !recorder_chans_configure(set, second))
            usleep(1000);
    }
    while (RECORDER_TWEAK(knob) != 299) // no record is taken: this is the thread's work
        usleep(1000);
}

static void forking(void)
{
    recorder_trace_set("recorder_configuration_sleep=5:sensor=a");
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        recorder_trace_set("pump_a=child");
        record(pump_a, "%d", 1);
    } else {
        recorder_trace_set("pump_b=parent");
        record(pump_b, "%d", 2);
        assert(recorder_chans_configure(recorder_chans_open(path), "knob=3"));
    }
    await_knob(3);
    int status = 0;
    if (child == 0)
        _exit(0);
    assert(waitpid(child, &status, 0) == child && status == 0);
}

static unsigned stopping, written;

static void write_one(int unused)
{
    (void)unused;
    unsigned number = __atomic_add_fetch(&written, 1, __ATOMIC_RELAXED);
    record(sensor, "%u", number); // NOLINT(bugprone-signal-handler): that is the promise
}

static void *write_many(void *block_signals)
{
    sigset_t all;
    sigfillset(&all);
    if (block_signals)
        pthread_sigmask(SIG_BLOCK, &all, NULL);
    while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED) &&
           (block_signals || __atomic_load_n(&written, __ATOMIC_RELAXED) < 200000))
        write_one(0);
    return NULL;
}

// Threads and a signal handler write while the file grows.
static void growing(void)
{
    recorder_trace_set("recorder_export_size=300000:sensor=number:recorder_export_size=1000");
    (void)signal(SIGPROF, write_one);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, write_many, NULL);
    for (int i = 0; i < 40; i++)
        recorder_trace_set(i % 2 ? "pump_a=odd" : "pump_a=even");
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    (void)signal(SIGPROF, SIG_IGN);
    printf("%u\n", written);
}

static void truncating(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, write_many, &thread);
    for (int round = 0; round < 6; round++) {
        if (round == 3)
            recorder_dump_on_common_signals(0, 0);
        recorder_trace_set("recorder_configuration_sleep=5:sensor=a");
        recorder_chans_p set = recorder_chans_open(path);
        recorder_chan_p channel = named(set, "a");
        while (recorder_chan_writer(channel) < 100)
            usleep(1000);
        assert(truncate(path, round % 2 ? 4096 : 0) == 0);
        recorder_data out[2];
        recorder_chan_read(channel, out, 1, NULL);
        assert(!recorder_chans_valid(set));
        recorder_chans_close(set);
        while (RECORDER_TRACE(sensor))
            usleep(1000);
    }
    __atomic_store_n(&stopping, 1, __ATOMIC_RELAXED);
    pthread_join(thread, NULL);
}

static void fault_elsewhere(void)
{
    volatile char *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    (void)*page;
}

static struct sigaction earlier;

static void chaining_handler(int number, siginfo_t *fault, void *context)
{
    (void)!write(1, "handler\n", 8);
    earlier.sa_sigaction(number, fault, context);
}

// The program's handler comes after ours, and passes every fault on.
static void own_fault(void)
{
    recorder_trace_set("recorder_configuration_sleep=5:sensor=a");
    struct sigaction now = {.sa_sigaction = chaining_handler, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &now, &earlier);
    while (sigaction(SIGBUS, NULL, &now) == 0 && now.sa_sigaction == chaining_handler)
        usleep(1000);
    assert(truncate(path, 0) == 0);
    record(sensor, "%d", 1);
    (void)!write(1, "alive\n", 6);
    fault_elsewhere();
}

static void sent_signal(void)
{
    recorder_trace_set("sensor=a");
    (void)raise(SIGBUS);
}

static void refused(void)
{
    recorder_trace_set("sensor=a");
    record(sensor, "%d", 1);
    assert(RECORDER_TRACE(sensor) == 0 && !recorder_chans_open(path) && !recorder_chans_new(path));
    recorder_dump_for("recorder_error");
}

static void size_limit(void)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){8192, 8192});
    recorder_trace_set("sensor=a");
    recorder_dump_for("recorder_error");
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"exports", exports},         {"interface", interface},   {"closing", closing},
        {"opening", opening},         {"commands", commands},     {"forking", forking},
        {"growing", growing},         {"truncating", truncating}, {"own_fault", own_fault},
        {"sent_signal", sent_signal}, {"refused", refused},       {"size_limit", size_limit}};
    alarm(60);
    path = recorder_export_file();
    for (size_t i = 0; count == 2 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(words[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
