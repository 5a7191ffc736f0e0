"""What one thread's statements leave in a recorder."""

import pytest

from flightrec.base.values import CutText, Lost, Pointer


def messages(recording, pattern="MAIN"):
    return [record.message for record in recording.records(pattern)]


@pytest.mark.parametrize(
    ("compiler", "flags", "cxx"),
    [
        ("gcc", ["-std=gnu99", "-O0"], False),
        ("clang", ["-std=c11", "-O2"], False),
        ("gcc", ["-std=c++98"], True),
        ("clang", ["-std=c++17"], True),
    ],
)
def test_up_to_twelve_arguments_keep_their_types(recorded, compiler, flags, cxx):
    counts = "\n".join(
        f'{macro}(MAIN, "{" %d" * n}"{"".join(f", {i}" for i in range(n))});'
        for macro in ("record", "RECORD_FAST")
        for n in range(13)
    )
    recording = recorded(
        f"""RECORDER(MAIN, 100, "");
        int main(void) {{
            {counts}
            struct {{ int bits : 3; }} field = {{-2}};
            record(MAIN, "%d %u %lld %llu %f %g %p %s %d", -1, -1U, -(1LL << 40), -1ULL, 1.5f,
                   2.5L, (void *)16, "text", field.bits);
            READY();
        }}""",
        compiler=compiler,
        flags=[*flags, "-Werror"],
        cxx=cxx,
    )
    *counted, typed = recording.records("MAIN")
    assert [record.args for record in counted] == [tuple(range(n)) for n in range(13)] * 2
    assert typed.args == (-1, 2**32 - 1, -(2**40), 2**64 - 1, 1.5, 2.5, 16, "text", -2)
    assert isinstance(typed.args[6], Pointer)
    assert [record.order for record in recording.records("MAIN")] == list(range(1, 28))


def test_thirteen_arguments_do_not_compile(build):
    source = f'RECORDER(MAIN, 8, ""); int main(void) {{ record(MAIN, ""{", 1" * 13}); }}'
    result = build(source, check=False)
    assert result.failed
    assert "record_takes_at_most_12_arguments" in result.stderr


@pytest.mark.parametrize("scheme", ["adaptive", "shared", "per-cpu", "per-thread"])
def test_a_recorder_shows_exactly_its_newest_records(recorded, scheme):
    sizes = [1, 2, 3, 7, 64, 1000]
    recording = recorded(
        "".join(f'RECORDER(R{size}, {size}, "");' for size in sizes)
        + 'RECORDER(QUIET, 4, ""); int main(void) { record(QUIET, "once");'
        + "for (int i = 0; i < 5000; i++) {"
        + "".join(f'record(R{size}, "%d %d %d %d", i, i, i, i);' for size in sizes)
        + "} READY(); }",
        env={"FLIGHTREC_SCHEME": scheme},
    )
    for size in sizes:
        assert [r.args[0] for r in recording.records(f"R{size}")] == list(range(5000 - size, 5000))
        assert recording.tally(f"R{size}") == (5000, size, 0, 0)
    assert messages(recording, "QUIET") == ["once"]
    assert {r.scheme for r in recording.recorders if not r.builtin} == {scheme}


@pytest.mark.parametrize("scheme", ["adaptive", "shared"])
def test_long_records_are_whole_across_the_end_of_the_ring(recorded, scheme):
    recording = recorded(
        """RECORDER(MAIN, 10, ""); RECORDER(TINY, 1, "");
        int main(void) {
            for (int i = 0; i < 101; i++) {
                ringidx_t index = record(MAIN, "%d", i, i, i, i, i, i, i, i, i, i, i, i);
                assert(index == 3u * i);
                record(TINY, "%d", i, i, i, i, i);
            }
            READY();
        }""",
        env={"FLIGHTREC_SCHEME": scheme},
    )
    assert [r.args for r in recording.records("MAIN")] == [(i,) * 12 for i in range(97, 101)]
    assert [r.args for r in recording.records("TINY")] == [(100,) * 5]
    assert recording.tally("MAIN") == (101, 4, 0, 0)


def test_a_disabled_statement_evaluates_nothing_and_takes_no_number(recorded):
    recording = recorded("""RECORDER(MAIN, 8, "");
        int main(void) {
            int n = 0;
            record(MAIN, "%d", ++n);
            RECORDER_TRACE(MAIN) = -1;
            assert(record(MAIN, "%d", ++n) == (ringidx_t)-1);
            RECORDER_TRACE(MAIN) = 0;
            record(MAIN, "%d", ++n);
            printf("%d\\n", (int)flightrec_order());
            READY();
        }""")
    assert [(r.order, r.message) for r in recording.records("MAIN")] == [(1, "1"), (2, "2")]
    assert recording.output.split()[0] == "3"
    assert recording.record(3).function == "main"


def test_recording_keeps_errno_and_calls_no_allocator(recorded):
    recording = recorded("""RECORDER(MAIN, 8, "");
        static __thread int watching;
        void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t);
        void *malloc(size_t size) { if (watching) _exit(3); return __libc_malloc(size); }
        void *calloc(size_t n, size_t size) {
            if (watching) _exit(3); return __libc_calloc(n, size);
        }
        static void *work(void *unused) {
            watching = 1;
            for (int i = 0; i < 1000; i++) {
                errno = EDOM;
                record(MAIN, "%s: %m", "first use");
                assert(errno == EDOM);
            }
            watching = 0;
            return unused;
        }
        int main(void) { IN_THREADS(2, work); READY(); }""")
    assert messages(recording) == ["first use: Numerical argument out of domain"] * 8


@pytest.mark.parametrize("scheme", ["adaptive", "shared"])
def test_strings_are_copied_at_the_call(recorded, scheme):
    recording = recorded(
        """#include <sys/mman.h>
        RECORDER(MAIN, 16, ""); RECORDER_TWEAK_DECLARE(recorder_string_size);
        int main(void) {
            char text[300] = "before";
            record(MAIN, "%s", text);
            memset(text, 'x', 299);
            for (int round = 0; round < 2; round++)
                record(MAIN, "%s", text);
            record(MAIN, "%s|%s", "", (char *)NULL);
            char *page = mmap(0, 8192, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            munmap(page + 4096, 4096);
            memcpy(page + 4093, "end", 3);
            record(MAIN, "%.3s %.*s %ls", page + 4093, 2, page + 4094, L"wide");
            RECORDER_TWEAK(recorder_string_size) = 0;
            record(MAIN, "%s %+s", (char *)0x1234, "permanent");
            READY();
        }""",
        env={"FLIGHTREC_SCHEME": scheme},
    )
    records = list(recording.records("MAIN"))
    assert records[0].message == "before"
    assert [(type(r.args[0]), r.args[0]) for r in records[1:3]] == [(CutText, "x" * 128)] * 2
    assert [r.message for r in records[3:]] == ["|<NULL>", "end nd wide", "0x1234 permanent"]


@pytest.mark.parametrize("scheme", ["adaptive", "shared"])
def test_an_evicted_string_is_marked_and_its_record_stays(recorded, scheme):
    recording = recorded(
        """RECORDER(MAIN, 128, "");
        int main(void) {
            for (int i = 0; i < 500; i++) {
                char text[101];
                snprintf(text, sizeof text, "%0100d", i);
                record(MAIN, "%d %s", i, text);
            }
            READY();
        }""",
        env={"FLIGHTREC_SCHEME": scheme},
    )
    pairs = [record.args for record in recording.records("MAIN")]
    lost = [number for number, text in pairs if text == Lost("overwritten")]
    assert [number for number, _ in pairs] == list(range(372, 500))
    assert lost == list(range(372, 372 + len(lost)))
    assert 80 < len(lost) < 92
    assert all(int(text) == number for number, text in pairs[len(lost) :])


def test_depth_is_per_thread_and_survives_the_loss_of_its_marks(recorded):
    recording = recorded("""RECORDER(MAIN, 4, "");
        static void *other(void *unused) { record(MAIN, "other"); return unused; }
        int main(void) {
            for (int i = 0; i < 9; i++) record(MAIN, ">in");
            IN_THREADS(1, other);
            record(MAIN, "<out");
            record(MAIN, "=top");
            READY();
        }""")
    shown = [(record.message, record.depth) for record in recording.records("MAIN")]
    assert shown == [("in", 8), ("other", 0), ("out", 8), ("top", 0)]


def test_rings_take_no_room_in_the_executable(build):
    program = build(
        'RECORDER(MAIN, 1 << 20, ""); int main(void) { record(MAIN, ""); }', flags=["-s"]
    )
    assert program.stat().st_size < 1 << 20


def test_without_memory_records_are_counted_and_the_program_goes_on(recorded):
    recording = recorded("""RECORDER(MAIN, 4, "");
        RECORDER(HUGE_ONE, (size_t)1 << (sizeof(size_t) == 8 ? 50 : 30), "");
        int main(void) {
            for (int i = 0; i < 5; i++) record(HUGE_ONE, "%d", i);
            record(MAIN, "alive");
            READY();
        }""")
    assert recording.tally("HUGE_ONE") == (5, 0, 5, 0)
    assert messages(recording) == ["alive"]


@pytest.mark.parametrize(("compiler", "cxx"), [("gcc", False), ("gcc", True), ("clang", False)])
def test_an_optimised_statement_stops_at_its_own_line(lab, compiler, cxx):
    program = lab.compile(
        """#include "recorder.h"
        RECORDER(MAIN, 8, "");
        int main(int argc, char **argv) {
            record(MAIN, "%s %f", *argv, 30.0);
            record(MAIN, "%d %f", argc, argc * 1.5f);
            record(MAIN, "%d %d %d %d %s", argc, 1, 2, 3, *argv);
            RECORD_FAST(MAIN, "%ld", RECORDER_TRACE(MAIN));
        }""",
        flags=["-O2"],
        compiler=compiler,
        cxx=cxx,
    )
    line = "python print(gdb.selected_frame().find_sal().line)"
    steps = [step for order in range(1, 5) for step in (f"fr-goto {order} --run", line)]
    assert [int(result.stdout) for result in lab.gdb(*steps, program=program)[1::2]] == [4, 5, 6, 7]


def test_a_lapped_writer_never_passes_its_copy_off_as_a_newer_one(recorded):
    recording = recorded("""#include <sys/mman.h>
        FLIGHTREC_RECORDER(MAIN, 256, "", FLIGHTREC_SHARED);
        static char *page;
        static void take(const char *text) {
            flightrec_log_text(RECORDER_INFO(MAIN), FLIGHTREC_LEVEL_NONE, NULL, 0, text, 12);
        }
        static void lap(int number) { // the writer has its place, and reads its text only now
            for (int i = 0; i < 600; i++) take("the new text");
            assert(number == SIGSEGV && !mprotect(page, 4096, PROT_READ));
        }
        int main(void) {
            page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            char *text = strcpy(page + 4096 - 6, "the old text");
            mprotect(page, 4096, PROT_NONE);
            signal(SIGSEGV, lap);
            take(text);
            READY();
        }""")
    texts = [record.message for record in recording.records("MAIN") if record.order > 1]
    assert set(texts) == {"the new text", "<overwritten>"} and texts.count("<overwritten>") == 1
