"""{} formats: {fmt} against the check in flightrec.hpp, the program's own dump and the reader."""

import math
import random
import re
import struct
from typing import NamedTuple

import pytest

import flightrec
from flightrec.base.braces import parse_braces
from flightrec.base.escaping import escape
from flightrec.base.printf.numbers import bits_of
from flightrec.base.printf.spec import from_bytes, to_bytes
from flightrec.base.values import CutText, Lost, Pointer
from flightrec.history.model import Site

LETTERS = {
    **dict.fromkeys("iu", "bBcdoxX"),
    **dict.fromkeys("fd", "aAeEfFgG"),
    **dict.fromkeys("sv", "s?"),
    "b": "bBdosxX",
    "c": "bBcdoxX?",
    "p": "p",
}


class Case(NamedTuple):
    type: str
    format: str
    value: object
    amounts: tuple = (0, 0)
    layout: str = ""

    def line(self):
        is_text = isinstance(self.value, str)
        word = 0 if is_text else bits_of(self.value) % 2**64
        string = self.value if is_text else ""
        texts = (to_bytes(text).hex() or "." for text in (string, self.format))
        return " ".join(map(str, (self.type, word, *self.amounts, *texts)))


class Outcome(NamedTuple):
    """`expected` is None if {fmt} refuses the format, and `shown` if flightrec does."""

    case: Case
    expected: str | None
    shown: str | None


@pytest.fixture(scope="module")
def outcomes(module_lab):
    """Runs cases, and checks that the dump and both of the reader's ways agree on each."""
    program = module_lab.compile("braces_oracle.cpp", flags=["-std=c++17"], libraries=["-lfmt"])

    def run(cases):
        result = module_lab.run(program, input="\n".join(case.line() for case in cases))
        dumped = [line.partition("cases: ")[2] for line in result.stderr.split("\n")[:-1]]
        read = module_lab.flightrec("dump", "saved", "cases").stdout.split("\n")[:-1]
        assert [line.partition("cases: ")[2] for line in read] == dumped
        with flightrec.open(module_lab.directory / "saved") as recording:
            messages = [record.message for record in recording.records("cases")]
        assert list(map(escape, messages)) == dumped
        shown = iter(messages)
        answers = [line.split() for line in result.stdout.splitlines()]
        assert len(answers) == len(cases)
        return [
            Outcome(
                case,
                None if text == "refused" else from_bytes(bytes.fromhex(text[:-1])),
                next(shown) if accepted == "1" else None,
            )
            for case, (accepted, text) in zip(cases, answers)
        ]

    return run


# ---------------------------------------------------------------- random cases


def random_real(rng, type):
    code = "<" + type
    real = rng.choice(
        [
            struct.unpack(code, rng.randbytes(struct.calcsize(code)))[0],
            round(rng.uniform(-1000, 1000), rng.randrange(5)),
            rng.randrange(1, 100) * 10.0 ** rng.randint(-8, 20),
            rng.choice([0.0, -0.0, 0.5, 9.5, math.inf, -math.inf, math.nan]),
        ]
    )
    return struct.unpack(code, struct.pack(code, real))[0]


def random_value(rng, type):
    if type in "fd":
        return random_real(rng, type)
    if type in "sv":
        return "".join(rng.choices("ab %{\"'\\\té€中😀" + "\0" * (type == "v"), k=rng.randrange(7)))
    if type == "c":
        return rng.randrange(128)
    number = rng.getrandbits(rng.choice([1, 7, 32, 64]))
    return (
        number % 2 if type == "b" else number * rng.choice([1, -1]) // 2 if type == "i" else number
    )


def random_case(rng):
    def sometimes(chance, *choices):
        return rng.choice(choices) if rng.random() < chance else ""

    type = rng.choice("iiubcffddddpsv")
    position, first, second = rng.choice([("", "{}", "{}"), ("0", "{2}", "{1}")])
    flag_chance = 0.3 if type in "iufd" else 0.05
    align = sometimes(0.4, "<", "^", ">")
    layout = "".join(
        [
            sometimes(0.5 * bool(align), "*", "0", "<", ":", "%", "é", "中") + align,
            sometimes(flag_chance, "+", "-", " "),
            sometimes(flag_chance, "#"),
            sometimes(flag_chance, "0"),
            sometimes(0.6, "1", "7", "12", "30", first),
            sometimes(0.5 if type in "fdsv" else 0.02, ".0", ".1", ".3", ".20", "." + second),
            sometimes(0.6, *LETTERS[type]) or sometimes(0.05, *"dfps"),
        ]
    )
    before, after = (sometimes(0.5, "{{", "}}", "%d", ">", "é ", "<{{}}") for _ in range(2))
    field = f"{{{position}:{layout}}}" if layout else f"{{{position}}}"
    amounts = rng.randrange(20), rng.randrange(20)
    return Case(type, before + field + after, random_value(rng, type), amounts, layout)


#: Where {fmt} 9 contradicts the C++ standard, which wins: types, and a pattern for the layout.
DEPARTURES = [
    ("iubcfdpsv", r"[<^>][-+ ]?#?0"),  # it lets 0 replace the fill, so that 56 becomes 5600000
    ("ub", r"[-+ ]"),  # it refuses a sign for an unsigned number
    ("b", r"(^|[<^>])[#0][^bBdoxX]*$"),  # it takes # and 0 for the words true and false
    ("iu", r"([-+ #]|(^|[<^>])0).*c"),  # and for a character
    ("p", r"(^|[<^>])0"),  # it refuses 0 for a pointer
    ("s", r"p"),  # it shows a string's address
    ("csv", r"[1-9}.].*\?"),  # it counts escaped text wrongly
    ("fd", r"#[^aAeEfF]*$"),  # it adds a digit beyond the precision
    ("fd", r"(^|[-+ #])0.*[aA]"),  # it puts the zeros before 0x
]


def departs_from_fmt(case):
    layout = case.layout
    if any(case.type in types and re.search(pattern, layout) for types, pattern in DEPARTURES):
        return True
    if case.type in "fd" and not math.isfinite(case.value):
        return not re.match("[^0]?[<^>]|$", layout)  # it aligns these left, and never fills with 0
    return case.type == "i" and "c" in layout and case.value < 0  # it drops the sign


def test_random_formats(outcomes):
    rng = random.Random(17)
    results = outcomes([random_case(rng) for _ in range(4000)])
    compared = [each for each in results if not departs_from_fmt(each.case)]
    assert [each for each in compared if each.shown != each.expected] == []
    assert sum(each.shown is not None for each in compared) > 2500
    assert sum(each.shown is None for each in compared) > 50


def test_the_shortest_digits_around_powers_of_two(outcomes):
    cases = [
        Case(type, "{}", struct.unpack("<" + type, struct.pack(code, (biased << shift) + step))[0])
        for type, code, shift, exponents in (("f", "<I", 23, 255), ("d", "<Q", 52, 2047))
        for biased in [*range(0, exponents, 1 if type == "f" else 3), exponents - 1]
        for step in (-1, 0, 1)
        if (biased << shift) + step >= 0
    ]
    assert [each for each in outcomes(cases) if each.shown != each.expected] == []


# ---------------------------------------------------------------- where {fmt} is no guide

BY_THE_STANDARD = [
    (Case("i", "{:<07}|", 56), "56     |"),
    (Case("u", "{:+} {0: }", 5), None),
    (Case("u", "{0:+}{0: }", 5), "+5 5"),
    (Case("b", "{:07}", 1), None),
    (Case("i", "{:+c}", 65), None),
    (Case("p", "{0:08} {0:P}", 0xAB), "0x0000ab 0XAB"),
    (Case("s", "{:p}", "text"), None),
    (Case("s", "{0:8?}|{0:.3?}", "é\n"), '"é\\n"   |"é\\'),
    (Case("v", "{0:?} {0:3}|", "\udcff\x85"), '"\\xff\\x85" \udcff\x85 |'),
    (Case("d", "{0:#.3} {0:#g} {0:#}", 359.0), "359. 359.000 359.0"),
    (Case("d", "{:#}", 1e20), "1.e+20"),
    (Case("d", "{:010a}", 1.5), "0x001.8p+0"),
    (Case("d", "{0:5}|{0:05}|{0:<5}|", math.inf), "  inf|  inf|inf  |"),
    (Case("d", "{:{}.{}f}", 0.5, (-9, -1)), "0.500000"),
    (Case("i", "{:99999}", 1), "1".rjust(4096)),
    (Case("i", "{:L}", 1000000), "1000000"),
    *[(Case("i", bad, 1), None) for bad in ("{", "}", "{:", "{name}", "{3}", "{:.}", "{:{0}{1}}")],
]


def test_what_the_standard_says(outcomes):
    cases, expected = zip(*BY_THE_STANDARD)
    assert tuple(each.shown for each in outcomes(cases)) == expected


def test_the_dump_and_the_reader_agree_without_a_cxx_compiler(lab):
    """So also on the other architectures, whose toolchains have none."""
    rng = random.Random(18)
    cases = [random_case(rng) for _ in range(600)]
    cases = [c for c in cases if c.type != "v" and parse_braces(c.format, f"{c.type},i,i,")]
    program = lab.compile("braces_in_c.c")
    result = lab.run(program, input="\n".join(case.line() for case in cases))
    dumped = [line.partition("cases: ")[2] for line in result.stderr.split("\n")[:-1]]
    with flightrec.open(lab.directory / "saved") as recording:
        assert [escape(record.message) for record in recording.records("cases")] == dumped
    assert len(dumped) == len(cases) > 400 and not any("unfit" in line for line in dumped)


def test_strings_that_a_record_did_not_keep_whole():
    render = parse_braces("{:>14}|{:.2}|{:.9}|{}|{}", "s,s,s,s,s,").render
    args = Lost("redacted"), CutText("abc"), CutText("abc"), Pointer(0), Pointer(16)
    assert render(args) == "    <redacted>|ab|abc...|<NULL>|0x10"


@pytest.mark.parametrize(("format", "types"), [("{", "i,"), ("{1}", "i,"), ("{}", "i"), ("", ",")])
def test_a_damaged_site_is_shown_by_its_printf_format(format, types):
    assert Site("n=%1$d").with_braces(format, types).parsed.render([7]) == "n=7"
