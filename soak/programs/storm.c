// storm RECORDS QUOTA SEED PLUGIN: 16 threads take QUOTA records a round, among signals, forks,
// dlopen and a reader. Three records of four go to a recorder that holds them all, and every one is
// read back. The others go to a small recorder, which is lapped while it is being read.
// With STORM_JUMPS in the environment, some signal handlers leave by siglongjmp.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "base/atomics.h"
#include "checked.h"
#include "self_dump/history.h"
#include "store/common.h"
#include "store/sites.h"

#ifndef ROUNDS_PER_FORK
#define ROUNDS_PER_FORK 15
#endif

enum {
    THREADS = 16,
    OUTSIDER = 2 * THREADS, // after the threads and their handlers: a child, or the plugin
    WRITERS,
    SCHEMES = 4,
    RECORDERS = 2 * SCHEMES, // the large ones, then the small ones
    SIGNALS_PER_ROUND = 64,
    SIGNAL_EVERY_NS = 100000,
    LOOKS_PER_ROUND = 16,
    SIGNALS_PER_INCIDENT = 256,
    SESSION_RECORDS = 16,
};

static const char *const names[RECORDERS] = {"large_adaptive",   "large_shared",    "large_per_cpu",
                                             "large_per_thread", "small_adaptive",  "small_shared",
                                             "small_per_cpu",    "small_per_thread"};
static recorder_info *recorders[RECORDERS];
static struct {
    _Alignas(64) uint64_t of[RECORDERS];
} counts[WRITERS];
static uint64_t batons[RECORDERS]; // a finished record of each
static uint64_t seed, signals, forks, loads, read_live, read_back;
static uint64_t sessions, jumps, marks, criticals, switches;
static unsigned quota, round_number;
static bool finished, with_jumps;
static pthread_barrier_t gate;
static const char *plugin_path;
static __thread unsigned own_writer, own_signals;
static __thread sigjmp_buf *volatile way_out; // only during a statement that may be left
// The counts of this round's records in the large recorder that were left by a jump.
static struct {
    uint64_t counts[SIGNALS_PER_ROUND];
    unsigned total;
} left[WRITERS];

void write_braces(recorder_info *to, enum flightrec_level level, uint64_t writer, uint64_t count,
                  uint64_t cause, const char *text);

static void count_if_critical(uint64_t seal)
{
    if (level_of(seal) == FLIGHTREC_LEVEL_CRITICAL)
        FREC_ADD(criticals, 1, RELAXED);
}

static void write_any(recorder_info *to, uint64_t writer, uint64_t count, uint64_t cause)
{
    uint64_t seal = seal_of(writer, count, cause);
    count_if_critical(seal);
    if (shape_of(seal) == LOGGED && count % 3 == 0) {
        char text[TEXT_ROOM];
        text_of(seal, text);
        write_braces(to, level_of(seal), writer, count, cause, text);
    } else {
        write_checked(to, writer, count, cause);
    }
}

static void write_next(unsigned writer, unsigned recorder, sigjmp_buf *on_timeout)
{
    uint64_t count = ++counts[writer].of[recorder];
    uint64_t cause = FREC_LOAD(batons[recorder], ACQUIRE);
    errno = EDOM;
    way_out = on_timeout;
    write_any(recorders[recorder], writer, count, cause);
    way_out = NULL;
    REQUIRE(errno == EDOM);
    if ((count + seed) % 61 == 0)
        FREC_STORE(batons[recorder], (uint64_t)writer << COUNT_BITS | count, RELEASE);
}

// Yielding leaves the interrupted record unfinished while other threads go round the ring.
static void on_timer(int number)
{
    (void)number;
    if (own_signals++ >= SIGNALS_PER_ROUND)
        return;
    int error = errno;
    sigjmp_buf *interrupted = way_out;
    write_next(THREADS + own_writer, round_number % SCHEMES, NULL);
    write_next(THREADS + own_writer, round_number % SCHEMES + SCHEMES, NULL);
    uint64_t lot = FREC_ADD(signals, 1, RELAXED) + seed;
    if (lot % SIGNALS_PER_INCIDENT == 1) {
        flightrec_incident("a timer");
        FREC_ADD(marks, 1, RELAXED);
    }
    if (lot % 4 == 0)
        sched_yield();
    if (interrupted && lot % 3 == 0)
        siglongjmp(*interrupted, 1);
    way_out = interrupted;
    errno = error;
}

static void write_quota(void)
{
    static __thread volatile unsigned done;
    unsigned large = round_number % SCHEMES;
    sigjmp_buf timeout;
    done = left[own_writer].total = 0;
    if (sigsetjmp(timeout, 1)) {
        FREC_ADD(jumps, 1, RELAXED);
        if (done++ % 4)
            left[own_writer].counts[left[own_writer].total++] = counts[own_writer].of[large];
    }
    for (; done < quota; done++)
        write_next(own_writer, large + (done % 4 ? 0 : SCHEMES), with_jumps ? &timeout : NULL);
}

static uint64_t read_recorder(const char *name, uint64_t *seen);

// Its memory was another's a round or two ago, and none of that one's records may show.
static void run_session(void)
{
    char name[32];
    snprintf(name, sizeof name, "session_%u_%u", own_writer, round_number);
    recorder_info *session =
        flightrec_create(name, 3 * SESSION_RECORDS, "", FLIGHTREC_ADAPTIVE + own_writer % SCHEMES);
    REQUIRE(session);
    uint64_t seen[WRITERS] = {0};
    seen[own_writer] = (uint64_t)round_number * SESSION_RECORDS;
    for (unsigned i = 1; i <= SESSION_RECORDS; i++)
        write_any(session, own_writer, seen[own_writer] + i, 0);
    left[own_writer].total = 0;
    REQUIRE(read_recorder(name, seen) == SESSION_RECORDS);
    flightrec_destroy(session);
    FREC_ADD(sessions, 1, RELAXED);
}

static bool next_round(void)
{
    pthread_barrier_wait(&gate);
    return !finished;
}

static void *write_rounds(void *number)
{
    own_writer = (unsigned)(uintptr_t)number;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
    event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
    timer_t timer;
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    sigset_t timer_signal;
    sigemptyset(&timer_signal);
    sigaddset(&timer_signal, SIGUSR1);
    for (; next_round(); pthread_barrier_wait(&gate)) {
        own_signals = 0;
        struct timespec period = {0, SIGNAL_EVERY_NS};
        pthread_sigmask(SIG_UNBLOCK, &timer_signal, NULL);
        timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
        run_session();
        write_quota();
        timer_settime(timer, 0, &(struct itimerspec){{0, 0}, {0, 0}}, NULL);
        pthread_sigmask(SIG_BLOCK, &timer_signal, NULL);
    }
    timer_delete(timer);
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    FREC_ADD(switches, (uint64_t)(usage.ru_nvcsw + usage.ru_nivcsw), RELAXED);
    return NULL;
}

// ---------------------------------------------------------------- reading

static void require_whole(const struct frec_record *record, bool may_lose_text)
{
    const uint64_t *args = record->args;
    uint64_t seal = seal_of(args[0], args[1], args[2]);
    REQUIRE(args[0] < WRITERS && args[2] >> COUNT_BITS < WRITERS);
    REQUIRE(record->site->arg_count == (shape_of(seal) == LONG ? 12 : 4));
    REQUIRE(frec_site_level(record->site) == level_of(seal));
    for (unsigned i = 3; i < record->site->arg_count; i++) {
        const struct frec_bytes *copy = &record->copies[i];
        char text[TEXT_ROOM];
        if (!(record->site->copied >> i & 1))
            REQUIRE(args[i] == seal + i);
        else if (record->copied >> i & 1 && copy->bytes && !copy->cut)
            REQUIRE(copy->size == text_of(seal, text) && !memcmp(copy->bytes, text, copy->size));
        else
            REQUIRE(may_lose_text && record->copied >> i & 1 && !copy->bytes);
    }
}

static bool is_named(const struct frec_recorder *recorder, void *name)
{
    return strcmp(recorder->name, name) == 0;
}

// Moves `seen` over records that were left by a jump, but not beyond `most`.
static uint64_t pass_left(unsigned writer, uint64_t seen, uint64_t most)
{
    for (unsigned i = 0; i < left[writer].total; i++)
        seen += seen < most && left[writer].counts[i] == seen + 1;
    return seen;
}

// With `seen`, reads only new records, and each must be its writer's next. Returns how many.
static uint64_t read_recorder(const char *name, uint64_t *seen)
{
    struct frec_history *history = frec_history_open(is_named, (void *)name, seen);
    REQUIRE(history);
    uint64_t past[WRITERS] = {0}, order = 0, total = 0;
    for (const struct frec_record *record; (record = frec_history_next(history)); total++) {
        require_whole(record, !seen);
        uint64_t writer = record->args[0], count = record->args[1];
        REQUIRE(record->order > order);
        REQUIRE(count > past[writer]); // neither a duplicate, nor later than its effect
        if (seen) {
            REQUIRE(count == pass_left(writer, seen[writer], count - 1) + 1);
            seen[writer] = count;
        }
        order = record->order;
        past[writer] = count;
        if (frec_store()->flags & FREC_ORDER_FROM_CLOCK)
            continue;
        uint64_t *of_cause = &past[record->args[2] >> COUNT_BITS];
        uint64_t cause = record->args[2] & ((UINT64_C(1) << COUNT_BITS) - 1);
        *of_cause = cause > *of_cause ? cause : *of_cause;
    }
    frec_history_close(history);
    return total;
}

static void *read_rounds(void *unused)
{
    for (; next_round(); pthread_barrier_wait(&gate))
        for (unsigned look = 0; look < LOOKS_PER_ROUND; look++) {
            read_live += read_recorder(names[round_number % SCHEMES + SCHEMES], NULL);
            usleep(50);
        }
    return unused;
}

// ---------------------------------------------------------------- dlopen and fork

static void *load_rounds(void *unused)
{
    for (; next_round(); pthread_barrier_wait(&gate)) {
        void *plugin = dlopen(plugin_path, RTLD_NOW);
        REQUIRE(plugin);
        ((void (*)(uint64_t, uint64_t))dlsym(plugin, "plugin_write"))(OUTSIDER, ++loads);
        count_if_critical(seal_of(OUTSIDER, loads, 0));
        REQUIRE(dlclose(plugin) == 0);
    }
    return unused;
}

static void fork_a_writer(void)
{
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (!child) {
        alarm(60);
        for (unsigned recorder = SCHEMES; recorder < RECORDERS; recorder++) {
            read_recorder(names[recorder], NULL);
            for (int i = 0; i < 200; i++)
                write_next(OUTSIDER, recorder, NULL);
            REQUIRE(read_recorder(names[recorder], NULL) > 0);
        }
        if (frec_control()->has_ring_file)
            unlink(frec_control()->ring_file);
        flightrec_await_incident();
        _exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    REQUIRE(!WIFSIGNALED(status));
    REQUIRE(status == 0);
    forks++;
}

static uint64_t written_to(unsigned recorder)
{
    uint64_t total = 0;
    for (unsigned writer = 0; writer < WRITERS; writer++)
        total += counts[writer].of[recorder];
    return total;
}

static void run_round(void)
{
    static uint64_t seen[SCHEMES][WRITERS];
    unsigned large = round_number % SCHEMES;
    pthread_barrier_wait(&gate);
    if (round_number % ROUNDS_PER_FORK == 0)
        fork_a_writer();
    pthread_barrier_wait(&gate);
    read_back += read_recorder(names[large], seen[large]);
    for (unsigned writer = 0; writer < WRITERS; writer++) {
        seen[large][writer] = pass_left(writer, seen[large][writer], UINT64_MAX);
        REQUIRE(seen[large][writer] == counts[writer].of[large]);
    }
}

int main(int count, char **words)
{
    REQUIRE(count == 5);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    uint64_t wanted = strtoull(words[1], NULL, 10);
    quota = (unsigned)atoi(words[2]);
    seed = strtoull(words[3], NULL, 10);
    plugin_path = words[4];
    with_jumps = getenv("STORM_JUMPS");
    for (unsigned i = 0; i < RECORDERS; i++) {
        enum flightrec_scheme scheme = FLIGHTREC_ADAPTIVE + i % SCHEMES;
        size_t large = scheme == FLIGHTREC_PER_THREAD ? 2 * quota : THREADS * quota;
        REQUIRE(recorders[i] = flightrec_create(names[i], i < SCHEMES ? large : 256, "", scheme));
    }
    // So that a reader's pattern for the sessions matches from the start.
    flightrec_destroy(flightrec_create("session_none", 1, "", FLIGHTREC_DEFAULT));
    signal(SIGUSR1, on_timer);
    pthread_t threads[THREADS + 2];
    pthread_barrier_init(&gate, NULL, THREADS + 3);
    for (uintptr_t i = 0; i < THREADS + 2; i++) {
        void *(*job)(void *) = i < THREADS    ? write_rounds
                               : i == THREADS ? read_rounds
                                              : load_rounds;
        REQUIRE(pthread_create(&threads[i], NULL, job, (void *)i) == 0);
    }
    dprintf(1, "ready\n");
    for (; round_number < SCHEMES || (uint64_t)round_number * THREADS * quota < wanted;
         round_number++)
        run_round();
    finished = true;
    pthread_barrier_wait(&gate);
    for (unsigned i = 0; i < THREADS + 2; i++)
        pthread_join(threads[i], NULL);
    flightrec_await_incident();

    for (unsigned i = 0; i < RECORDERS; i++)
        dprintf(1, "%s %lu\n", names[i], written_to(i));
    dprintf(1, "plugin %lu\nin_sessions %lu\nmarks %lu\norders %lu\n", loads,
            sessions * SESSION_RECORDS, marks, flightrec_next_order() - 1);
    dprintf(1, "signals %lu\nforks %lu\nsessions %lu\njumps %lu\ncriticals %lu\nswitches %lu\n",
            signals, forks, sessions, jumps, criticals, switches);
    dprintf(1, "read_back %lu\nread_live %lu\ndone\n", read_back, read_live);
    getchar();
    return 0;
}
