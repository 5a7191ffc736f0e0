"""A signal handler may leave a record by a jump, as a timeout does."""

import pytest

import flightrec

JUMPS = """
    #include <setjmp.h>
    #include "slow_path/registry.h"
    #include "store/threads.h"
    RECORDER(MAIN, 64, "");
    static sigjmp_buf again;
    static timer_t timer;
    static void time_is_up(int number) { record(MAIN, "handler"); siglongjmp(again, number); }
    // Each call has its frame somewhere else, and leaves most of the stack as it finds it.
    __attribute__((noinline)) static void at_depth(int bytes, void (*work)(void)) {
        volatile char gap[bytes + 1];
        gap[0] = 0;
        work();
        gap[0]++;
    }
    static void busy(void) {
        timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 5000 + rand() % 9000}}, NULL);
        for (int i = 0;; i++) {
            record(MAIN, "busy %d", i);
            record(MAIN, "%s %d %d %d %d", "long", i, i, i, i);
        }
    }
    static void calm(void) {
        for (int i = 0; i < 200; i++) record(MAIN, "calm %d", i);
    }
    static void *work(void *t) {
        static volatile int jumps;
        sigset_t alarm_only;
        sigemptyset(&alarm_only), sigaddset(&alarm_only, SIGVTALRM);
        pthread_sigmask(SIG_UNBLOCK, &alarm_only, NULL);
        if (PREPARES) flightrec_prepare_thread();
        sigsetjmp(again, 1);
        if (jumps++ < 4000) at_depth(DEPTH, busy);
        at_depth(0, calm);
        struct frec_thread *own = frec_listed_thread();
        struct frec_lane *shared = frec_entry_of(RECORDER_INFO(MAIN))->shared_lane;
        int busy_slots = 0;
        for (uint64_t i = 0; shared && i < shared->capacity; i++)
            busy_slots += shared->slots[i].state == FREC_SLOT_BUSY;
        printf("%d %d\\n", own->open.frame || own->writing || own->on_slow_path, busy_slots);
        return t;
    }
    int main(void) {
        sigset_t alarm_only;
        sigemptyset(&alarm_only), sigaddset(&alarm_only, SIGVTALRM);
        pthread_sigmask(SIG_BLOCK, &alarm_only, NULL);
        signal(SIGVTALRM, time_is_up);
        timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGVTALRM}, &timer);
        IN_THREADS(1, work);
        READY();
    }"""


@pytest.mark.parametrize("scheme", ["adaptive", "shared", "per-cpu"])
@pytest.mark.parametrize("depth", ["0", "rand()%200*1000"], ids=["one-depth", "many-depths"])
def test_slots_and_lanes_come_back_and_the_thread_is_fast_again(recorded, scheme, depth):
    flags = [f"-DDEPTH={depth}", f"-DPREPARES={int(scheme != 'per-cpu')}"]
    recording = recorded(JUMPS, flags=flags, env={"FLIGHTREC_SCHEME": scheme})
    assert recording.output.split()[:2] == ["0", "0"]
    messages = [record.message for record in recording.records("MAIN")]
    assert messages[-64:] == [f"calm {number}" for number in range(136, 200)]


def test_a_handler_on_a_stack_above_the_record_does_not_take_it_for_left(recorded):
    recording = recorded("""RECORDER(MAIN, 1 << 19, "");
        static volatile int signals;
        static void on_signal(int number) {
            for (int i = 0; i < 70; i++) record(MAIN, "%d %d", -number, number);
            signals++;
        }
        __attribute__((noinline)) static void work(void) {
            for (int i = 0; i < 300000; i++) record(MAIN, "%d %d", i, -i);
        }
        int main(void) {
            char stack[1 << 16];
            timer_t timer;
            sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
            struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
            sigaction(SIGURG, &action, NULL);
            timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGURG}, &timer);
            timer_settime(timer, 0, &(struct itimerspec){{0, 150000}, {0, 1000}}, NULL);
            work();
            timer_delete(timer);
            printf("%d\\n", signals);
            READY();
        }""")
    records = list(recording.records("MAIN"))
    signals = int(recording.output.split()[0])
    assert signals and recording.tally("MAIN").written == 300000 + 70 * signals
    assert all(record.args[0] == -record.args[1] for record in records)
    own = [record.args[0] for record in records if record.args[0] >= 0]
    assert own == list(range(own[0], 300000))


def test_a_record_that_goes_on_keeps_its_slot_when_an_earlier_one_turns_out_left(lab, build):
    program = build("""#include <setjmp.h>
        FLIGHTREC_RECORDER(MAIN, 16, "", FLIGHTREC_SHARED);
        static sigjmp_buf again;
        static volatile int returns, done, trial;
        static void on_signal(int number) {
            if (!returns) siglongjmp(again, number);
            char used[16384];
            memset(used, 1, sizeof used);
            __asm__ volatile("" : : "r"(used) : "memory");
            for (int i = 0; i < 84 + trial % 8; i++) record(MAIN, "%d %d %d %d", -1, -1, -1, -1);
            done = 1;
        }
        static void arm(void) { ualarm(30, 0); }
        __attribute__((noinline)) static void deep(void) {
            volatile char gap[8192] = {0};
            for (arm();;) record(MAIN, "%d %d %d %d", gap[0], 0, 0, 0);
        }
        int main(void) {
            signal(SIGALRM, on_signal);
            for (; trial < 3000; trial++) {
                returns = done = 0;
                if (!sigsetjmp(again, 1)) deep();
                returns = 1, arm();
                for (int i = 1; !done; i++) record(MAIN, "%d %d %d %d", i, i, i, i);
                recorder_dump_for("MAIN");
            }
        }""")
    lines = [line for line in lab.run(program).stderr.splitlines() if "MAIN: " in line]
    assert len(lines) > 3000
    assert [line for line in lines if len(set(line.split()[-4:])) != 1] == []


LEAVES_A_COMPARISON = """#include <setjmp.h>
    #include <sys/syscall.h>
    RECORDER(MAIN, 64, "");
    static long step;
    static __thread int armed;
    static sigjmp_buf again;
    int clock_gettime(clockid_t clock, struct timespec *now) {
        if (armed) armed = 0, raise(SIGALRM);
        syscall(SYS_clock_gettime, clock, now);
        now->tv_sec += clock == CLOCK_REALTIME ? step : 0;
        return 0;
    }
    static void jump(int number) { siglongjmp(again, number); }
    static void note(int pause_ms) {
        struct timespec now;
        usleep(pause_ms * 1000);
        clock_gettime(CLOCK_REALTIME, &now);
        record(MAIN, "%lld", now.tv_sec * 1000000000LL + now.tv_nsec);
    }
    static void *leave(void *t) {
        signal(SIGALRM, jump);
        note(0), usleep(30000);
        if (!sigsetjmp(again, 1)) armed = 1, record(MAIN, "left");
        return t;
    }"""


@pytest.mark.parametrize(
    "later", ["", "for (int i = 0; i < 8; i++) note(600);"], ids=["still-stuck", "taken-over"]
)
def test_times_stay_true_after_a_thread_has_left_a_comparison_and_ended(recorded, later):
    recording = recorded(f"""{LEAVES_A_COMPARISON} int main(void) {{
        note(0); IN_THREADS(1, leave); step = 3600; note(30); {later} READY();
    }}""")
    records = list(recording.records("MAIN"))
    for record in records:
        doubt = record.uncertainty_ns
        assert doubt is None or -doubt <= record.time_ns - record.args[0] <= doubt + 10**9
    assert not later or records[-1].uncertainty_ns <= 50_000


def test_the_rings_move_into_a_file_after_a_jump(lab, build):
    lab.run(
        build(
            f'{LEAVES_A_COMPARISON} int main(void) {{ leave(0); return flightrec_keep_in("d"); }}'
        )
    )
    assert len(list(flightrec.open(lab.directory / "d").records("MAIN"))) == 1
