"""`replay` in GDB and LLDB."""

import json
import re
from types import SimpleNamespace

import pytest

from support import ROOT
from support.processes import command_directory


@pytest.fixture(scope="module")
def bank(module_lab):
    """The tutorial's program, a failure of it, and that run's records of the account."""
    program = module_lab.compile(ROOT / "examples" / "bank.c", name="bank", flags=["-O0"])
    file = module_lab.directory / "failure.frec"
    assert module_lab.flightrec("hunt", "--seed", 1, program, check=False).returncode == 3
    dumped = module_lab.flightrec("dump", file, "account", "--format", "json")
    return SimpleNamespace(program=program, file=file, records=list(map(json.loads, dumped.lines)))


def reached(result):
    assert "went differently" not in result.stderr and "left the schedule" not in result.stderr
    record = json.loads(next(line for line in result.lines if line.startswith("{")))
    return record["order"], record["message"]


def test_it_runs_forwards_and_backwards_by_number_and_by_time(lab, bank, debugger):
    _, first_check, second_check, first_payment, damage = bank.records
    flags = "--run --yes --format json"
    results = lab.debug(
        debugger,
        f"fr-replay {bank.file}",
        "fr-dump account --tail 1",
        f"fr-goto {second_check['order']} {flags}",
        f"fr-goto {damage['message']} {flags}",
        f"fr-goto {first_check['order']} {flags}",
        f"fr-wallclock {first_payment['time']} {flags}",
        "fr-dump account --tail 1",
        "print balance",
        program=bank.program,
    )
    assert results[0].stderr == "" and results[1].stdout.endswith(damage["message"] + "\n")
    wanted = second_check, damage, first_check, first_payment
    assert list(map(reached, results[2:6])) == [(r["order"], r["message"]) for r in wanted]
    assert results[6].stdout.endswith(first_payment["message"] + "\n")
    assert re.search(r"\b100$", results[7].lines[0])


def test_breaks_breakpoints_and_watchpoints_leave_the_order_alone(lab, bank, debugger):
    watch = "watch balance" if debugger == "gdb" else "watchpoint set variable balance"
    results = lab.debug(
        debugger,
        f"fr-replay {bank.file}",
        "b can_pay",
        "run more",
        "next",
        "next",
        "continue",
        "fr-break account --grep Withdrawing",
        watch,
        *["continue", "print balance"] * 4,
        "continue",
        "fr-dump account --format json",
        program=bank.program,
    )
    assert results.stderr.count("the saved run had no arguments") == 1
    left = 100 - bank.records[3]["args"][0]
    assert [int(r.lines[0].split()[-1]) for r in results[9:16:2]] == [100, left, left, -10]
    assert "SIGABRT" in results[-2].stdout and "left the schedule" not in results.whole.stdout
    again = [(r["order"], r["message"]) for r in map(json.loads, results[-1].lines)]
    assert again == [(r["order"], r["message"]) for r in bank.records]


def test_an_earlier_process_is_replaced_and_off_restores_the_environment(lab, bank, debugger):
    gdb, damage = debugger == "gdb", bank.records[-1]
    show = "show environment" if gdb else "settings show target.env-vars"
    results = lab.debug(
        debugger,
        ("set environment " if gdb else "settings set target.env-vars ") + "LD_PRELOAD=libm.so.6",
        show,
        "b main",
        "run",
        f"fr-replay {bank.file}",
        f"fr-replay {bank.file}",
        "delete 1" if gdb else "breakpoint delete 1",
        show,
        f"fr-goto {damage['order']} --run --yes --format json",
        "fr-replay --off",
        show,
        program=bank.program,
    )
    assert "begins with the next `run`" in results[4].stderr
    assert re.search(r"LD_PRELOAD=[^:]*-schedule.so:libm.so.6\n", results[7].stdout)
    assert reached(results[8]) == (damage["order"], damage["message"])
    assert sorted(results[10].lines) == sorted(results[1].lines)


def test_what_cannot_be_replayed_is_refused_and_what_differs_is_named(lab, bank, debugger):
    other = lab.compile(ROOT / "examples" / "bank.c", name="bank")
    lab.run(other, env={"FLIGHTREC_DIR": "rings"}, check=False)
    commands = "fr-replay absent", "fr-replay rings", "fr-replay", f"fr-replay {bank.file}"
    absent, plain, state, differing = lab.debug(
        debugger, *commands, program=other, args=["more"], check=False
    )
    assert absent.failed and "there is no file absent" in absent.stderr
    assert plain.failed and "has no schedule" in plain.stderr
    assert state.stdout == "Runs follow no schedule.\n"
    assert "another build" in differing.stderr and "had no arguments" in differing.stderr
    (unloaded,) = lab.debug(debugger, commands[-1], check=False)
    assert f"file {bank.program}" in unloaded.stderr


def test_a_core_replays_in_the_session_that_has_it_loaded(lab, debugger):
    source = (ROOT / "examples" / "bank.c").read_text().replace("balance >= 0", "balance > 100")
    program = lab.compile(source)
    core = lab.core(command_directory() / "flightrec", "run", "--schedule", program)
    saved = lab.flightrec("dump", core, "--grep", "start as|Checking", "--format", "json").lines
    orders = [json.loads(line)["order"] for line in reversed(saved)]
    jumps = [f"fr-goto {order} --run --yes --format json" for order in orders]
    results = lab.debug(debugger, f"fr-replay {core}", *jumps, program=program, core=core)
    assert [reached(result)[0] for result in results[1:]] == orders and len(orders) == 3
