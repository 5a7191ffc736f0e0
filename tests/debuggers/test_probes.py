"""Record statements added from the debugger."""

import json

import pytest

from support.lab import PROGRAMS

SOURCE = (PROGRAMS / "jump_steps.c").read_text().splitlines()
DISK_LINE = next(number for number, text in enumerate(SOURCE, 1) if text.endswith("// DISK"))


@pytest.fixture(scope="module")
def steps(module_lab):
    return module_lab.compile("jump_steps.c", flags=["-O0"])


def test_records_fall_between_the_programs_own(lab, steps, debugger, fails_before_lldb):
    session = lab.debug(
        debugger,
        "fr-probe work 'in %d %s %s %.2f' step request->name request->tag 'request->weight * 3'",
        f"fr-probe jump_steps.c:{DISK_LINE} 'between %d' step --recorder middle",
        *("b pause_here", "run", "fr-dump --tail 4 --format json", "fr-goto 19.1"),
        *("fr-dump --until 1", "fr-save probed.frs", "fr-plot middle.1"),
        *("fr-probe --delete 1", "fr-probe", "fr-goto 23 --run", "fr-dump --tail 4"),
        program=steps,
    )
    fails_before_lldb(16, "only the program can multiply floats")
    records = [json.loads(line) for line in session[4].lines]
    assert [(r["order"], r["suborder"], r["recorder"], r["message"]) for r in records] == [
        (18, 1, "probe", "in 10 job abc 1.50"),
        (19, 0, "net", "step 10 of job, 0.5"),
        (19, 1, "middle", "between 10"),
        (20, 0, "disk", "echo 10"),
    ]
    assert [r["time"] for r in records] == sorted(r["time"] for r in records)
    assert {r["thread"] for r in records} == {records[1]["thread"]}
    assert f"=> {DISK_LINE} " in session[5].stdout
    numbers = [line.split()[0] for line in session[6].lines]
    assert numbers == [f"[0.{k}" for k in range(1, len(numbers) + 1)]
    assert session[6].lines[-1].endswith("probe: in 1 job abc 1.50")
    saved = lab.flightrec("dump", "probed.frs", "--tail", "4", "--format", "json")
    assert saved.stdout == session[4].stdout
    assert session[10].lines == [
        line
        for line in session[10].lines
        if line.startswith("Probe 2") and line.endswith("10 hits")
    ]
    assert [line.split()[0] for line in session[12].lines] == ["[21", "[21.1", "[22", "[23"]


def test_a_probe_never_calls_into_the_program(lab, steps, debugger):
    session = lab.debug(
        debugger,
        "fr-probe work '%d %d' twice(step) '*(int *)8'",
        *("b pause_here", "run", "fr-dump probe --tail 1", "p calls"),
        program=steps,
    )
    assert session[3].stdout.endswith("probe: <needs a call> <unreadable>\n")
    assert session[4].stdout.split()[-1] == "0"


def test_a_program_without_a_recorder(lab, debugger):
    text = """#include <string>
        int greet(const std::string &name, bool loud) {
            return name.size() + loud; }
        int main() { greet("you", true); greet("them", false); }"""
    program = lab.compile(text, cxx=True, link=None, flags=["-O0"])
    commands = ("fr-probe greet 'hello %s %d' name loud", "run", "run", "fr-dump")
    dumped = lab.debug(debugger, *commands, program=program)[-1]
    assert [line.split("] ")[1] for line in dumped.lines] == [
        "probe: hello you 1",
        "probe: hello them 0",
    ]


def test_an_inlined_function_has_its_own_variables(lab, debugger):
    text = """volatile int sink;
        struct Box { int size;
            __attribute__((always_inline)) void put(int step) {
                sink = step + size; } };
        __attribute__((noinline)) void work(Box *box, int step) {
            int tens = step * 10;
            sink = tens;
            box->put(tens); }
        Box box{5};
        int main() { work(&box, 1); work(&box, 2); }"""
    program = lab.compile(text, cxx=True, link=None, flags=["-O1"])
    commands = ("fr-probe Box::put '%d %d' step size+1", "run", "fr-dump")
    dumped = lab.debug(debugger, *commands, program=program)[-1]
    assert [line.split("probe: ")[1] for line in dumped.lines] == ["10 6", "20 6"]


def test_an_optimised_line_is_one_hit(lab, debugger):
    session = lab.debug(
        debugger,
        *("fr-probe jump_steps.c:27 '%d' step", "fr-goto 6 --run", "fr-dump probe"),
        program=lab.compile("jump_steps.c", flags=["-O2"]),
    )
    assert not session[0].stderr
    assert [line.split("probe: ")[1] for line in session[2].lines] == ["1", "2", "3"]


def test_mistakes_leave_no_probe(lab, steps, debugger):
    mistakes = {
        "fr-probe nosuch 'x'": "no code is at 'nosuch'",
        "fr-probe work '%d %d' step": "takes 2 values, not 1",
        "fr-probe work '%d' step++": "would change the program",
        "fr-probe work '%d' stepp": "stepp",
        "fr-probe --delete 3": "no probe '3'",
    }
    session = lab.debug(debugger, *mistakes, "fr-probe", program=steps, check=False)
    for result, complaint in zip(session, mistakes.values()):
        assert result.failed
        assert complaint in result.stderr
    assert session[-1].stdout == "No probes.\n"
