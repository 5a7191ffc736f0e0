"""Random statements and histories in a real program: its own dump against the reader's."""

import random

import pytest

import flightrec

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


HISTORIES = r"""
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include "flightrec.h"
RECORDER(FAST, 200, "");
static recorder_info *recorders[6];
static char text[200];

static void *work(void *start) {
    unsigned seed = (unsigned)(uintptr_t)start;
    for (int n = rand_r(&seed) % 3000; n > 0; n--) {
        recorder_info *to = recorders[rand_r(&seed) % 6];
        const char *some = text + rand_r(&seed) % sizeof text;
        switch (rand_r(&seed) % 7) {
        case 0: flightrec_record(to, "%d %d %d %d %d %s", n, 2, 3, 4, 5, some); break;
        case 1: flightrec_record(to, "%d%d%d%d%d%d%d%d %d", 1, 2, 3, 4, 5, 6, 7, 8, n); break;
        case 2: flightrec_record(to, "%s|%s", some, text + 190); break;
        case 3: flightrec_record(to, ">in %d", n); break;
        case 4: flightrec_record(to, "<out %d", n); break;
        case 5: record_fast(FAST, "%d", n); break;
        default: flightrec_record(to, "%d", n);
        }
    }
    return NULL;
}

int main(int count, char **words) {
    static const char *const names[] = {"r0", "r1", "r2", "r3", "r4", "r5"};
    pthread_t threads[4];
    srand(atoi(words[count - 1]));
    memset(text, 'x', sizeof text - 1);
    recorder_trace_set("recorder_time_precision=9");
    for (int i = 0; i < 6; i++)
        recorders[i] = flightrec_create(names[i], 1 + rand() % 300, "", 1 + i % 4);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 4; i++)
            pthread_create(&threads[i], NULL, work, (void *)(uintptr_t)rand());
        for (int i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
        recorder_trace_set("r0=0"); // takes an aside
    }
    work((void *)(uintptr_t)rand());
    recorder_dump();
    return flightrec_save("saved");
}
"""


@pytest.fixture(scope="module")
def histories(module_lab):
    return module_lab.compile(HISTORIES)


@pytest.mark.parametrize("seed", range(6))
def test_random_histories(lab, histories, seed):
    """Wrapped lanes of every scheme, long and untimed records, lost copies, and asides."""
    printed = lab.run(histories, seed, env={"FLIGHTREC_DIR": "."}).stderr.splitlines()
    assert len(printed) > 200
    [ring_file] = lab.directory.glob("*.ring")
    for source in (lab.directory / "saved", ring_file):
        with flightrec.open(source) as history:
            assert list(history.lines()) == printed
