"""Times hold the truth, through drift, steps and suspend."""

import platform

import pytest

import flightrec

# The library reads this clock; the program moves it, and records what it really said.
INJECTED = """
    RECORDER(MAIN, 1 << 16, ""); RECORDER(NOISE, 8, "");
    static long long counter = 5000000000, boot = 7000000000, wall = 1790000000000000000;
    int clock_gettime(clockid_t clock, struct timespec *now) {
        counter += 20, boot += 20, wall += 20;
        long long ns = clock == CLOCK_REALTIME ? wall : clock == CLOCK_BOOTTIME ? boot : counter;
        *now = (struct timespec){ns / 1000000000, ns % 1000000000};
        return 0;
    }
    static void pass(long long ns, int ppm) {
        counter += ns;
        ns += ns / 1000 * ppm / 1000;
        boot += ns, wall += ns;
    }
    static void note(int count, long long apart, int ppm) {
        while (count--) { pass(apart, ppm); record(MAIN, "%lld %lld", wall, boot); }
    }
    #define MS 1000000LL
"""
CLOCK = {"FLIGHTREC_CLOCK": "monotonic"}


def assert_true_times(records, upset_after=None):
    """Only in the 10 ms before an upset of the clock may a record be less sure than 50 µs."""
    assert records
    boot_at_start = records[0].args[1] - records[0].elapsed_ns
    upset = records[upset_after - 1].args[1] if upset_after else 0
    for record in records:
        wall, boot = record.args
        assert abs(record.time_ns - wall) <= record.uncertainty_ns
        assert record.uncertainty_ns <= 50_000 or 0 <= upset - boot <= 10_000_000
        assert abs(record.elapsed_ns - (boot - boot_at_start)) <= 100_000
    elapsed = [record.elapsed_ns for record in records]
    assert elapsed == sorted(elapsed)


@pytest.mark.parametrize(
    "event",
    [
        "pass(600000 * MS, 0)",
        "note(3000, MS / 3, 400); note(3000, MS / 3, -100)",
        "wall += 3600000 * MS; pass(10 * MS, 0)",
        "wall -= 3600000 * MS; pass(10 * MS, 0)",
        "wall -= MS / 10; pass(10 * MS, 0)",
        "wall += 90000 * MS, boot += 90000 * MS; pass(10 * MS, 0)",
        "wall += 90000 * MS, boot += 90000 * MS, counter = 1000",
    ],
    ids=["silence", "drift", "step-on", "step-back", "small-step", "suspend", "counter-reset"],
)
def test_old_and_new_records_have_their_times(recorded, event):
    recording = recorded(
        f"""{INJECTED} int main(void) {{
            note(300, 3000, 0); note(300, MS, 30);
            {event};
            note(300, 3000, 30); note(300, MS, 30);
            recorder_dump_for("MAIN");
            READY();
        }}""",
        env=CLOCK,
    )
    assert_true_times(list(recording.records("MAIN")), upset_after=600 * event.startswith("wall"))
    printed = [line for line in recording.errors.splitlines() if "] MAIN: " in line]
    assert printed == [line.rstrip("\n") for line in recording.lines("MAIN")]


def test_a_quiet_record_keeps_its_time_through_hours_of_wandering(recorded):
    recording = recorded(
        f"""{INJECTED} int main(void) {{
            note(100, MS, 0);
            wall += 5000 * MS;
            for (int i = 0; i < 400000; i++) {{
                pass(50 * MS, i / 20 % 7 - 3);
                record(NOISE, "");
                if (i % 5000 == 0) note(1, MS, 0);
            }}
            READY();
        }}""",
        env=CLOCK,
    )
    assert_true_times(list(recording.records("MAIN")), upset_after=100)


@pytest.mark.parametrize(
    "event",
    ["wall -= 3600000 * MS", "wall += MS / 10", "wall += 90000 * MS, boot += 90000 * MS"],
    ids=["step-back", "small-step", "suspend"],
)
@pytest.mark.parametrize("afterwards", [3, 300], ids=["then-saved", "then-more"])
def test_records_just_after_an_upset_hold_the_truth(lab, build, event, afterwards):
    program = build(f"""{INJECTED} int main(void) {{
            note(300, MS, 0); pass(20 * MS, 0); note(2, 3000, 0);
            {event};
            note({afterwards}, MS / 10, 0);
            return flightrec_save("own.snapshot");
        }}""")
    lab.run(program, env={**CLOCK, "FLIGHTREC_DIR": "rings"})
    lab.flightrec("spool", *lab.directory.glob("rings/*"), "spool")
    for source in ("own.snapshot", "spool"):
        records = list(flightrec.open(lab.directory / source).records("MAIN"))
        assert len(records) == 302 + afterwards
        assert all(abs(r.time_ns - r.args[0]) <= r.uncertainty_ns for r in records)
        assert all(r.uncertainty_ns <= 50_000 for r in records[:300] + records[402:])


FORBID = "assert(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0)"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 can forbid its counter")
@pytest.mark.parametrize(
    "main",
    [
        f"{FORBID}; some();",
        f"some(); {FORBID}; flightrec_prepare_thread(); some();",
        "some(); IN_THREADS(1, forbidden); some();",
    ],
    ids=["before-any-record", "prepared-again", "in-one-thread"],
)
def test_a_thread_that_may_not_read_the_counter_uses_the_clock(lab, recorded, main):
    if lab.arch:
        pytest.skip("an emulator reads the counter itself")
    recording = recorded(f"""#include <sys/prctl.h>
        #include <sys/syscall.h>
        RECORDER(MAIN, 1024, "");
        static void some(void) {{
            for (int i = 0; i < 100; i++) {{
                struct timespec t;
                usleep(i % 50 ? 0 : 15000);
                syscall(SYS_clock_gettime, CLOCK_REALTIME, &t);
                record(MAIN, "%lld", t.tv_sec * 1000000000LL + t.tv_nsec);
            }}
        }}
        void *forbidden(void *t) {{ {FORBID}; some(); return t; }}
        int main(void) {{ {main} READY(); }}""")
    assert "may not read the cycle counter" in recording.process.clock
    records = list(recording.records("MAIN"))
    assert len(records) % 100 == 0 < len(records)
    for record, following in zip(records, records[1:]):
        slack = record.uncertainty_ns
        assert record.args[0] - slack <= record.time_ns <= following.args[0] + slack
    assert records[-1].uncertainty_ns <= 50_000


@pytest.mark.parametrize(
    ("listed", "clock"),
    [
        ("kvm-clock tsc arch_sys_counter acpi_pm \n", "cycle counter"),
        ("tsc-early hpet \n", "monotonic clock, as the kernel does not trust the cycle counter"),
        (None, "monotonic clock, as /sys did not say that the kernel trusts the cycle counter"),
    ],
)
def test_the_counter_is_used_only_where_the_kernel_trusts_it(lab, recorded, listed, clock):
    if lab.arch:
        pytest.skip("a static program cannot replace open")
    if listed:
        (lab.directory / "sources").write_text(listed)
    recording = recorded("""#include <sys/syscall.h>
        RECORDER(MAIN, 8, "");
        int open(const char *path, int flags, ...) {
            path = strstr(path, "available_clocksource") ? "sources" : path;
            return syscall(SYS_openat, -100, path, flags, 0600);
        }
        int main(void) { record(MAIN, "once"); READY(); }""")
    assert recording.process.clock == clock
    assert clock in lab.flightrec("status", recording.process.pid).stdout


@pytest.mark.parametrize("env", [{}, CLOCK], ids=["counter", "clock"])
def test_real_times_lie_between_two_readings_of_the_clock(recorded, env):
    recording = recorded(
        """RECORDER(MAIN, 1 << 16, "");
        static long long now(void) {
            struct timespec t;
            clock_gettime(CLOCK_REALTIME, &t);
            return t.tv_sec * 1000000000LL + t.tv_nsec;
        }
        int main(void) {
            for (int i = 0; i < 30000; i++) {
                if (i > 20000 && i % 1000 == 0) usleep(i);
                record(MAIN, "%lld", now());
            }
            READY();
        }""",
        env=env,
    )
    records = list(recording.records("MAIN"))
    for record, following in zip(records, records[1:]):
        slack = min(record.uncertainty_ns, 50_000)
        assert record.args[0] - slack <= record.time_ns <= following.args[0] + slack
        assert record.elapsed_ns <= following.elapsed_ns


def test_fast_records_lie_between_their_neighbours_in_any_recorder(recorded):
    recording = recorded("""RECORDER(TIMED, 64, ""); RECORDER(FAST, 64, "");
        static long long now(void) {
            struct timespec t;
            clock_gettime(CLOCK_REALTIME, &t);
            return t.tv_sec * 1000000000LL + t.tv_nsec;
        }
        static void fast(void) { usleep(2000); RECORD_FAST(FAST, "%lld", now()); }
        int main(void) {
            for (int round = 0; round < 3; round++) {
                record(TIMED, "before");
                for (int i = 0; i < 4; i++) fast();
                usleep(2000);
                record(TIMED, "after");
            }
            fast();
            recorder_dump_for("FAST");
            READY();
        }""")
    records = list(recording.records("FAST|TIMED"))
    times = [record.time_ns for record in records]
    assert times == sorted(times)
    first, *between, last = recording.records("FAST")
    assert first.uncertainty_ns < 50_000 and last.uncertainty_ns is None
    for record in between:
        assert 1_000_000 < record.uncertainty_ns >= abs(record.time_ns - record.args[0])
        assert record.uncertainty_ns == recording.record(record.order).uncertainty_ns
    assert len({record.time_ns for record in between}) == len(between)
    printed = [line for line in recording.errors.splitlines() if "] FAST: " in line]
    assert printed == [line.rstrip("\n") for line in recording.lines("FAST")]
