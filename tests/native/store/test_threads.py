"""Many writers: order, wholeness, schemes and the bound on memory."""

import re

import pytest

import flightrec

SCHEMES = ["adaptive", "shared", "per-cpu", "per-thread"]

SELF_CHECKING = """
    static void write_one(long thread, long i) {
        char text[40];
        snprintf(text, sizeof text, "%ld/%ld", thread, i);
        if (i % 3 == 0) record(MAIN, "%ld %ld %ld", thread, i, thread ^ i);
        if (i % 3 == 1) record(MAIN, "%ld %ld %ld %s", thread, i, thread ^ i, text);
        if (i % 3 == 2) record(MAIN, "%ld", thread, i, thread ^ i, i, i, i, i, i, i, thread ^ i);
    }
"""


def assert_whole(records):
    for record in records:
        thread, i, mixed, *rest = record.args
        text = [[f"{thread}/{i}"], [("overwritten",)]]
        assert mixed == thread ^ i
        assert rest in [[[]], text, [[i] * 6 + [mixed]]][i % 3]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_record_of_every_thread_is_there_once_and_in_order(recorded, scheme):
    recording = recorded(
        f"""RECORDER(MAIN, 1 << 17, ""); {SELF_CHECKING}
        static void *work(void *t) {{
            for (long i = 0; i < 6000; i++) write_one((long)t, i); return t;
        }}
        int main(void) {{ IN_THREADS(8, work); READY(); }}""",
        env={"FLIGHTREC_SCHEME": scheme},
    )
    records = list(recording.records("MAIN"))
    assert [record.order for record in records] == list(range(1, 48001))
    assert_whole(records)
    for thread in range(8):
        own = [record for record in records if record.args[0] == thread]
        assert [record.args[1] for record in own] == list(range(6000))
        assert len({record.thread for record in own}) == 1
    assert [r for r in reversed(recording) if r.recorder == "MAIN"] == records[::-1]


@pytest.mark.parametrize("scheme", SCHEMES[:3])
def test_contended_rings_show_the_newest_of_all_threads(recorded, scheme):
    recording = recorded(
        """RECORDER(MAIN, 100, "");
        static void *work(void *t) {
            for (int i = 0; i < 200000; i++) record(MAIN, "%d", i); return t;
        }
        int main(void) { IN_THREADS(16, work); recorder_dump_for("MAIN"); READY(); }""",
        env={"FLIGHTREC_SCHEME": scheme},
    )
    assert [record.order for record in recording.records("MAIN")] == list(range(3199901, 3200001))
    assert recording.tally("MAIN") == (3200000, 100, 0, 0)
    printed = [line for line in recording.errors.splitlines() if "] MAIN: " in line]
    assert printed == [line.rstrip("\n") for line in recording.lines("MAIN")]


def test_a_cause_has_the_smaller_number_and_turns_share_one_ring(recorded):
    recording = recorded("""RECORDER(MAIN, 1 << 18, "");
        static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
        static pthread_barrier_t gate;
        static long counter, before, after;
        static void *work(void *t) {
            if (pthread_barrier_wait(&gate)) before = mapped_kb();
            pthread_barrier_wait(&gate);
            for (int i = 0; i < 2000; i++) {
                pthread_mutex_lock(&lock);
                record(MAIN, "%ld", ++counter);
                pthread_mutex_unlock(&lock);
            }
            return t;
        }
        int main(void) {
            pthread_barrier_init(&gate, NULL, 8);
            IN_THREADS(8, work);
            after = mapped_kb();
            printf("%ld\\n", after - before);
            READY();
        }""")
    assert all(record.args[0] == record.order for record in recording.records("MAIN"))
    assert recording.tally("MAIN").kept == 16000
    assert int(recording.output.split()[0]) < 1.1 * 96 * 256


@pytest.mark.parametrize("scheme", ["adaptive", "shared"])
def test_a_running_program_is_read_whole(lab, build, scheme):
    program = build(f"""RECORDER(MAIN, 20000, ""); {SELF_CHECKING}
        static _Atomic int wrapped;
        static void *work(void *t) {{
            for (long i = 0;; i++) {{ write_one((long)t, i); if (i == 20000) wrapped++; }}
            return t;
        }}
        int main(void) {{
            pthread_t thread;
            for (long t = 0; t < 3; t++) pthread_create(&thread, NULL, work, (void *)t);
            while (wrapped < 3) usleep(1000);
            READY();
        }}""")
    running = lab.start(program, env={"FLIGHTREC_SCHEME": scheme})
    seen = 0
    for _ in range(3):
        records = list(flightrec.open(running.pid).records("MAIN"))
        assert_whole(records)
        orders = [record.order for record in records]
        assert orders == sorted(set(orders))
        seen += len(records)
    assert seen > 100


def test_a_signal_handler_records_inside_record(recorded):
    recording = recorded(f"""#include <sys/time.h>
        RECORDER(MAIN, 50000, ""); {SELF_CHECKING}
        static volatile long handled;
        static void tick(int signal) {{
            (void)signal; record(MAIN, "%ld", 1L, handled * 3, 1 ^ handled * 3); handled++;
        }}
        int main(void) {{
            long i = 0;
            signal(SIGALRM, tick);
            setitimer(ITIMER_REAL, &(struct itimerval){{{{0, 40}}, {{0, 40}}}}, NULL);
            while (handled < 2000) write_one(0, i++);
            setitimer(ITIMER_REAL, &(struct itimerval){{{{0, 0}}, {{0, 0}}}}, NULL);
            printf("%ld\\n", i + handled);
            signal(SIGALRM, SIG_DFL);
            READY();
        }}""")
    records, written = list(recording.records("MAIN")), int(recording.output.split()[0])
    assert_whole(records)
    assert [r.order for r in records] == list(range(written - len(records) + 1, written + 1))
    assert recording.tally("MAIN")[:2] == (written, len(records))


@pytest.mark.parametrize(
    "chance", ["flightrec_prepare_thread()", 'flightrec_save("names.snapshot")']
)
def test_an_ended_thread_has_the_name_that_it_had_when_the_library_last_asked(recorded, chance):
    recording = recorded(f"""RECORDER(MAIN, 8, "");
        static void *work(void *t) {{
            record(MAIN, "unnamed yet");
            pthread_setname_np(pthread_self(), "worker");
            {chance};
            record(MAIN, "%d", gettid());
            return t;
        }}
        int main(void) {{ IN_THREADS(1, work); READY(); }}""")
    _, named = recording.records("MAIN")
    assert (named.thread, named.thread_name) == (named.args[0], "worker")


def test_per_thread_rings_outlive_a_noisy_neighbour_and_their_threads(recorded):
    recording = recorded("""FLIGHTREC_RECORDER(MAIN, 4, "", FLIGHTREC_PER_THREAD);
        static long next;
        static void *work(void *t) {
            for (int i = 0; i < 6; i++) record(MAIN, "%ld %d", next, i); return t;
        }
        int main(void) {
            for (next = 0; next < 600; next++) IN_THREADS(1, work);
            for (int i = 0; i < 10000; i++) record(MAIN, "%d %d", -1, i);
            READY();
        }""")
    kept = {record.args for record in recording.records("MAIN")}
    assert {(thread, i) for thread in range(585, 600) for i in range(2, 6)} <= kept
    assert {(-1, i) for i in range(9996, 10000)} <= kept
    assert len(kept) < 200


@pytest.mark.parametrize("scheme", ["adaptive", "per-thread"])
def test_ten_thousand_short_threads_and_a_thousand_live_ones_stay_in_bounds(recorded, scheme):
    recording = recorded(
        """RECORDER(MAIN, 64, "");
        static pthread_barrier_t gate;
        static void *brief(void *t) { record(MAIN, "brief"); return t; }
        static void *lasting(void *t) {
            pthread_barrier_wait(&gate);
            record(MAIN, "lasting");
            pthread_barrier_wait(&gate);
            pause();
            return t;
        }
        int main(void) {
            pthread_t thread;
            pthread_attr_t small;
            pthread_attr_init(&small);
            pthread_attr_setstacksize(&small, 65536);
            pthread_barrier_init(&gate, NULL, 1001);
            for (int i = 0; i < 1000; i++) assert(!pthread_create(&thread, &small, lasting, NULL));
            long before = mapped_kb();
            pthread_barrier_wait(&gate);
            pthread_barrier_wait(&gate);
            for (int i = 0; i < 10000; i++) {
                assert(!pthread_create(&thread, &small, brief, NULL));
                pthread_join(thread, NULL);
            }
            printf("%ld\\n", mapped_kb() - before);
            READY();
        }""",
        env={"FLIGHTREC_SCHEME": scheme},
    )
    assert recording.tally("MAIN").written == 11000
    assert int(recording.output.split()[0]) < {"adaptive": 4096, "per-thread": 12288}[scheme]


def test_order_from_the_clock_is_unique_and_rises_in_each_thread(recorded):
    recording = recorded(
        f"""RECORDER(MAIN, 1 << 17, ""); {SELF_CHECKING}
        static void *work(void *t) {{
            for (long i = 0; i < 6000; i += 2) {{
                write_one((long)t, i);
                RECORD_FAST(MAIN, "%ld", (long)t, (i + 1) * 3, (long)t ^ (i + 1) * 3);
            }}
            return t;
        }}
        int main(void) {{ IN_THREADS(4, work); READY(); }}""",
        env={"FLIGHTREC_ORDER": "clock"},
    )
    records = list(recording.records("MAIN"))
    assert not recording.process.exact_order
    assert len({record.order for record in records}) == len(records) == 24000
    assert_whole(records)
    for thread in range(4):
        own = [record.args[1] for record in records if record.args[0] == thread]
        assert own[::2] == list(range(0, 6000, 2))


def test_recorders_made_at_run_time_are_reused_in_bounded_memory(recorded):
    recording = recorded("""
        static void serve(int number) {
            char name[32];
            snprintf(name, sizeof name, "request%d", number);
            recorder_info *own =
                flightrec_create(name, 5 + number % 4, "One request", FLIGHTREC_DEFAULT);
            for (int i = 0; i < 20; i++) flightrec_record(own, "%s %d", name, i);
            flightrec_destroy(own);
        }
        int main(void) {
            for (int i = 0; i < 100; i++) serve(i);
            long before = mapped_kb();
            for (int i = 100; i < 20000; i++) serve(i);
            printf("%ld\\n", mapped_kb() - before);
            assert(flightrec_record(NULL, "nowhere") == (ringidx_t)-1);
            READY();
        }""")
    assert int(recording.output.split()[0]) < 512
    requests = [each for each in recording.recorders if each.name.startswith("request")]
    assert {each.name for each in requests} == {f"request{n}" for n in range(19983, 20000)}
    for each in requests:
        expected = [f"{each.name} {i}" for i in range(20 - each.size, 20)]
        assert [record.message for record in recording.records(each.name)] == expected


@pytest.mark.parametrize("stale_part", [0, 1])
def test_a_half_written_long_record_in_a_shared_ring_costs_no_other(lab, build, stale_part):
    program = build(
        f"""#include "store/layout.h"
        FLIGHTREC_RECORDER(MAIN, 8, "", FLIGHTREC_SHARED);
        int main(void) {{
            for (int i = 0; i < 20; i++) record(MAIN, "%d", i);
            record(MAIN, "%d", 20, 2, 3, 4, 5, 6, 7, 8, 9);
            // As its writer leaves it before the first slot, which is finished last.
            struct frec_recorder *recorder = RECORDER_INFO(MAIN)->flightrec_entry;
            recorder->shared_lane->slots[20].state = FREC_SLOT_BUSY;
            recorder->shared_lane->slots[20].site |= {stale_part} << FREC_SLOT_PART_SHIFT;
            recorder_dump_for("MAIN");
            abort();
        }}"""
    )
    core, result = lab.crash(program)
    recording = flightrec.open(core)
    assert [record.args[0] for record in recording.records("MAIN")] == list(range(12, 20))
    assert re.findall(r"MAIN: (\d+)$", result.stderr, re.M) == [str(i) for i in range(12, 20)]
    assert recording.tally("MAIN").unfinished == 1
