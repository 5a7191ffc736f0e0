"""Drives programs/stepped.c from inside GDB, one thread at a time."""

import json
import random

import gdb

import flightrec
from soak.checked import check_newest_kept, check_whole

WRITER, RIVAL = 1, 2  # GDB's thread numbers
SIZE = 8
CODE_BOUNDS = ("code_start", "code_end")


def do(command):
    gdb.execute(command, to_string=True)


def pc():
    return int(gdb.parse_and_eval("(long) $pc"))


def is_at(mark):
    return pc() == int(gdb.parse_and_eval(f"(long) &{mark}"))


def run_to(mark, thread=WRITER, command="continue"):
    do(f"thread {thread}")
    do(command)
    assert is_at(mark), f"stopped at {pc():#x}, not in {mark}"


def dump(*, in_flight=1, lapped=False):
    """A writer that was lapped in a shared lane may cost a newer record its string."""
    counts = gdb.parse_and_eval("finished")
    recording = flightrec.open()
    records = list(recording.records("stepped"))
    check_whole(records, may_lose_text=lapped)
    finished = [int(counts[writer]) for writer in range(3)]
    tally = recording.tally("stepped")
    check_newest_kept(records, tally, size=SIZE, finished=finished, in_flight=in_flight)


def lap():
    run_to("lapped", RIVAL)


def interrupt():
    run_to("handled", command="signal SIGUSR1")


def start():
    do("set suppress-cli-notifications on")
    do("set breakpoint always-inserted on")
    for mark in ("before", "after", "lapped", "handled"):
        do(f"break *{mark}")
    do("run")
    do("set scheduler-locking on")
    for thread, mark in ((RIVAL, "lapped"), (WRITER, "before"), (RIVAL, "lapped")):
        do(f"thread {thread}")
        do("continue")
        while not is_at(mark):
            do("continue")
    run_to("after")


def walk():
    """The address of each instruction that one undisturbed record executes."""
    run_to("before")
    path = []
    while True:
        do("stepi")
        if is_at("after"):
            return path
        path.append(pc())


def stop_at(path, index):
    """False if the record took another way this time, and has ended."""
    run_to("before")
    stop = gdb.Breakpoint(f"*{path[index]}", internal=True)
    stop.ignore_count = path[:index].count(path[index])
    do("continue")
    stop.delete()
    return not is_at("after")


def torture(seed, most_stops, waking):
    start()
    path = walk()
    indices = list(range(len(path)))
    random.Random(seed).shuffle(indices)
    if waking:
        # A stepped record compares the clocks the long way, and a running one mostly does not.
        first, end = (int(gdb.parse_and_eval(f"(long) flightrec_anchor.{x}")) for x in CODE_BOUNDS)
        indices.sort(key=lambda index: not first <= path[index] < end)
    stops = missed = 0
    for index in indices:
        if most_stops and stops >= 2 * most_stops:
            break
        for meddling in ([lap], [interrupt, lap] if index % 2 else [interrupt]):
            if not any(stop_at(path, index) for _ in range(5)):
                missed += 1
                continue
            place = gdb.execute("x/i $pc", to_string=True)
            try:
                dump()
                for meddle in meddling:
                    meddle()
                    dump()
                run_to("after")
                dump(in_flight=0, lapped=lap in meddling)
            except AssertionError as error:
                names = [meddle.__name__ for meddle in meddling]
                raise gdb.GdbError(f"{names} at instruction {index}, {place}{error}") from None
            stops += 1
    print(json.dumps({"instructions": len(path), "stops": stops, "ways not taken again": missed}))
