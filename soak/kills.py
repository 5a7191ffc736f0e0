"""SIGKILL at random moments, of writers with ring files and of the spooler."""

import random
import shutil
import struct
import time
from collections import defaultdict
from contextlib import suppress

import flightrec
from soak import PROGRAMS
from soak.checked import check_newest_kept, check_whole
from support.processes import command_directory, wait_until

_LEDGER = struct.Struct("3Q")
_SIZE = 200
_KILLS_PER_SPOOL = 10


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


def kill_spoolers(lab, *, kills, seed):
    """Each spooler takes over from a killed one, while the program goes on recording."""
    chance = random.Random(seed)
    program = lab.compile(PROGRAMS / "doomed.c", flags=["-DSIZE=1048576"])
    figures = dict.fromkeys(("kills", "with a segment open", "records"), 0)
    while figures["kills"] < kills:
        some = min(kills - figures["kills"], _KILLS_PER_SPOOL)
        _kill_spoolers_of(lab, program, some, chance, figures)
    return figures


def _kill_spoolers_of(lab, program, kills, chance, figures):
    rings, spool = lab.directory / "rings", lab.directory / "spool"
    writer, finished = _start_writer(lab, program, rings, pause_us=3000)
    (ring_file,) = rings.iterdir()
    command = ["spool", ring_file, spool, "--segment-size", "16K"]
    spooled = []
    for _ in range(kills):
        before = _sizes_in(spool)
        spooler = lab.start(command_directory() / "flightrec", *command, ready=None)
        # Most of a spooler's life is waiting: these kills fall soon after it has changed a file.
        for _ in range(chance.randint(1, 3)):
            before = wait_until(
                lambda old=before: (now := _sizes_in(spool)) != old and now, "the spooler"
            )
        time.sleep(chance.choice((0, 0.002, 0.02)) * chance.random())
        assert spooler.kill().returncode == -9, spooler.stderr
        figures["kills"] += 1
        figures["with a segment open"] += any(spool.glob("*.unfinished"))
        spooled = _check_spool(spool, spooled)
    writer.kill()
    lab.flightrec(*command)
    spooled = _check_spool(spool, spooled)
    for who, done in enumerate(finished()):
        assert done <= sum(args[0] == who for args in spooled) <= done + 1, "the newest are missing"
    figures["records"] += len(spooled)
    shutil.rmtree(rings)
    shutil.rmtree(spool)


def _sizes_in(spool):
    sizes = {}
    for path in spool.glob("0*"):
        with suppress(FileNotFoundError):  # it has been finished
            sizes[path] = path.stat().st_size
    return sizes or None


def _check_spool(spool, before):
    """It has all that it had, and each writer's records from the first, without a hole."""
    try:
        with flightrec.open(spool) as recording:
            records = list(recording.records("doomed"))
    except flightrec.FlightrecError as refusal:
        assert not before and "has no records" in str(refusal), refusal
        return []
    check_whole(records, may_lose_text=False)
    counts = defaultdict(int)
    for record in records:
        counts[record.args[0]] += 1
        assert record.args[1] == counts[record.args[0]], f"a hole before {record}"
    now = [record.args for record in records]
    assert set(before) <= set(now), "records have left the spool"
    return now
