"""How fast the commands load, and how fast they dump a long history and its tail."""

from __future__ import annotations

import struct
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import Bench, Row, seconds

from flightrec.base.installation import gdb_loader, lldb_loader
from support.processes import command_directory, environment, tool

MILLION = 1_000_000
SLOT = struct.Struct("<QQII4QIHH")


def run(bench: Bench) -> None:
    source = Path(__file__).with_suffix(".c")
    programs = [
        bench.lab.compile(source, flags=["-O2", f"-DCOUNT={count}"])
        for count in (MILLION, 10 * MILLION)
    ]
    cores = [bench.lab.core(program) for program in programs]
    _loading(bench)
    _a_million(bench, programs[0], cores[0])
    _spans(bench, bench.lab.compile(source, flags=["-O2", f"-DCOUNT={MILLION}", "-DSPANS"]))
    _tails(bench, programs[1], cores[1])
    _ten_million(bench, *cores)


def _timed(lab: Any, debugger: str, command: str, before: Any = (), **target: Any) -> float:
    """The seconds of one command, once the debugger is up."""
    python = {"gdb": "python", "lldb": "script"}[debugger]
    clock = f"{python} import time; print(time.perf_counter())"
    *_, start, _, end = lab.debug(debugger, *before, clock, command, clock, **target)
    return float(end.stdout) - float(start.stdout)


def _timed_dump(lab: Any, debugger: str, words: str, lines: int, **options: Any) -> float:
    output = lab.directory / "dump"
    taken = _timed(lab, debugger, f"fr-dump north|south|east|west {words} -o {output}", **options)
    with output.open("rb") as file:
        assert sum(1 for _ in file) == lines
    output.unlink()
    return taken


def _timed_stats(lab: Any, program: Path, core: Path) -> float:
    counts = lab.directory / "stats"
    command = f"fr-stats north|south|east|west -o {counts}"
    taken = _timed(lab, "gdb", command, program=program, core=core)
    assert counts.read_text().startswith(f"{MILLION:,} records")
    return taken


def _loading(bench: Bench) -> None:
    def row(debugger: str, command: str) -> Row:
        return Row(
            debugger, lambda: 1e3 * _timed(bench.lab, debugger, command, load=False), most=50
        )

    bench.compare(
        "Loading the commands",
        "ms",
        row("gdb", f"source {gdb_loader()}"),
        row("lldb", f"command script import '{lldb_loader()}'"),
        rounds=3,
    )


def _a_million(bench: Bench, program: Path, core: Path) -> None:
    slots = b"".join(
        SLOT.pack(i, 15 * i, 1, 1, i // 20, 333, 0, 0, 0, 0, 0) for i in range(MILLION)
    )
    output = bench.lab.directory / "bare"
    line = "[%d %.6f] north: sent %d bytes to peer %d\n"

    def bare_loop() -> None:
        with output.open("w") as file:
            file.writelines(line % (s[0], s[1] / 1e9, s[4], s[5]) for s in SLOT.iter_unpack(slots))

    def dump(words: str, lines: int = MILLION) -> float:
        return _timed_dump(bench.lab, "gdb", words, lines, program=program, core=core)

    def beside_text(name: str, measure: Callable[[], float], ratio: float) -> Row:
        return Row(name, measure, against="fr-dump", ratio=ratio)

    bench.compare(
        "A million records to a file, GDB on a core",
        "s",
        Row("a bare Python loop that unpacks and formats", lambda: seconds(bare_loop)),
        Row("fr-dump", lambda: dump(""), ratio=1.5),
        beside_text("fr-dump --format json", lambda: dump("--format json"), 2.5),
        beside_text("fr-dump --format csv", lambda: dump("--format csv", MILLION + 1), 2.5),
        beside_text("fr-dump --grep, 200 matches", lambda: dump("--grep 4999[0-9]", 200), 1.1),
        beside_text("fr-stats", lambda: _timed_stats(bench.lab, program, core), 1.1),
        rounds=3,
    )


def _spans(bench: Bench, program: Path) -> None:
    lab, core = bench.lab, bench.lab.core(program)
    bench.compare(
        "A million records that all begin or end a span",
        "s",
        Row("fr-dump", lambda: _timed_dump(lab, "gdb", "", MILLION, program=program, core=core)),
        Row("fr-stats", lambda: _timed_stats(lab, program, core), ratio=1.1),
        rounds=3,
    )


def _tails(bench: Bench, program: Path, core: Path) -> None:
    def row(name: str, debugger: str, **options: Any) -> Row:
        def measure() -> float:
            return _timed_dump(bench.lab, debugger, "--tail 100", 100, program=program, **options)

        return Row(name, measure, most=0.3)

    remote = ["set sysroot /", f"target remote | {tool('gdbserver')} - {program}", "continue"]
    bench.compare(
        "The last 100 of ten million records",
        "s",
        row("GDB on a core", "gdb", core=core),
        row("GDB through gdbserver", "gdb", before=remote),
        row("LLDB on a live process", "lldb", before=["process launch"]),
        rounds=3,
    )


def _ten_million(bench: Bench, short_core: Path, long_core: Path) -> None:
    first_lines: list[float] = []
    peaks: list[float] = []

    def dump(core: Path, count: int) -> float:
        command = [command_directory() / "flightrec", "dump", core, "north|south|east|west"]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment()) as process:
            assert process.stdout
            lines = process.stdout.readline().count(b"\n")
            first_lines.append(time.perf_counter() - start)
            while lines < count - 10_000:
                block = process.stdout.read(1 << 16)
                assert block
                lines += block.count(b"\n")
            peaks.append(_peak_megabytes(process.pid))  # it still waits for us to read
            assert lines + process.stdout.read().count(b"\n") == count
        return time.perf_counter() - start

    bench.compare(
        "A full dump in the shell",
        "s",
        Row("a million records", lambda: dump(short_core, MILLION)),
        Row("ten million records", lambda: dump(long_core, 10 * MILLION), ratio=11),
        Row("until the first line", lambda: first_lines[-1], most=1),
        rounds=3,
    )
    bench.compare("Its peak memory", "MB", Row("ten million records", lambda: max(peaks), most=300))


def _peak_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
