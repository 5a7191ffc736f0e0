"""A signal handler may leave a record by a jump, as a timeout does."""

import pytest

JUMPS = """
    #include <setjmp.h>
    #include "record/registry.h"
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
    __attribute__((noinline)) static void use_stack(void) {
        char line[8192];
        memset(line, 0, sizeof line);
        __asm__ volatile("" : : "r"(line) : "memory");
    }
    static void calm(void) {
        if (USES_STACK) use_stack(); // a frame that lies untouched may still be in use
        for (int i = 0; i < 200; i++) record(MAIN, "calm %d", i);
    }
    static void *work(void *t) {
        static volatile int jumps;
        sigset_t alarm_only;
        sigemptyset(&alarm_only), sigaddset(&alarm_only, SIGVTALRM);
        pthread_sigmask(SIG_UNBLOCK, &alarm_only, NULL);
        record(MAIN, "first");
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
@pytest.mark.parametrize("depth", ["0", "rand()%3*1500"], ids=["one-depth", "three-depths"])
def test_slots_and_lanes_come_back_and_the_thread_is_fast_again(recorded, scheme, depth):
    flags = [f"-DDEPTH={depth}", f"-DUSES_STACK={int(depth != '0')}"]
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
