"""An argument whose type does not fit its conversion, and copies of types that share a name."""

import re

import pytest

COMMON = [
    ('"%s %s", 0, -7', "0 -7"),
    ('"%s %ls", (long)12345, 5u', "12345 5"),
    ('"%d %u %i", 2.5, 1234567.0, -0.25f', "2.5 1234567 -0.25"),
    ('"%c %p %s", 65.5, 1.5, 0.1', "65.5 1.5 0.1"),
    ('"%d %u %x", 5000000000LL, 3ULL << 40, 1ULL << 32', "5000000000 3298534883328 100000000"),
    ('"%d %u %hhd", (size_t)3000000000U, -1, 300', "3000000000 4294967295 44"),
    ('"%s %s", (int *)0x10000, (struct opaque *)0x20000', "0x10000 0x20000"),
    ('"%ls %s", (char *)0x10000, (wchar_t *)0x20000', "0x10000 0x20000"),
    ('"%s %s %s %ls", &name, (void *)name, (uint8_t *)name, L"wide"', "Ada Ada Ada wide"),
    ('"%.1f %s", (__float128)2.5, (__int128)77777', "2.5 77777"),
    ('"%s %d", bits.wide, bits.wide', "-70000 -70000"),
    ('"[%*d]", 1.5, 7', "[7]"),
]
ONLY_CXX = [
    ('"%s %s %s", Side::Buy, Side::Sell, Side::Far', "0 1 -100000"),
    ('"%s %.1f %d", PLAIN, Side::Sell, Big::Most', "70000 1.0 5000000000"),
    ("\"%s %s %lc\", U'\\U0001F680', u'x', L'y'", "128640 120 y"),
    ('"%.1f %s", Metres(), Handle()', "2.5 99999"),
    ('"%.1f %s", std::cref(real), nullptr', "0.5 <NULL>"),
    ('"%s %s %s %s", lib::Near(), lib::Far(), Special(), Word()', "near far special word"),
]
CXX_PROLOGUE = """
    #include <functional>
    enum class Side { Buy, Sell, Far = -100000 };
    enum class Big : unsigned long long { Most = 5000000000 };
    enum { PLAIN = 70000 };
    struct Metres { operator double() const { return 2.5; } };
    struct Handle { operator int() const { return 99999; } };
    double real = 0.5;
    // The ways in which clients make a string of their own types.
    namespace lib {
    enum class Near {};
    enum class Far {};
    uintptr_t _recorder_arg(Near) { return (uintptr_t)"near"; }
    }
    uintptr_t _recorder_arg(const lib::Far &) { return (uintptr_t)"far"; }
    enum class Special {};
    template <> uint64_t _recorder_arg(Special) { return (uintptr_t)"special"; }
    struct Word { operator uintptr_t() const { return (uintptr_t)"word"; } };
"""


def messages(lines):
    return [line.partition("A: ")[2] for line in lines]


def program_of(cases, prologue=""):
    statements = "\n".join(f"record(A, {arguments});" for arguments, _ in cases)
    return f"""
        #include <wchar.h>
        #include "flightrec.h"
        RECORDER(A, 64, "");
        struct opaque;
        static struct {{ long wide : 40; }} bits = {{-70000}};
        char name[] = "Ada";
        {prologue}
        int main(void)
        {{
            (void)bits;
            {statements}
            recorder_dump_for("A");
            return flightrec_save("saved");
        }}"""


@pytest.mark.parametrize(
    ("compiler", "standard"),
    [("gcc", "gnu11"), ("clang", "gnu11"), ("gcc", "gnu++11"), ("clang", "gnu++20")],
)
def test_the_value_is_shown(lab, compiler, standard):
    cxx = "++" in standard
    cases = COMMON + ONLY_CXX * cxx
    program = lab.compile(
        program_of(cases, CXX_PROLOGUE * cxx),
        cxx=cxx,
        compiler=compiler,
        flags=["-O0", "-Werror", f"-std={standard}"],
    )
    expected = [shown for _, shown in cases]
    assert messages(lab.run(program).stderr.splitlines()) == expected
    lab.flightrec("save", "saved", "again")
    for source in ("saved", "again"):
        assert messages(lab.flightrec("dump", source, "A").lines) == expected
    traced = lab.run(program, env={"RECORDER_TRACES": "A"}).stderr.splitlines()
    assert messages(traced[: len(cases)]) == expected


def test_a_small_word_of_unknown_type_is_not_followed(lab):
    source = program_of(
        [('"%s %s", SELL, "text"', ""), ('"%s", SELL', "")], "enum S { BUY, SELL };"
    )
    program = lab.compile(source, cxx=True, flags=["-std=gnu++98"])
    assert messages(lab.run(program).stderr.splitlines()) == ["0x1 text", "0x1"]


NAMESAKES = """
    #include <array>
    #include <cstdlib>
    #include "flightrec.h"
    RECORDER(A, 64, "");
    struct Fill { int a, b; } global = {8, 9};
    struct T { int wrong, too; } decoy;
    namespace in {
    struct Fill { int id, size; };
    void put() { Fill f{1, 100}; record(A, "%s", FLIGHTREC_VALUE(Fill, f)); }
    }
    namespace out {
    struct Fill { float price; int venue; };
    void put() { Fill f[]{{2.5F, 7}}; record(A, "%s", FLIGHTREC_ARRAY(Fill, f, 1)); }
    }
    namespace { struct Hidden { short h; }; }
    template <class A, class B = char *> struct Box { A held; };
    template <class T> void put(const T &t) { record(A, "%s", FLIGHTREC_VALUE(T, t)); }
    void local() { struct Own { long own; } o{4}; record(A, "%s", FLIGHTREC_VALUE(Own, o)); }
    int main()
    {
        in::put();
        out::put();
        record(A, "%s", FLIGHTREC_VALUE(Fill, global));
        put(in::Fill{2, 50});
        put(out::Fill{0.5F, 3});
        put(6UL);
        put(Hidden{3});
        put(Box<unsigned long>{5});
        local();
        unsigned char bytes[8] = {1, 0, 0, 0, 2, 0, 0, 0};
        record(A, "%s", FLIGHTREC_VALUE(in::Fill, bytes));
        abort();
    }"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_copy_has_its_own_type(lab, debugger, compiler):
    program = lab.compile(NAMESAKES, cxx=True, compiler=compiler, flags=["-O0"])
    dumped = lab.verb(debugger, "dump", "A", program=program, core=lab.core(program))
    assert messages(dumped.lines) == [
        "{id = 1, size = 100}",
        "{{price = 2.5, venue = 7}}",
        "{a = 8, b = 9}",
        "{id = 2, size = 50}",
        "{price = 0.5, venue = 3}",
        "6",
        "{h = 3}",
        "{held = 5}",
        "{own = 4}",
        "{id = 1, size = 2}",
    ]


def test_two_c_files_have_a_struct_of_one_name(lab, debugger):
    head = '#include <stdlib.h>\n#include "flightrec.h"\n'
    program = lab.compile(
        head
        + """RECORDER(A, 8, ""); struct state { int count; }; void other(void);
        int main(void) { struct state s = {3};
            record(A, "%s", FLIGHTREC_VALUE(struct state, s));
            other();
            record(A, "%s", FLIGHTREC_VALUE(struct nowhere, s));
            abort(); }""",
        head
        + """RECORDER_DECLARE(A); struct state { float level; };
        void other(void) { struct state s = {1.5F};
            record(A, "%s", FLIGHTREC_VALUE(struct state, s)); }""",
        flags=["-O0"],
    )
    dumped = lab.verb(debugger, "dump", "A", program=program, core=lab.core(program))
    assert messages(dumped.lines) == ["{count = 3}", "{level = 1.5}", "03000000"]
    assert len(re.findall("'struct nowhere' is shown as its bytes", dumped.stderr)) == 1


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="an argument is one 64-bit word")
def test_an_integer_of_128_bits_is_kept_whole(lab):
    program = lab.compile("""#include "recorder.h"
        RECORDER(A, 8, "");
        int main(void) {
            record(A, "%d", (__int128)1 << 64 | 5);
            recorder_dump_for("A");
        }""")
    assert messages(lab.run(program).stderr.splitlines()) == [str(2**64 + 5)]


@pytest.mark.xfail(
    strict=True,
    raises=AssertionError,
    reason="in C++98 an enumeration looks like what a client's _recorder_arg has made a string of",
)
def test_a_large_enumeration_of_cpp98_is_not_taken_for_a_string(lab):
    text = """#include "recorder.h"
        RECORDER(A, 8, "");
        enum Code { LARGE = 70000 };
        int main() {
            record(A, "%s", LARGE);
            recorder_dump_for("A");
        }"""
    result = lab.run(lab.compile(text, cxx=True, flags=["-std=c++98"]), check=False)
    assert result.returncode == 0
    assert messages(result.stderr.splitlines()) in (["70000"], ["0x11170"])
