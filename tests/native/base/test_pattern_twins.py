"""native/base/pattern.c and history/ere.py read generated patterns alike."""

import os
import random

from flightrec.history.ere import Expression
from support.processes import ROOT

MATCHER = r"""
#include <stdio.h>
#include <string.h>
#include "base/pattern.h"
int main(int argc, char **argv)
{
    FILE *patterns = fopen(argv[1], "r");
    for (char line[8192]; fgets(line, sizeof line, patterns); putchar('\n')) {
        struct frec_pattern pattern;
        if (!frec_pattern_compile(&pattern, line, strlen(line) - 1))
            printf("refused");
        else
            for (int i = 2; i < argc; i++)
                putchar('0' + frec_pattern_matches(&pattern, argv[i]));
    }
}"""
ROUNDS = int(os.environ.get("FLIGHTREC_TEST_PATTERNS", "6000"))
CHARACTERS = [*"aabBZ_1-.]^é€🚀~", "\udcff", " "]
CLASSES = [f"[:{name}:]" for name in ("alpha", "lower", "upper", "punct", "xdigit", "print", "no")]
MEMBERS = [*CHARACTERS, *CLASSES, *"---[\\", "[.a.]", "[=b=]", "[.é.]", "[=€=]", "[..]", "[.ab.]"]
REPEATS = [*"**+?", "{2}", "{0}", "{1,}", "{,2}", "{,}", "{2,1}", "{}", "{", "{227}", "{0,1024}"]
ESCAPES = ["\\" + each for each in "wWsSbB<>`'.a01é"]
NAMES = ["", *CHARACTERS, "ab", "aa", "AB1", "a_b", "a-", "aé", "éé", "a b", "z", "b\udcff", "a€a"]


def generated(chance, depth=0):
    def bracket():
        members = chance.choices(MEMBERS, k=chance.randint(1, 4))
        return chance.choice(["[", "[^"]) + "".join(members) + "]"

    makers = [
        lambda: chance.choice(CHARACTERS),
        lambda: chance.choice([*"..|$()\\", *ESCAPES]),
        lambda: "." + "".join(chance.choices(REPEATS[:6], k=chance.randint(1, 7))),
        bracket,
        lambda: f"({generated(chance, depth + 1)})" if depth < 3 else "",
    ]
    pieces = (chance.choice(makers)() for _ in range(chance.randint(1, 3)))
    return "".join(piece + chance.choice(REPEATS) * (chance.random() < 0.3) for piece in pieces)


def python_answer(pattern):
    try:
        expression = Expression(pattern)
    except ValueError:
        return "refused"
    if not expression.fits_library:
        return "refused"
    return "".join(str(int(expression.fullmatch(name))) for name in NAMES)


def test_the_library_and_the_reader_agree(lab):
    chance = random.Random(1)
    patterns = [generated(chance) for _ in range(ROUNDS)]
    patterns += ["()" * 2048, "()" * 2049, "a" * 2048, "a" * 2049, "[A-z]", "[_-a]", "caf."]
    (lab.directory / "patterns").write_bytes(os.fsencode("\n".join(patterns) + "\n"))
    matcher = lab.compile(MATCHER, ROOT / "native" / "base/pattern.c", link=None)
    answers = lab.run(matcher, "patterns", *NAMES).lines
    assert dict(zip(patterns, answers)) == {each: python_answer(each) for each in patterns}
    assert sum("1" in answer for answer in answers) > ROUNDS // 5
    assert answers.count("refused") > ROUNDS // 10
