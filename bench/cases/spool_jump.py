"""Jumping into a spool of a hundred million records."""

from __future__ import annotations

import json
from contextlib import closing
from typing import Any

from harness import Bench, Row, seconds

from flightrec.control.following.opening import open_tail
from flightrec.stores.spool.writer import Limits, SpoolWriter
from flightrec.target.image import ImageMemory

_COUNT, _AT_A_TIME = 100_000_000, 250_000


def _fill(lab: Any) -> None:
    """The program and the spooler take turns, so that none is missed however busy the machine."""
    streamer = lab.compile("streamer.c", flags=["-O2", f"-DSIZE={2 * _AT_A_TIME}"])
    program = lab.start(streamer, env={"FLIGHTREC_DIR": "rings"})
    (ring,) = (lab.directory / "rings").iterdir()
    tail = open_tail(ImageMemory(str(ring)))
    with tail, closing(SpoolWriter(str(lab.directory / "spool"), tail, Limits(), print)) as writer:
        for _ in range(_COUNT // _AT_A_TIME):
            program.send(f"plain {_AT_A_TIME}\n")
            program.wait_for("done")
            tail.poll()
            tail.settle_all()
            while kept := tail.take(writer.block_slots):
                writer.add(kept)
        writer.conclude()


def run(bench: Bench) -> None:
    def answer(verb: str, operand: object) -> Any:
        return json.loads(bench.lab.flightrec(verb, "spool", operand, "--format", "json").stdout)

    _fill(bench.lab)
    if (kept := answer("list", "big")["kept"]) != _COUNT:
        raise AssertionError(f"the spool has {kept:,} records")
    wanted = answer("goto", 61_803_399)

    def jump(verb: str, place: object) -> None:
        if (reached := answer(verb, place))["time"] != wanted["time"]:
            raise AssertionError(f"{verb} went elsewhere: {reached}")

    bench.compare(
        f"A jump into a spool of {_COUNT:,} records, as a whole command",
        "s",
        Row("goto", lambda: seconds(lambda: jump("goto", wanted["order"])), most=1),
        Row("wallclock", lambda: seconds(lambda: jump("wallclock", wanted["time"])), most=1),
        rounds=3,
    )
