"""Both renderers against libc's snprintf, and against each other where printf has no answer."""

import locale
import math
import mmap
import os
import random
import struct

import cffi
import pytest

from flightrec.base.errors import UsageError
from flightrec.base.escaping import escape
from flightrec.base.printf import MAX_FIELD, custom, parse_format
from flightrec.base.printf.numbers import bits_of, wrap
from flightrec.base.printf.spec import from_bytes, to_bytes
from flightrec.base.values import Blob, CutText, Kind, Lost, Pointer, Text
from support.library import NATIVE

ffi = cffi.FFI()
ffi.cdef("""
    int snprintf(char *, size_t, const char *, ...);
    void *dlmopen(long, const char *, int);
    char *setlocale(int, const char *);
    int *__errno_location(void);
    int mprotect(void *, size_t, int);
    struct frec_bytes { const void *bytes; size_t size; bool cut; };
    void twin_set_custom_letters(const char *);
    size_t twin_render(char *, size_t, const char *, unsigned, uint64_t, const uint64_t *,
                       unsigned, const struct frec_bytes *, int);
    size_t twin_escape(char *, size_t, const char *, size_t);
    void twin_plan(int32_t *, const char *, unsigned, uint64_t);
""")
# A libc of our own: NumPy's libquadmath registers conversions with the shared one, which from then
# on takes a path that pads and sizes some arguments wrongly.
NEW_NAMESPACE = -1
libc = ffi.dlopen(ffi.dlopen(None).dlmopen(NEW_NAMESPACE, b"libc.so.6", os.RTLD_NOW))
libc.setlocale(locale.LC_CTYPE, b"C.UTF-8")
OUT = ffi.new("char[]", 16 * MAX_FIELD)
KINDS = {float: Kind.DOUBLE, Blob: Kind.BLOB, int: Kind.INT64}


def packed(kinds):
    return sum(kind << 4 * index for index, kind in enumerate(kinds))


def kind_of(value):
    unsigned = type(value) is int and value >= 1 << 63
    if type(value) is int and value == wrap(value, 32, signed=True):
        return Kind.INT32
    return Kind.UINT64 if unsigned else KINDS.get(type(value), Kind.POINTER)


class Twin:
    """The C renderer, given the same values as the Python one."""

    def __init__(self, path):
        self.c = ffi.dlopen(str(path))

    def render(self, format, args, error=0, letters="", kinds=None):
        parsed = parse_format(format, 8, letters)
        words, copies, buffers, copied = [], ffi.new("struct frec_bytes[12]"), [], 0
        for index, value in enumerate(args):
            number = isinstance(value, (int, float))
            words.append(wrap(bits_of(value), 64, signed=False) if number else 0)
            copied |= (not number) << index
            if isinstance(value, (Text, Blob)):
                data = value.data if isinstance(value, Blob) else to_bytes(value)
                if isinstance(value, Text) and any(
                    c.wide for c in parsed.string_conversions(index)
                ):
                    data = value.encode("utf-32")[4:]
                buffers.append(ffi.new("char[]", data))
                cut = value.cut if isinstance(value, Blob) else isinstance(value, CutText)
                copies[index] = buffers[-1], len(data), cut
        self.c.twin_set_custom_letters(letters.encode())
        kinds = packed(kinds or map(kind_of, args))
        size = self.c.twin_render(
            OUT, len(OUT), to_bytes(format), len(args), kinds, words or [0], copied, copies, error
        )
        return from_bytes(ffi.unpack(OUT, size))

    def plan(self, format, kinds, letters=""):
        out = ffi.new("int32_t[15]")
        self.c.twin_set_custom_letters(letters.encode())
        self.c.twin_plan(out, to_bytes(format), len(kinds), packed(kinds))
        copies = {i: out[3 + i] for i in range(12) if out[0] >> i & 1}
        return copies, out[1], bool(out[2])


@pytest.fixture(scope="module")
def twin(module_lab):
    sources = [*NATIVE.glob("*/printf_*.c"), *NATIVE.glob("*/braces_*.c")]
    sources += [NATIVE / "store/site_plan.c", NATIVE / "store/withheld.c"]
    sources += [NATIVE / "base" / name for name in ("text.c", "escape.c", "memory.c")]
    previous = locale.setlocale(locale.LC_CTYPE)
    locale.setlocale(locale.LC_CTYPE, "C.UTF-8")
    yield Twin(
        module_lab.compile("printf_twin.c", *sources, plugin=True, link=None, sanitize="undefined")
    )
    locale.setlocale(locale.LC_CTYPE, previous)


def rendered(twin, format, args, error=0, letters=""):
    """What all three ways of rendering agree on."""
    long = (Kind.INT64, Kind.UINT64, Kind.POINTER)
    mask = sum(1 << index for index, value in enumerate(args) if kind_of(value) in long)
    parsed = parse_format(format, 8, letters, mask)
    text = parsed.render(args, error)
    assert twin.render(format, args, error, letters) == text, (format, args)
    template, fields = parsed.template([[value] for value in args], escape, errors=[error])
    assert template % tuple(field[0] for field in fields) == escape(text), (format, args)
    return text


def snprintf(format, c_args, error=0):
    libc.__errno_location()[0] = error
    size = libc.snprintf(OUT, len(OUT), to_bytes(format), *c_args)
    return from_bytes(ffi.unpack(OUT, size))


# ---------------------------------------------------------------- random values


def random_integer(rng):
    magnitude = rng.choice(
        [0, rng.getrandbits(rng.randint(1, 64)), 1 << rng.choice([7, 15, 31, 63])]
    )
    return wrap(rng.choice([1, -1]) * magnitude - rng.randint(0, 1), 64, signed=True)


def random_real(rng):
    return rng.choice([1, -1]) * rng.choice(
        [
            struct.unpack("d", rng.randbytes(8))[0],
            rng.randrange(1 << 12) / (1 << rng.randrange(12)),  # exact ties
            round(rng.uniform(0, 1000), rng.randrange(5)),
            10.0 ** rng.randint(-8, 23) * rng.choice([1, 1 - 2**-53, 0.95, 0.9999995]),
            math.ldexp(rng.random(), rng.randint(-1080, -1015)),
            rng.choice([0.0, math.inf, math.nan, 5e-324, 1.7976931348623157e308]),
        ]
    )


def random_text(rng, alphabet="abc %\n\\é€😀"):
    return "".join(rng.choices(alphabet, k=rng.randrange(9)))


def random_argument(rng, letter):
    """A length, the letter's value for us, and the same for snprintf."""
    if letter in "diuoxXbB":
        value = random_integer(rng)
        length = rng.choice(["", "", "hh", "h", "l", "ll", "q", "L", "j", "z", "Z", "t"])
        value = value if length else wrap(value, 32, signed=True)  # as the format demands
        return length, value, ffi.cast("long long", value)
    if letter in "fFeEgGaA":
        value = random_real(rng)
        length = rng.choice(["", "l"] if letter in "aA" else ["", "l", "L"])
        return length, value, ffi.cast("long double" if length == "L" else "double", value)
    if letter == "p":
        value = Pointer(wrap(random_integer(rng), 64, signed=False))
        return "", value, ffi.cast("void *", value)
    wide = letter in "CS" or rng.random() < 0.3
    length = "l" if wide and letter in "cs" else ""
    if letter in "cC":
        value = ord(rng.choice("a\né€😀")) if wide else rng.randint(-300, 300)
        return length, value, ffi.cast("int", value)
    text = random_text(rng)
    return (
        length,
        Text(text),
        ffi.new("wchar_t[]", text) if wide else ffi.new("char[]", text.encode()),
    )


def random_call(rng, letters, positional):
    """A valid format, with its arguments for us and for snprintf."""
    pieces, pairs = [], []

    def take(value, c_value):
        pairs.append((value, c_value))
        return f"{len(pairs)}$" if positional else ""

    def amount(largest):
        if rng.random() < 0.75:
            return str(rng.randint(1, rng.choice([6, 20, largest])))
        number = rng.randint(-20, 20)
        return "*" + take(number, ffi.cast("int", number))

    for letter in rng.choices(letters, k=rng.randint(1, 3)):
        flags = "".join(rng.sample("-+ #0'", rng.choice([0, 0, 1, 2, 4])))
        if letter in "gG":
            flags = flags.replace("#", "")  # glibc drops zeros from %#g when it rounds up
        width = amount(40) if rng.random() < 0.5 else ""
        precision = "." + rng.choice(["", "0", "?", "?", "?"]) if rng.random() < 0.5 else ""
        precision = "." + amount(1100) if precision == ".?" else precision
        length, value, c_value = random_argument(rng, letter)
        if positional:  # there glibc forgets what q and L mean, and that a negative width beats 0
            length = "ll" if letter in "dx" and length in ("q", "L") else length
            flags = flags.replace("0", "") if "*" in width else flags
        pieces.append(f"%{take(value, c_value)}{flags}{width}{precision}{length}{letter}")
        pieces.append(random_text(rng, ["a", "%%", " ", "é", "1"]))
    if positional:
        rng.shuffle(pieces)
    return "".join(pieces), [pair[0] for pair in pairs], [pair[1] for pair in pairs]


# ---------------------------------------------------------------- against libc


@pytest.mark.parametrize("letters", ["diuoxXbBp", "fFeEgG", "aA", "cCsS"])
def test_valid_formats_give_what_snprintf_gives(twin, letters):
    rng = random.Random(letters)
    for _ in range(3000):
        format, args, c_args = random_call(rng, letters, positional=False)
        assert rendered(twin, format, args) == snprintf(format, c_args), (format, args)


def test_positional_formats_give_what_snprintf_gives(twin):
    rng = random.Random(1)
    for _ in range(2000):
        format, args, c_args = random_call(rng, "dxfgspc", positional=True)
        assert rendered(twin, format, args) == snprintf(format, c_args), (format, args)


@pytest.mark.parametrize("format", ["%m", "[%-40m] [%.7m]", "%#m", "[%#12m]"])
def test_error_numbers(twin, format):
    for error in [*range(140), 4095, 65535]:
        assert rendered(twin, format, [], error) == snprintf(format, [], error)


def test_alternate_g_keeps_its_zeros(twin):
    rng = random.Random(2)
    for _ in range(1000):
        value, format = random_real(rng), f"%#.{rng.randrange(20)}g"
        if math.isfinite(value):
            assert rendered(twin, format, [value]) == format % value


# ---------------------------------------------------------------- beyond printf


@pytest.mark.parametrize(
    ("format", "args", "expected"),
    [
        ("100%% then %d and %d", [1, 2], "100% then 1 and 2"),
        ("%d %s [%10x] %*d", [1], "1 <missing> [ <missing>] <missing>"),
        ("%d", [1, 2, 3], "1"),
        ("%y %y %y %d", [-5, 2.5, Pointer(16), 7], "-5 2.5 0x10 7"),
        ("%t and %lt, %d", [Pointer(16), Pointer(32), 7], "0x10 and 0x20, 7"),
        ("5%, then %d or 100%", [7], "5%, then 7 or 100%"),
        ("a%nb%nd %d", [Pointer(8), Pointer(0), 3], "abd 3"),
        ("%s [%8.2s] %s", [Pointer(0), Pointer(0), 0], "<NULL> [  <NULL>] 0"),
        ("[%.3s] [%+s]", [Pointer(0xABC), Pointer(8)], "[0xabc] [0x8]"),
        ("%s %.3s %.4s", [CutText("abc")] * 3, "abc... abc abc..."),
        ("%s %d", [Lost("overwritten"), 1], "<overwritten> 1"),
        ("%f %.1e", [-3, (1 << 64) - 1], "-3.000000 1.8e+19"),
        ("%x %s", [3.1415, 3.1415], "c083126f 3.1415"),
        ("%b %D %U %O", [5, -1 << 40, 1 << 40, 8], "101 -1099511627776 1099511627776 10"),
        ("%w8d %w64x %wf16d %vd", [300, -1, 1 << 40, 4], "44 ffffffffffffffff 1099511627776 4"),
        ("%s %s", [Blob("P", b"\1\xff"), Blob("P", b"\2", cut=True)], "01ff 02..."),
        ("%c%c %lc", [0xC3, 0xA9, 0xD800], "é \ufffd"),
        ("%2$d %1$d %2$x %3$d", [1, 255], "255 1 ff <missing>"),
    ],
)
def test_odd_calls_are_shown_sensibly(twin, format, args, expected):
    assert rendered(twin, format, args) == expected


def test_a_custom_letter_ends_its_conversion(twin):
    args = [Pointer(16), 6, Pointer(32), Pointer(0), 4]
    assert rendered(twin, "%td [%-*lE] %+v %d", args, letters="tEv") == "0x10d [0x20  ] (nil) 4"


def test_widths_are_bounded(twin):
    for format, args in [("%99999999999999d", [1]), ("%*d", [-1 << 31, 1]), ("%.*d", [1 << 30, 1])]:
        assert len(rendered(twin, format, args)) == MAX_FIELD
    assert len(rendered(twin, "%.5000f", [0.5])) == MAX_FIELD + 2
    assert len(rendered(twin, "%5000s", [Text("x")])) == MAX_FIELD


def test_a_strings_precision_is_not_bounded_as_a_width_is(twin):
    assert rendered(twin, "%.*s", [5000, Text(6000 * "x")]) == 5000 * "x"


def random_nonsense(rng):
    words = [*"%%%%%%%%-+ #0'I*.$123hlLqjztvw8dsSxcfgapmnyEO,é\n", "%s", "%1$", "%2$s", "%.*s"]
    return "".join(rng.choices(words, k=rng.randrange(14))), rng.choice(["", "", "t", "vEO", "l#"])


def test_the_renderers_agree_on_any_format_and_arguments(twin):
    rng = random.Random(3)
    for _ in range(10000):
        format, letters = random_nonsense(rng)
        parsed = parse_format(format, 8, letters)
        args = []
        for index in range(rng.randrange(6)):
            choices = [rng.randint(-40, 300), Pointer(rng.randrange(99)), rng.randrange(99) / 4]
            choices += [Lost("overwritten"), Blob("T", rng.randbytes(2))]
            if parsed.string_conversions(index):
                choices += [Text(random_text(rng)), CutText(random_text(rng))] * 3
            args.append(rng.choice(choices))
        rendered(twin, format, args, 2, letters)


def test_a_word_is_read_as_its_conversion_asks(twin):
    words = [bits_of(1.5), (1 << 64) - 2, (1 << 64) - 2, 16, 32]
    format = "%f %ld %lu %s %y"
    parsed = parse_format(format)
    values = [parsed.value_of_word(index, word) for index, word in enumerate(words)]
    assert list(map(repr, values)) == ["1.5", "-2", "18446744073709551614", "0x10", "0x20"]
    assert twin.render(format, words, kinds=[Kind.WORD] * 5) == parsed.render(values)


def test_a_four_byte_target():
    parsed = parse_format("%lu %zx %lld %p %f %d", 4)
    words = [parsed.value_of_word(4, 0x3FC00000), parsed.value_of_word(5, 0xFFFFFFFF)]
    expected = "4294967295 fffffffe 1099511627776 0xffffffff 1.500000 -1"
    assert parsed.render([-1, -2, 1 << 40, -1, *words]) == expected


def test_one_odd_value_in_a_column():
    parsed = parse_format("%d %#x %.1f %4s %p")
    ordinary = (1, 2, 0.5, Text("a"), Pointer(1))
    odd = (1 << 31, 0, -math.nan, Text("é\n"), Pointer(0))
    for index in range(5):
        rows = [ordinary, (*ordinary[:index], odd[index], *ordinary[index + 1 :])]
        kinds = [Kind.UINT32, Kind.UINT32, Kind.DOUBLE, Kind.POINTER, Kind.POINTER]
        template, fields = parsed.template(list(zip(*rows)), escape, kinds=kinds)
        assert [template % row for row in zip(*fields)] == [escape(parsed.render(r)) for r in rows]


def test_a_lasting_string_is_read_up_to_the_edge_of_its_memory(twin):
    with mmap.mmap(-1, 3 * mmap.PAGESIZE) as pages:
        edge = 2 * mmap.PAGESIZE
        pages[:edge] = b"x" * edge
        with ffi.from_buffer(pages) as view:
            start = int(ffi.cast("uintptr_t", view))
        assert libc.mprotect(ffi.cast("void *", start + edge), mmap.PAGESIZE, 0) == 0
        last = Pointer(start + edge - 3)
        assert twin.render("%+.3s %+s %+ls", [last] * 3) == f"xxx {last:#x} {last:#x}"
        pages[edge - 1] = 0
        assert twin.render("%+s", [Pointer(start)]) == "x" * (edge - 1)


# ---------------------------------------------------------------- what is copied


@pytest.mark.parametrize(
    ("format", "kinds", "copies"),
    [
        ("%s %+s %p %s", "PPPW", {0: -1, 3: -1}),
        ("%s %s", "ID", {}),
        ("%% %.5s %*.*s", "PIIP", {0: 5, 3: -2 - 2}),
        ("%ts %zs %d", "PPB", {2: -1}),
        ("%1$s at %1$p", "P", {}),
        ("%1$.2s %1$+.7s", "P", {0: 7}),
        ("%1$.*2$s %1$s", "PI", {0: -1}),
        ("%1$.*2$s %1$.3s", "PI", {}),
        ("%1$.*2$s", "P", {}),
        ("%s %s", "P", {0: -1}),
    ],
)
def test_which_arguments_are_copied(twin, format, kinds, copies):
    named = {"P": Kind.POINTER, "W": Kind.WORD, "I": Kind.INT32, "D": Kind.DOUBLE, "B": Kind.BLOB}
    assert twin.plan(format, [named[letter] for letter in kinds]) == (copies, 0, False)


def test_the_plan_knows_wide_strings_errno_and_custom_letters(twin):
    pointers = [Kind.POINTER] * 3
    assert twin.plan("%m %ls %s %S", pointers) == ({0: -1, 1: -1, 2: -1}, 0b101, True)
    assert twin.plan("%ls %s %S", pointers, "lS") == ({1: -1}, 0, False)


# ---------------------------------------------------------------- escapes and formatters


def test_escapes():
    raw = b"a\n\t\x1b[2J\0\xff\\ " + "é\u0085\u202e".encode()
    assert escape(from_bytes(raw)) == r"a\n\t\x1b[2J\x00\xff\ é\u0085\u202e"


def test_both_escapes_agree(twin):
    rng = random.Random(4)
    parts = [bytes([byte]) for byte in range(256)] + [b"plain text"] * 60
    codes = [0x80, 0x9F, 0xA0, *range(0x2027, 0x2030), *range(0x2065, 0x206B), 0xD800, 0x10FFFF]
    parts += [chr(code).encode("utf-8", "surrogatepass") for code in codes] * 3
    parts += [b"\xc0\x80", b"\xe0\x9f\xbf", b"\xf0\x8f\xbf\xbf", b"\xf4\x90\x80\x80"] * 3
    for _ in range(5000):
        raw = b"".join(rng.choices(parts, k=rng.randrange(8)))
        escaped = ffi.unpack(OUT, twin.c.twin_escape(OUT, len(OUT), raw, len(raw))).decode()
        assert escaped == escape(from_bytes(raw))
        assert len(escaped.splitlines()) <= 1


def test_a_formatter_that_raises_spoils_one_field():
    previous = custom.register_formatter("t", lambda word: f"tree {64 // word}")
    try:
        text = parse_format("%t, %td, %d").render([Pointer(8), Pointer(0), 3])
    finally:
        custom.register_formatter("t", previous)
    assert text.startswith("tree 8, <(nil): ZeroDivisionError: ")
    assert text.endswith(">d, 3")
    assert parse_format("%td").render([5]) == "5"
    with pytest.raises(UsageError, match="one letter"):
        custom.register_formatter("tree", str)


def test_a_blob_printer_may_decline():
    previous = custom.register_blob_printer(
        lambda blob: "{x = 1}" if blob.type_name == "P" else None
    )
    try:
        assert parse_format("%s %s").render([Blob("P", b"\1"), Blob("Q", b"\2")]) == "{x = 1} 02"
    finally:
        custom.register_blob_printer(previous)
