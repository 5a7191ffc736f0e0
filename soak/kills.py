"""SIGKILL at random moments, of writers with ring files and of the spooler."""

import random
import shutil
import struct
import time

import flightrec
from soak import PROGRAMS
from soak.checked import check_newest_kept, check_whole

_LEDGER = struct.Struct("3Q")
_SIZE = 200


def _start_writer(lab, program, rings, *, pause_us=0, scheme="adaptive", ready="ready"):
    ledger = lab.directory / "ledger"
    ledger.write_bytes(bytes(_LEDGER.size))
    env = {"FLIGHTREC_DIR": rings, "FLIGHTREC_SCHEME": scheme}
    running = lab.start(program, ledger, pause_us, env=env, ready=ready)
    return running, lambda: _LEDGER.unpack(ledger.read_bytes())


def kill_writers(lab, *, kills, seed):
    """Some are killed while they start, and the others while they record."""
    chance = random.Random(seed)
    program = lab.compile(PROGRAMS / "doomed.c", flags=[f"-DSIZE={_SIZE}"])
    rings = lab.directory / "rings"
    figures = dict.fromkeys(("kills", "inside a record", "before the first record", "records"), 0)
    for _ in range(kills):
        scheme = chance.choice(("adaptive", "shared", "per-cpu"))
        ready = None if chance.random() < 0.2 else "ready"
        running, finished = _start_writer(lab, program, rings, scheme=scheme, ready=ready)
        time.sleep(chance.uniform(0, 0.004))
        running.kill()
        figures["kills"] += 1
        if not any(finished()):
            figures["before the first record"] += 1
            _check_unborn(rings)
        else:
            (path,) = rings.iterdir()
            with flightrec.open(path) as recording:
                records, tally = list(recording.records("doomed")), recording.tally("doomed")
                inside = any("inside a record" in note for note in recording.notes)
            check_whole(records)
            check_newest_kept(records, tally, size=_SIZE, finished=finished(), in_flight=3)
            figures["inside a record"] += inside or tally.unfinished > 0
            figures["records"] += len(records)
        shutil.rmtree(rings, ignore_errors=True)
    return figures


def _check_unborn(rings):
    """A file whose header was never written is refused in one line; any other opens."""
    for path in rings.glob("*"):
        if any(path.read_bytes()[:16]):
            with flightrec.open(path) as recording:
                check_whole(record for record in recording if record.recorder == "doomed")
        else:
            try:
                flightrec.open(path)
            except flightrec.FlightrecError:
                continue
            raise AssertionError(f"{path} has no header, but opened")
