"""Random record statements in a real program: its own dump against the reader's."""

import random

import pytest

PARTS = r"""
    %d %5u %-#8lx %lld %hhd %c %lc %p %020p %f %.3g %#a %10.2e %y %t, %m %n %% %b %O
    %*d %.*f %2$d %1$g %td %ts %E 5%, é \t \377 :
""".split()  # noqa: SIM905 - a list would take a line for each
NUMBERS = """
    0 -1 7 200u -3L -1LL -1ULL 'x' 0.1 -2.5f 1e300 1.0/0.0 (void*)0 (void*)24
    FLIGHTREC_VALUE(int,number)
""".split()  # noqa: SIM905 - likewise
STRINGS = {
    "": ['""', '"text"', '"é€\\n"', '"\\303"', "long_text", "(char*)0", "12", "0.5"],
    "l": ['L""', 'L"wide €"', "odd_wide", "(void*)0"],
}


def statement(rng):
    """Strings come first, where no other conversion can take them for its own."""
    format, args = rng.choice(["", "", ">", "<", "="]), []
    for _ in range(rng.randrange(3)):
        length = rng.choice(["", "", "l"])
        modifiers = rng.choice(["", "", "+", "-9", "+9", ".2", "+.4", ".*", ".200"])
        format += f"%{modifiers}{length}s|"
        args += [str(rng.randint(-1, 5))] * ("*" in modifiers) + [rng.choice(STRINGS[length])]
    parts = [part for part in rng.choices(PARTS, k=rng.randrange(5)) if not (args and "$" in part)]
    stars = any("*" in part for part in parts)
    args += rng.choices(["3", "-4", "0"] if stars else NUMBERS, k=rng.randrange(7))
    return f"""record(A, {", ".join([f'"{format}{" ".join(parts)}"', *args])});"""


@pytest.mark.parametrize("arch", [None, "i686", "s390x"])
def test_random_statements(lab, arch):
    rng = random.Random(arch or "")
    statements = "\n".join(statement(rng) for _ in range(400))
    program = lab.compile(
        f"""
        #include <string.h>
        #include <wchar.h>
        #include "flightrec.h"
        RECORDER(A, 4096, "");
        static char long_text[200];
        static const wchar_t odd_wide[] = {{'a', 0xD800, 0x110000, 'b', 0}};
        int main(void)
        {{
            int number = 5;
            memset(long_text, 'x', sizeof long_text - 1);
            {statements}
            recorder_dump_for("A");
            {"return flightrec_save" + '("saved");' if arch else "__builtin_trap();"}
        }}""",
        arch=arch,
        flags=["-O0"],
    )
    source, result = ("saved", lab.run(program)) if arch else lab.crash(program)
    printed = result.stderr.splitlines()
    assert len(printed) == 400
    assert lab.flightrec("dump", source, "A").lines == printed
    # A filter takes the reader off its column-by-column path.
    assert lab.flightrec("dump", source, "A", "--grep", "^").lines == printed


def test_an_empty_string_outlasts_the_copies_around_it(lab):
    program = lab.compile(
        """
        #include <string.h>
        #include "flightrec.h"
        RECORDER(A, 512, "");
        static char text[100];
        int main(void)
        {
            memset(text, 'x', sizeof text - 1);
            for (int i = 0; i < 500; i++)
                record(A, "[%s] %s %s %s", text + 99, text, text, text);
            recorder_dump_for("A");
            return flightrec_save("saved");
        }"""
    )
    for scheme in ("adaptive", "shared"):
        printed = lab.run(program, env={"FLIGHTREC_SCHEME": scheme}).stderr.splitlines()
        assert printed[0].endswith("[] <overwritten> <overwritten> <overwritten>")
        assert lab.flightrec("dump", "saved", "A").lines == printed
