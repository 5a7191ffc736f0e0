"""What a program prints itself: recorder_dump(), traces and hooks."""

import re
from collections import Counter

import pytest

PROLOGUE = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include "self_dump/dump.h"
#include "store/builtins.h"
#include "flightrec.h"
RECORDER(A, 256, "");
RECORDER(B, 4, "");
#define SAY(...) dprintf(2, __VA_ARGS__)
__attribute__((unused)) static void bare(void)
{
    RECORDER_TWEAK(recorder_order) = RECORDER_TWEAK(recorder_reltime) = 0;
}
"""


@pytest.fixture
def printed(lab):
    """The lines that a `main`, with only names and messages shown, writes to stderr."""

    def run(body, before=""):
        source = f"{PROLOGUE}\n{before}\nint main(void) {{ alarm(30); bare(); {body} return 0; }}"
        return lab.run(lab.compile(source, name="demo")).stderr.splitlines()

    return run


def own(lines):
    return [line for line in lines if not line.startswith("recorder")]


# ---------------------------------------------------------------- dumps


def test_f1_a_dump_prints_what_is_new_and_erases_nothing(printed):
    lines = printed(r"""
        record(A, "one"); record(B, "two %d %d %d %d %d", 1, 2, 3, 4, 5);
        SAY("%u\n", recorder_dump_for("b"));
        SAY("%u\n", recorder_dump_for("A|B"));
        SAY("%u\n", recorder_dump_for("A|B"));
        record(A, "three");
        SAY("%u %u\n", recorder_dump_for("("), recorder_dump_for("all"));
        frec_dump_after_signal(true);
        recorder_dump();""")
    two = "B: two 1 2 3 4 5"
    assert own(lines) == [
        two,
        "2",
        "A: one",
        "1",
        "0",
        "0 0",
        "A: one",
        two,
        "A: three",
        "A: three",
    ]


def test_f2_a_ring_of_n_shows_n_and_only_a_signal_dump_tells_of_losses(printed):
    lines = printed(r"""
        for (int i = 0; i < 100; i++) record(B, "%d", i);
        recorder_dump_for("B");
        SAY("then\n");
        frec_dump_after_signal(true);""")
    kept = ["B: 96", "B: 97", "B: 98", "B: 99"]
    told = "flightrec: overwritten before this dump: 96 slots"
    assert own(lines) == [*kept, "then", told, *kept]


def test_f4_f6_to_f9_formats_that_the_original_garbled(printed):
    lines = printed(r"""
        char key[] = "key";
        record(A, "100%% then %d and %d", 1, 2);
        errno = ENOENT;
        record(A, "%#x|% d|%'d|%m|%Lf|%nd", 255, 1, 1000, 1.5L, &errno);
        record(A, "%d %d %d %d %d", 1, 2, 3, 4);
        record(A, ">in"); record(A, "%s=%d", key, 1); record(A, "<"); key[0] = 0;
        record(A, "%+s %+s %d\n", "lasting", (char *)0x10000, 3);
        #define FIVE(text) text text text text text
        record(A, FIVE(FIVE("%1$4000d")) ".", 7);
        recorder_dump_for("A");""")
    assert lines == [
        "A: 100% then 1 and 2",
        "A: 0xff| 1|1000|No such file or directory|1.500000|d",
        "A: 1 2 3 4 <missing>",
        "A: in",
        " A: key=1",
        "A: ",
        "A: lasting 0x10000 3",
        "A: " + 25 * f"{7:4000}" + ".",
    ]


def test_f10_a_file_name_is_no_part_of_the_format(printed):
    lines = printed(r"""
        #line 7 "odd:%s%d.c"
        record(A, ""); record(A, "%d", 1);
        RECORDER_TWEAK(recorder_location) = 1;
        recorder_dump_for("A");""")
    assert lines == ["odd:%s%d.c:7:A: ", "odd:%s%d.c:7:A: 1"]


def test_f17_the_time_of_day_starts_again_at_midnight(printed):
    today, later = printed(r"""
        recorder_trace_set("recorder_abstime recorder_time_precision=0");
        recorder_entry entry = {"then", 1, 0, "main", {0}};
        recorder_trace_entry(RECORDER_INFO(A), &entry);
        entry.timestamp = (uintptr_t)4 * 86400 * RECORDER_HZ;
        recorder_trace_entry(RECORDER_INFO(A), &entry);""")
    assert today == later
    assert re.fullmatch(r"\[[0-2]\d:\d\d:\d\d\] A: then", later)


WRITERS = r"""
static int done;
static void *writer(void *number)
{
    for (long i = 0; !__atomic_load_n(&done, __ATOMIC_RELAXED); i++) {
        char text[24];
        snprintf(text, sizeof text, "%ld", i);
        record(A, "%ld %ld %ld %ld %s", (long)number, i, i, i, text);
    }
    return NULL;
}
"""


def test_f3_dumps_beside_busy_writers_show_whole_records_once(printed):
    lines = printed(
        r"""
        RECORDER_TWEAK(recorder_order) = 1;
        pthread_t threads[3];
        for (long i = 0; i < 3; i++) pthread_create(&threads[i], NULL, writer, (void *)i);
        for (unsigned slots = 0; slots < 20000; SAY("end\n")) slots += recorder_dump_for("A");
        __atomic_store_n(&done, 1, __ATOMIC_RELAXED);
        for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);""",
        WRITERS,
    )
    whole = re.compile(r"\[(\d+)\] A: [012] (\d+) \2 \2 (?:\2|<overwritten>)")
    seen, previous = Counter(), 0
    for line in lines:
        order = 0 if line == "end" else int(whole.fullmatch(line)[1])
        assert order > previous or not order
        seen[order], previous = seen[order] + 1, order
    del seen[0]
    assert set(seen.values()) == {1}


def test_dumps_in_several_threads_print_each_record_once(printed):
    lines = printed(
        r"""
        pthread_t threads[3];
        for (long i = 0; i < 3; i++) pthread_create(&threads[i], NULL, work, (void *)i);
        for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
        recorder_dump_for("Big");""",
        r"""
        RECORDER(Big, 8192, "");
        static void *work(void *number)
        {
            for (int i = 0; i < 2000; i++) {
                record(Big, "%ld %d", (long)number, i);
                if (i % 50 == 0) recorder_dump_for("Big");
            }
            return NULL;
        }""",
    )
    assert sorted(lines) == sorted(f"Big: {t} {i}" for t in range(3) for i in range(2000))


def test_f14_a_signal_may_dump_and_a_trace_print_during_a_dump(printed):
    lines = printed(
        r"""
        signal(SIGUSR1, on_signal);
        record(A, "one"); record(A, "two");
        RECORDER_TRACE(B) = 1;
        recorder_sort("A", NULL, show, NULL);""",
        r"""
        static void on_signal(int number) { (void)number; frec_dump_after_signal(true); }
        static unsigned show(const char *text, size_t length, void *output)
        {
            (void)output;
            SAY("<%.*s>\n", (int)length, text);
            if (strstr(text, "one")) { record(B, "%s", "text"); raise(SIGUSR1); }
            return 0;
        }""",
    )
    assert own(lines) == ["<A: one>", "B: text", "A: one", "A: two", "B: text", "<A: two>"]


def test_f16_a_child_prints_only_its_own_records_and_may_dump_in_the_background(printed):
    lines = printed(
        r"""
        recorder_background_dump("B");
        record(A, "inherited");
        if (!fork()) {
            alarm(30);
            recorder_show_fn plain = recorder_configure_show(show);
            record(A, "child");
            recorder_background_dump("A");
            while (!__atomic_load_n(&shown, __ATOMIC_RELAXED)) usleep(1000);
            recorder_background_dump_stop();
            recorder_configure_show(plain);
            record(A, "after stop");
            exit(0);
        }
        wait(NULL);
        recorder_background_dump_stop();
        recorder_dump_for("A");""",
        r"""
        static int shown;
        static unsigned show(const char *text, size_t length, void *output)
        {
            (void)output;
            SAY("background %.*s\n", (int)length, text);
            return __atomic_add_fetch(&shown, 1, __ATOMIC_RELAXED);
        }""",
    )
    assert lines == ["background A: child", "A: inherited"]


def test_a_hook_may_stop_the_background_dump_which_then_starts_again(printed):
    lines = printed(
        r"""
        recorder_configure_show(show);
        for (int round = 1; round <= 2; round++) {
            record(A, "%d", round);
            for (; __atomic_load_n(&shown, __ATOMIC_RELAXED) < round; usleep(1000))
                recorder_background_dump("A");
        }""",
        r"""
        static int shown;
        static unsigned show(const char *text, size_t length, void *output)
        {
            (void)output;
            SAY("%.*s\n", (int)length, text);
            recorder_background_dump_stop();
            return __atomic_add_fetch(&shown, 1, __ATOMIC_RELAXED);
        }""",
    )
    assert lines == ["A: 1", "A: 2"]


def test_a_plugins_copy_shares_the_hooks_and_takes_its_thread_with_it(lab):
    plugin = lab.compile(
        r"""
        #include "recorder.h"
        RECORDER(P, 8, "");
        void enter(void)
        {
            RECORDER_TRACE(P) = 1;
            record(P, "%+s %t", "lasting", 5);
            recorder_background_dump("nothing");
        }""",
        plugin=True,
    )
    host = lab.compile(
        PROLOGUE
        + r"""
        #include <dlfcn.h>
        static size_t tree(intptr_t trace, const char *format, char *out, size_t room, uintptr_t n)
        {
            return snprintf(out, room, "%s(%d, %d)", format, (int)trace, (int)n);
        }
        int main(int argc, char **argv)
        {
            recorder_configure_output(stdout);
            recorder_configure_type('t', tree);
            void *plugin = dlopen(argv[argc - 1], RTLD_NOW);
            ((void (*)(void))dlsym(plugin, "enter"))();
            dlclose(plugin);
            usleep(150000);
            recorder_dump_for("P");
        }"""
    )
    traced, dumped = lab.run(host, plugin).lines
    assert traced.endswith("] P: lasting %t(1, 5)")
    assert re.fullmatch(r"\[1 [\d.]+\] P: 0x[\da-f]+ %t\(0, 5\)", dumped)


def test_a_dump_fits_a_small_signal_stack(printed):
    lines = printed(
        r"""
        record(A, "%.700g %m %+s", 1e-300, "lasting");
        recorder_dump_for("nothing"); // binding libc's functions lazily takes stack too
        memset(stack, 1, sizeof stack);
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = dump, .sa_flags = SA_ONSTACK}, NULL);
        raise(SIGUSR1);
        SAY("%ld\n", (long)(frame - stack - strspn(stack, "\1")));""",
        r"""
        static char stack[1 << 16], *frame;
        static void dump(int everything)
        {
            frame = __builtin_frame_address(0);
            frec_dump_after_signal(everything);
        }""",
    )
    assert own(lines)[0].endswith(" lasting")
    assert 1000 < int(lines[-1]) < 8192


@pytest.mark.parametrize("arch", ["i686", "s390x"])
def test_other_targets_print_what_their_snprintf_prints(lab, arch):
    source = r"""
        #define BOTH(f, ...) (record(A, f, __VA_ARGS__), printf("A: " f "\n", __VA_ARGS__))
        int main(void)
        {
            bare();
            BOTH("%ld %lu %zx %lld %hhd %p %c", -5L, -5UL, (size_t)-1, -1LL << 40, 300, &main, 'c');
            BOTH("%f %.20e %g %a %.300f", 1e300, 0.1, 1e-5, -0.1, 1e-290);
            BOTH("%*s|%.2s|%ls|%+s", -7, "copied", "cut", L"wide", "lasting");
            recorder_dump_for("A");
        }"""
    result = lab.run(lab.compile(PROLOGUE + source, arch=arch, flags=["-Wno-format"]))
    assert len(result.lines) == 3
    assert result.stderr == result.stdout


COUNTED_WRITES = r"""
#include <sys/syscall.h>
static int writes, partial;
ssize_t write(int descriptor, const void *bytes, size_t size)
{
    writes++;
    partial += ((const char *)bytes)[size - 1] != '\n';
    errno = EIO;
    return syscall(SYS_write, descriptor, bytes, size);
}
"""


def test_f18_a_trace_is_one_write_a_dump_is_few_and_both_keep_errno(printed):
    lines = printed(
        r"""
        errno = EDOM;
        RECORDER_TRACE(A) = 1;
        for (int i = 0; i < 200; i++) record(A, "%d", i);
        int traced = writes;
        recorder_dump_for("A");
        SAY("%d %d %d %d\n", traced, writes - traced, partial, errno == EDOM);""",
        COUNTED_WRITES,
    )
    assert lines == [f"A: {i}" for i in range(200)] * 2 + ["200 1 0 1"]


def test_a_dump_calls_no_malloc(printed):
    lines = printed(
        r"""
        record(A, "%.900f %m %ls %70000s", 1e-300, L"wide", "");
        forbidden = 1;
        frec_dump_after_signal(true);
        forbidden = 0;""",
        r"""
        static volatile int forbidden;
        void *__libc_malloc(size_t);
        void *malloc(size_t size) { if (forbidden) _exit(9); return __libc_malloc(size); }""",
    )
    assert own(lines)[0].startswith(f"A: {1e-300:.900f} ")


# ---------------------------------------------------------------- traces and hooks


def test_a_trace_shows_whole_strings_and_keeps_its_layout(printed):
    lines = printed(r"""
        RECORDER_TWEAK(recorder_string_size) = 3;
        RECORDER_TRACE(A) = 1;
        record(A, "%s\t%s\n\033", "abcdef", (char *)NULL);
        recorder_dump_for("A");""")
    assert lines == ["A: abcdef\t<NULL>", r"\x1b", r"A: abc...\t<NULL>\n\x1b"]


def test_without_memory_a_long_line_is_marked_as_cut_and_a_dump_says_so(printed):
    lines = printed(r"""
        RECORDER_TRACE(A) = 1;
        record(A, "first");
        setrlimit(RLIMIT_AS, &(struct rlimit){0, 0});
        record(A, "wide %-100000d end", 7);
        record(A, "last");
        recorder_dump();""")
    assert lines[:3] == ["A: first", "A: wide 7...", "A: last"]
    assert lines[3].startswith("flightrec: no memory for a dump")


def test_f5_indentation_is_per_thread(printed):
    lines = printed(
        r"""
        RECORDER_TWEAK(recorder_indent) = 3;
        RECORDER_TRACE(A) = 1;
        record(A, ">a"); record(A, ">b"); record(A, ">c"); record(A, ">d"); record(A, "e");
        pthread_t thread;
        pthread_create(&thread, NULL, other, NULL);
        pthread_join(thread, NULL);
        record(A, "<f"); record(A, "=g"); record(A, "<h"); record(A, ">>i");
        SAY("%u\n", recorder_indent());
        recorder_dump_for("A");
        SAY("%u\n", recorder_indent());""",
        'static void *other(void *result) { record(A, "other"); return result; }',
    )
    rising = ["A: a", " A: b", "  A: c", "(1)A: d", "(1) A: e"]
    assert lines == [*rising, "A: other", "(1)A: f", "A: g", "A: h", "A: >i", "1"] * 2


def test_a_format_hook_gets_the_originals_arguments_and_may_call_the_default(printed):
    lines = printed(
        r"""
        plain = recorder_configure_format(format);
        RECORDER_TWEAK(recorder_order) = RECORDER_TWEAK(recorder_location) = 1;
#line 7 "a:1:%d.c"
        record(A, ">in"); record(A, "%d", 5);
        recorder_dump_for("A");
        SAY("%d\n", recorder_configure_format(plain) == format);
        plain(recorder_configure_show(NULL), NULL, "L", "f", 9, 0, "b.c:3:text");""",
        r"""
        static recorder_format_fn plain;
        static void format(recorder_show_fn show, void *output, const char *label,
                           const char *function, uintptr_t order, uintptr_t time, const char *text)
        {
            SAY("%s|%s|%d|%s|%u\n", label, function, (int)order, text, recorder_indent());
            plain(show, output, label, function, order, time, text);
        }""",
    )
    assert lines == [
        "A|main|1|a:1:%d.c:7:in|0",
        "a:1:%d.c:7:[1] A: in",
        "A|main|2|a:1:%d.c:7:5|1",
        "a:1:%d.c:7:[2]  A: 5",
        "1",
        "b.c:3:[9]  L: text",
    ]


def test_the_output_may_be_a_descriptor_or_a_stream(printed):
    lines = printed(r"""
        char *text; size_t size;
        FILE *memory = open_memstream(&text, &size);
        recorder_configure_output((void *)(intptr_t)dup(2));
        record(A, "descriptor"); recorder_dump_for("A");
        recorder_configure_output(stderr);
        record(A, "stream"); recorder_dump_for("A");
        SAY("%d\n", recorder_configure_output(memory) == stderr);
        record(A, "memory"); recorder_dump_for("A");
        fclose(memory);
        SAY("held %s", text);""")
    assert lines == ["A: descriptor", "A: stream", "1", "held A: memory"]


def test_custom_conversions(printed):
    lines = printed(
        r"""
        recorder_configure_type('t', tree);
        RECORDER_TRACE(A) = 4;
        record(A, "%td %-*lt %+t %d", 1, 8, 2, 3, 4);
        RECORDER_TRACE(A) = 0;
        record(A, "%t", 100000);
        recorder_dump_for("A");
        SAY("%d\n", recorder_configure_type('t', NULL) == tree);
        record(A, "%td", 5);
        recorder_dump_for("A");""",
        r"""
        static size_t tree(intptr_t trace, const char *format, char *out, size_t room, uintptr_t n)
        {
            return snprintf(out, room, "<%s %d %*d>", format, (int)trace, (int)n, 0);
        }""",
    )
    assert lines == [
        "A: <%t 4 0>d <%-*lt 4  0> <%+t 5   0> 4",
        "A: <%t 0 0>d <%-*lt 0  0> <%+t 1   0> 4",
        f"A: <%t 0 {0:100000}>",
        "1",
        "A: 5",
    ]


# ---------------------------------------------------------------- against the reader

VARIED = r"""
struct point { short x, y; };
int main(int argc, char **argv)
{
    char long_text[300] = {0};
    struct point point = {1, 2};
    memset(long_text, 'x', sizeof long_text - 1);
    recorder_trace_set(argc > 1 ? argv[1] : NULL);
    record(A, "%d %u %ld %lu %hhd %c %p %p", -1, -1, -1, -1, 300, 'c', &point, NULL);
    record(A, ">%f %g %a %e %x %f", 0.1, 1e100, 0.75f, -1.0 / 0.0, 3.1415, 7);
    record(A, ">%s|%-8s|%.2s|%.*s|%s|%s", "é\n\377", "é", "abc", 1, "abc", long_text, (char *)0);
    record(A, "%ls|%.3ls|%lc|%+s|%s", L"wide €", L"éé", L'€', "lasting", 5);
    errno = EPIPE;
    record(A, "<%m %y %d %d", 1, 2);
    RECORD_FAST(A, "%s %d", FLIGHTREC_VALUE(struct point, point), 1);
    for (int i = 0; i < 9; i++)
        record(B, "%d %s", i, long_text + 290);
    for (int i = 0; i < 100; i++)
        record(A, "=%s", long_text + i);
    recorder_dump();
    abort();
}
"""


@pytest.mark.parametrize(
    "tweaks",
    [
        "",
        "recorder_location=-30:recorder_function=9:recorder_abstime:recorder_time_precision=9",
        "recorder_order=0:recorder_abstime=2:recorder_time_precision=0:recorder_indent=2",
        "recorder_string_size=0:recorder_blob_size=2",
    ],
)
def test_a_first_dump_equals_the_readers(lab, tweaks):
    program = lab.compile(PROLOGUE + VARIED)
    core, result = lab.crash(program, *([tweaks] if tweaks else []))
    dumped = lab.flightrec("dump", core)
    assert len(dumped.lines) > 110
    assert dumped.lines == result.stderr.splitlines()
