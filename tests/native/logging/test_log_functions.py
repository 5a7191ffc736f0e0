"""flightrec_logv, flightrec_logf and flightrec_log_text."""

import random
import re

import pytest

from flightrec.base.values import CutText
from support.debuggers import spell

LOG = """
    #include <wchar.h>
    #pragma GCC diagnostic ignored "-Wformat"
    #pragma GCC diagnostic ignored "-Wformat-security"
    #pragma GCC diagnostic ignored "-Wformat-extra-args"
    RECORDER(LOG, 16384, "");
    #define AT(level, file, line, ...) \\
        flightrec_logf(RECORDER_INFO(LOG), (enum flightrec_level)(level), file, line, __VA_ARGS__)
    #define LOG(...) AT(FLIGHTREC_LEVEL_INFO, __FILE__, __LINE__, __VA_ARGS__)
    #define TEXT(...) \\
        flightrec_log_text(RECORDER_INFO(LOG), FLIGHTREC_LEVEL_ERROR, "t.c", 9, __VA_ARGS__)
    // As an existing log function does, it passes the same va_list on.
    __attribute__((unused)) static void both(const char *format, ...) {
        va_list arguments;
        va_start(arguments, format);
        errno = ENOENT;
        flightrec_logv(RECORDER_INFO(LOG), FLIGHTREC_LEVEL_DEBUG, NULL, 0, format, arguments);
        assert(errno == ENOENT);
        vprintf(format, arguments);
        puts("");
        va_end(arguments);
    }
"""

INTEGERS = {
    "": "int",
    "hh": "char",
    "h": "short",
    "l": "long",
    "ll": "long long",
    "z": "size_t",
    "j": "intmax_t",
    "t": "ptrdiff_t",
}


def messages(recording):
    return [record.message for record in recording.records("LOG")]


def random_value(rng):
    """The end of a conversion, and an argument for it."""
    length = rng.choice(list(INTEGERS))
    real = rng.randrange(-(10**6), 10**6) / 64
    return rng.choice(
        [
            (length + rng.choice("diuxo"), f"({INTEGERS[length]}){rng.getrandbits(64)}ULL"),
            (rng.choice(["f", "lf", "e", "G"]), f"{real!r}"),
            ("s", f'"{"word" * rng.randrange(4)}"'),
            ("s", '"<%d>"'),
            rng.choice([("Lf", f"{real!r}L"), ("ls", 'L"wide"'), ("c", "'x'"), ("p", "(void *)8")]),
        ]
    )


def random_call(rng):
    values = [random_value(rng) for _ in range(rng.choice([0, 1, 2, 3, 5, 8, 12, 13, 30]))]
    if rng.random() < 0.25:
        places = [*range(len(values)), *rng.sample(range(len(values)), len(values) // 3)]
        rng.shuffle(places)
        pieces = [f"%{place + 1}${values[place][0]}" for place in places]
        arguments = [argument for _, argument in values]
    else:
        pieces, arguments = [], []
        for end, argument in values:
            field = rng.choice(["", "", "", "-9", "+", "*", ".*", "7.2"])
            pieces.append(f"%{field}{end}")
            arguments += [str(rng.randrange(-9, 9))] * ("*" in field) + [argument]
    text = "".join(piece + rng.choice([" ", "%% ", ", ", " ", " %m "]) for piece in pieces)
    return ", ".join([f'"{rng.choice(["", ">", "<", "=", "a.c:7:"])}{text}."', *arguments])


def test_any_call_reads_as_printf_prints_it(recorded):
    rng = random.Random(1)
    calls = "\n".join(f"both({random_call(rng)});" for _ in range(300))
    many = f'both("{"%d " * 400}", {", ".join(map(str, range(400)))});'
    recording = recorded(
        LOG + f"int main(void) {{ for (int i = 0; i < 2; i++) {{ {calls} {many} }}"
        'recorder_dump_for("LOG"); READY(); }',
        flags=["-O0"],
    )
    printed = recording.output.splitlines()[:-1]
    assert len(printed) == 602
    assert messages(recording) == printed
    assert [line.partition(": debug: ")[2] for line in recording.errors.splitlines()] == printed


def test_a_call_keeps_its_arguments_level_and_place(recorded):
    recording = recorded(
        LOG
        + """int main(void) {
            for (int level = 0; level < 8; level++)
                AT(level, "net.c", 7, "%s sent %zu\\n", "peer", (size_t)512);
            flightrec_logf(NULL, FLIGHTREC_LEVEL_INFO, NULL, 0, "no recorder");
            RECORDER_TRACE(LOG) = -1;
            LOG("switched off");
            TEXT("switched off", 3);
            RECORDER_TRACE(LOG) = 0;
            AT(1, NULL, -1, NULL);
            READY();
        }"""
    )
    *calls, empty = recording.records("LOG")
    assert [record.site.level for record in calls] == [0, 1, 2, 3, 4, 5, 6, 0]
    assert {(r.site.file, r.site.line, r.site.format, r.args) for r in calls} == {
        ("net.c", 7, "%s sent %zu", ("peer", 512))
    }
    assert (empty.message, empty.site.file, empty.site.line) == ("", None, None)


def test_buffers_may_hold_other_texts_at_the_next_call(recorded):
    formats = ["%d", "%s", "%d", "%d more", "%d\\n", "%d\\n\\n", "%", "%d"]
    calls = "".join(
        f'strcpy(format, "{text}"); AT(3, file, 1, format, {"file" if text == "%s" else 5});'
        for text in formats
    )
    recording = recorded(
        LOG
        + f"""int main(void) {{
            char format[16], file[16] = "a.lua";
            {calls}
            strcpy(file, "b.lua"); AT(3, file, 1, format, 6);
            strcpy(format, "%s"); AT(5, "t.c", 9, format, "argument");
            TEXT("text", 4);
            AT(5, "t.c", 9, "%s", "argument");
            READY();
        }}"""
    )
    expected = ["5", "a.lua", "5", "5 more", "5", "5\n", "%", "5", "6"]
    assert messages(recording) == [*expected, "argument", "text", "argument"]
    assert [record.site.file for record in recording.records("LOG")][7:9] == ["a.lua", "b.lua"]


def test_text_is_literal_in_the_dump_and_in_a_trace(recorded):
    texts = [">5 END", "<5 get", "=====", "a.c:12: b", ">", "after"]
    calls = "".join(f'LOG("{text}"); TEXT("{text}", {len(text)});' for text in texts)
    recording = recorded(
        LOG + f"int main(void) {{ {calls} RECORDER_TRACE(LOG) = 0; {calls}"
        'recorder_dump_for("LOG"); READY(); }',
        env={"RECORDER_TRACES": "LOG"},
    )
    said = 2 * [text for text in texts for _ in range(2)]
    assert [(r.message, r.depth) for r in recording.records("LOG")] == [(t, 0) for t in said]
    assert [line.partition("] ")[2] for line in recording.errors.splitlines()] == [
        f"LOG: {level}: {text}" for level, text in zip(["info", "error"] * 12, said)
    ]


def test_what_printf_does_not_know_is_kept_and_not_followed(recorded):
    recording = recorded(
        LOG
        + """
        static size_t custom(intptr_t t, const char *f, char *b, size_t n, uintptr_t d) {
            (void)t, (void)f, (void)d;
            return (size_t)snprintf(b, n, "custom");
        }
        int main(void) {
            char passing[] = "gone";
            int count = 7;
            LOG("%d %y %s", 1, 2);
            LOG("%d %D %s", 1, 2);
            LOG("%1$d %3$s", 1, 2.0, "lost");
            LOG("%1$d %1$s", 1);
            LOG("%+s%n %s", passing, &count, NULL);
            assert(count == 7);
            strcpy(passing, "new");
            recorder_configure_type('f', custom);
            LOG("%.1f %s", 2.5, "mine");
            READY();
        }"""
    )
    assert messages(recording) == [
        "1 %y %s",
        "1 %D %s",
        "1 %3$s",
        "%1$d %1$s",
        "gone <NULL>",
        "2.5 mine",
    ]


@pytest.mark.parametrize("scheme", ["adaptive", "shared"])
def test_long_texts_are_kept_whole_up_to_the_limit(recorded, scheme):
    recording = recorded(
        LOG
        + f"""static char long_text[70001];
        int main(void) {{
            memset(long_text, 'x', 70000);
            for (int i = 0; i < 3; i++)
                LOG("%s", long_text + 70000 - (i ? 129 : 1));
            TEXT("a\\0b\\nnot this", 4);
            TEXT(long_text, FLIGHTREC_LONGEST_TEXT);
            LOG(long_text + 10000);
            LOG("%s", long_text + 10000);
            LOG("{"%d" * 13} %s", {"0, " * 13} long_text);
            TEXT(long_text, 70000);
            READY();
        }}""",
        env={"FLIGHTREC_SCHEME": scheme},
    )
    *whole, formatted, cut = recording.records("LOG")
    lengths = [65536, 60000, 60000]
    assert [r.message for r in whole] == [
        "x",
        *["x" * 129] * 2,
        "a\0b",
        *("x" * n for n in lengths),
    ]
    assert formatted.message == f"{'0' * 13} ".ljust(2044, "x") + "..."
    assert isinstance(cut.args[0], CutText)
    assert cut.message == "x" * 65536 + "..."


def test_formats_and_files_made_at_run_time_take_bounded_memory(recorded):
    recording = recorded(
        LOG
        + """int main(void) {
            char text[400];
            LOG("first");
            long before = mapped_kb();
            for (int i = 0; i <= 40000; i++) {
                if (i % 40000 == 0) AT(3, "early.c", 1, "early %d", i);
                sprintf(text, "%300d %%d", i);
                AT(3, "one.c", 1, text, i);
            }
            for (int i = 0; i < 12000; i++) {
                sprintf(text, "%300d.lua", i);
                AT(4, text, 1, "%d", i);
            }
            AT(3, "one.c", 1, "late %d", 1);
            printf("%ld\\n", mapped_kb() - before);
            READY();
        }"""
    )
    assert int(recording.output.split()[0]) < 4096
    early, made, *moving, late = list(recording.records("LOG"))[-12003:]
    assert early.args == (40000,)
    assert (made.args, made.site.file) == ((f"{40000:300} 40000",), "one.c")
    assert [record.message for record in moving] == list(map(str, range(12000)))
    assert moving[0].site.file.endswith(" 0.lua")
    assert (moving[-1].site.file, moving[-1].site.level) == (None, 4)
    assert (late.args, late.site.file) == (("late 1",), "one.c")


def test_threads_and_their_signal_handlers_share_formats_without_malloc(recorded):
    recording = recorded(
        LOG
        + """
        #include <sys/time.h>
        static __thread volatile int logging;
        static int handled;
        void *__libc_malloc(size_t);
        void *malloc(size_t size) { if (logging) abort(); return __libc_malloc(size); }
        static char shapes[3][8] = {"%d=%d", "%s=%s", "%Lg=%Lg"};
        static void speak(int i) {
            char format[8];
            strcpy(format, shapes[i % 3]);
            logging++;
            i % 3 == 0 ? LOG(format, i, i) : i % 3 == 1 ? LOG(format, "s", "s") :
                LOG(format, 1.5L, 1.5L);
            logging--;
        }
        static void on_alarm(int number) {
            speak(number + __atomic_add_fetch(&handled, 1, __ATOMIC_RELAXED));
        }
        static void *work(void *t) {
            for (int i = 0; i < 20000 || __atomic_load_n(&handled, __ATOMIC_RELAXED) < 20; i++)
                speak(i);
            return t;
        }
        int main(void) {
            signal(SIGPROF, on_alarm);
            setitimer(ITIMER_PROF, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
            IN_THREADS(3, work);
            signal(SIGPROF, SIG_IGN);
            READY();
        }""",
    )
    halves = [message.split("=") for message in messages(recording)]
    assert len(halves) > 16000
    assert all(left == right for left, right in halves)


def test_a_debugger_stops_in_the_caller(lab, build, debugger):
    program = build(
        LOG
        + """int main(void) {
            for (int i = 0; i < 2; i++)
                LOG("%d", i);
            LOG("%Lg", 1.5L);
            TEXT("text", 4);
            return 0;
        }""",
        flags=["-O0"],
    )
    frame = "frame" if debugger == "gdb" else "frame info"
    stop_at_each = f"{spell(debugger, 'break')} LOG"
    results = lab.debug(
        debugger, "b main", "run", stop_at_each, *["continue", frame] * 4, program=program
    )
    lines = [int(re.search(r"[ `]main\b.*\.c:(\d+)", each.stdout)[1]) for each in results[4::2]]
    assert [line - lines[0] for line in lines] == [0, 0, 1, 2]


def test_a_last_string_brings_no_newline_and_strings_share_their_room(recorded):
    recording = recorded(
        LOG
        + r"""RECORDER(SMALL, 8, "");
        int main(void) {
            static char long_one[1501];
            memset(long_one, 'x', sizeof long_one - 1);
            for (int i = 0; i < 2; i++)
                LOG("%s", "a\n"), LOG("%.*s", 2, "b\nc"), LOG("%s!", "c\n");
            flightrec_logf(RECORDER_INFO(SMALL), FLIGHTREC_LEVEL_INFO, "", 0, "%s|%s|%s", long_one,
                           long_one, long_one);
            READY();
        }"""
    )
    assert messages(recording) == ["a", "b", "c\n!"] * 2
    (record,) = recording.records("SMALL")
    assert record.args[0] == "x" * 1500
    assert all(isinstance(each, CutText) and each for each in record.args[1:])


def test_a_letter_that_is_registered_later_leaves_log_calls_alone(recorded):
    recording = recorded(
        LOG
        + """static size_t show(intptr_t trace, const char *format, char *out, size_t room,
                              uintptr_t word) {
            (void)trace, (void)format, (void)room;
            return *out = *(char *)word, 1;
        }
        int main(void) {
            for (int i = 0; i < 2; i++) LOG("%E", 1.5), recorder_configure_type('E', show);
            recorder_dump_for("LOG");
            READY();
        }"""
    )
    assert messages(recording) == ["1.500000E+00"] * 2
    assert recording.errors.count("1.500000E+00") == 2


def test_the_tweak_that_keeps_strings_out_holds_for_log_calls(recorded):
    source = LOG + 'int main(void) { LOG("%s", "secret"); TEXT("secret", 6); READY(); }'
    shown = messages(recorded(source, env={"RECORDER_TWEAKS": "recorder_string_size=0"}))
    assert len(shown) == 2 and not any("secret" in each for each in shown)
