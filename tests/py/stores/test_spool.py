import json
import os
import random
import re
import shutil
import signal
import time
from contextlib import closing

import pytest

import flightrec
from flightrec.control.following.opening import open_tail
from flightrec.control.schedules import launching
from flightrec.stores.spool.directory import Limits
from flightrec.stores.spool.writer import SpoolWriter
from flightrec.target.process import ProcessMemory
from support import ROOT, wait_until

SAMPLE = ROOT / "tests" / "samples" / "spool-1"


def orders(source, pattern="big"):
    with flightrec.open(source) as recording:
        return [record.order for record in recording.records(pattern)]


def has_reached(directory, order):
    try:
        with flightrec.open(directory) as recording:
            return recording.record(order)
    except flightrec.FlightrecError:
        return False


@pytest.fixture(scope="module")
def finished(module_lab, streamer):
    """A ring file, and its spool of many segments."""
    commands = "mixed 300 2\nfast 700\nlate 3\nplain 9000\n"
    module_lab.run(streamer, input=commands, env={"FLIGHTREC_DIR": "rings"})
    (ring,) = (module_lab.directory / "rings").iterdir()
    module_lab.flightrec("spool", ring, "whole", "--segment-size", "16K")
    return ring, module_lab.directory / "whole"


@pytest.fixture
def copy(lab, finished):
    return shutil.copytree(finished[1], lab.directory / "copy")


@pytest.mark.parametrize(
    "words",
    [
        "dump",
        "dump --format json",
        "dump big --since 1000 --until 5000 --tail 7 --location",
        "goto 2222",
        "wallclock --extent",
        "stats",
        "plot big.1",
        "export --format perfetto -o -",
    ],
)
def test_a_spool_reads_as_the_ring_file_does(lab, finished, words):
    verb, *rest = words.split()
    of_ring, of_spool = (lab.flightrec(verb, source, *rest) for source in finished)
    assert of_spool.stdout == of_ring.stdout != ""


def test_a_jump_unpacks_only_a_few_blocks(finished, monkeypatch):
    from flightrec.stores.spool.segments import SegmentFile

    with flightrec.open(finished[0]) as recording:
        wanted = recording.record(7000)
    read, block = set(), SegmentFile.block
    monkeypatch.setattr(SegmentFile, "block", lambda *args: read.add(args[1].first) or block(*args))
    with flightrec.open(finished[1]) as recording:
        assert recording.record(7000)[:5] == wanted[:5]
    assert len(read) == 1


def test_it_outlasts_the_ring_and_is_readable_meanwhile(lab, start, background):
    program = start()
    spooler = background("spool", program.pid, "long")
    for round in (1, 2, 3):
        program.do("plain 50000")
        wait_until(lambda round=round: has_reached(lab.directory / "long", 50000 * round))
    assert lab.flightrec("dump", "long", "--tail", "1").stderr == ""
    program.wait()
    assert "and missed 0" in spooler.wait().check().stderr
    assert orders(lab.directory / "long") == list(range(1, 150001))
    assert sum(f.stat().st_size for f in (lab.directory / "long").iterdir()) < 150000 * 8


def test_a_killed_spooler_is_continued_without_duplicates(lab, start, background):
    program, directory = start(), lab.directory / "kept"
    program.do("plain 1000", "tiny 100")
    first = background("spool", program.pid, directory)
    wait_until(lambda: has_reached(directory, 1100))
    second = lab.flightrec("spool", program.pid, directory, check=False)
    assert (second.returncode, "another spooler" in second.stderr) == (1, True)
    first.kill()
    (unfinished,) = directory.glob("*.unfinished")
    with unfinished.open("ab") as file:
        file.write(b"BLOK\x40\0\0\0half")
    assert "left unfinished" in lab.flightrec("dump", directory, "--tail", "1").stderr

    program.do("plain 70000", "tiny 50")
    program.wait()
    again = lab.flightrec("spool", program.ring, directory)
    assert "left unfinished" in again.stderr
    assert "going on after record 1100" in again.stderr
    assert "spooled 0 records" in lab.flightrec("spool", program.ring, directory).stderr
    found = orders(directory)
    assert found == [*range(1, 1001), *range(found[1000], 71101)]
    with flightrec.open(directory) as recording:
        assert recording.notes == []
        assert recording.tally("big")[:2] == (71000, len(found))
        assert recording.tally("tiny")[:2] == (150, len(orders(directory, "tiny")))


def test_a_full_disk_is_told_and_a_restart_goes_on(lab, finished):
    command = f"ulimit -f 20; exec flightrec spool {finished[0]} full --segment-size 64K"
    failed = lab.run("sh", "-c", command, check=False)
    assert failed.returncode == 1
    last = int(re.search(r"cannot write to full: .*records up to (\d+) are kept", failed.stderr)[1])
    assert orders(lab.directory / "full", "all")[-1] == last
    lab.flightrec("spool", finished[0], "full")
    assert lab.flightrec("dump", "full").lines == lab.flightrec("dump", finished[0]).lines


def test_a_restart_with_a_limit_makes_room_before_it_writes(lab, finished, copy):
    last = max(copy.glob("*.segment"))
    last.with_suffix(".unfinished").write_bytes(last.read_bytes()[:-20])
    last.unlink()
    command = f"ulimit -f 0; exec flightrec spool {finished[0]} copy --max-size 24K 2>&1"
    assert "cannot write" in lab.run("sh", "-c", f"({command}) | cat").stdout
    assert sum(f.stat().st_size for f in copy.iterdir()) <= 24 << 10


def test_the_oldest_segments_go_to_keep_the_size(lab, finished):
    done = lab.flightrec("spool", finished[0], "small", "--max-size", "24K")
    assert "old segments" in done.stderr
    assert sum(f.stat().st_size for f in (lab.directory / "small").iterdir()) <= 24 << 10
    kept = orders(lab.directory / "small")
    assert kept == list(range(kept[0], 11504))
    with flightrec.open(lab.directory / "small") as recording:
        assert recording.tally("big").overwritten == 11500 - len(kept) > 0


def test_old_segments_go_and_a_second_run_joins_the_first(lab, copy, start, background):
    *old, recent = sorted(copy.glob("*.segment"))
    for path in old:
        os.utime(path, (time.time() - 7200,) * 2)
    program = start()
    program.do("late 2")
    spooler = background("spool", program.pid, copy, "--max-age", "1h")
    wait_until(lambda: list(copy.glob("*.unfinished")))
    spooler.signal(signal.SIGTERM)
    spooler.wait().check()
    assert sorted(copy.glob("*.segment"))[:-1] == [recent]
    lines = lab.flightrec("dump", copy, "big", "late", "--tail", "3").lines
    assert [line.partition(": ")[2] for line in lines] == ["plain 8999", "late 0", "late 1"]
    assert f".{program.pid} " in lines[-1]


def test_a_damaged_segment_costs_only_itself(finished, copy):
    from flightrec.stores.spool.segments import SegmentFile

    def read():
        with flightrec.open(copy) as recording:
            return {
                r.key: (r.time_ns, r.message) for r in recording.records(tail=10**5)
            }, recording.notes

    whole, _ = read()
    chance, paths, losses = random.Random(9), sorted(copy.glob("*.segment")), 0
    assert len(paths) > 2
    for trial in range(18):
        path = paths[trial % len(paths)]
        data, own = path.read_bytes(), SegmentFile(str(path)).sum
        at = chance.choice([chance.randrange(len(data)), len(data) - chance.randrange(1, 1500)])
        damaged = [data[:at], data[:at] + chance.randbytes(40) + data[at + 40 :], b"x" * 99]
        path.write_bytes(chance.choice(damaged))
        found, notes = read()
        path.write_bytes(data)
        assert found.items() <= whole.items()
        assert all(own.first <= key <= own.last for key in whole.keys() - found.keys())
        assert len(found) == len(whole) or any(path.name in note for note in notes)
        losses += len(found) < len(whole)
    assert losses > 5


def test_a_step_of_the_clock_is_in_the_index(lab, start, stepping_clock):
    program = start(LD_PRELOAD=stepping_clock, STEP_FILE="step")
    program.do("plain 300 1 10000")
    (lab.directory / "step").touch()
    program.do("plain 300 1 5000")
    program.wait()
    lab.flightrec("spool", program.ring, "stepped")
    of_ring, of_spool = (
        flightrec.open(s)._history() for s in (program.ring, lab.directory / "stepped")
    )
    assert of_spool.time_breaks() == of_ring.time_breaks() != []
    assert [r[:5] for r in of_spool] == [r[:5] for r in of_ring]


@pytest.mark.parametrize("arch", ["s390x", "i686"])
def test_other_byte_orders_and_word_sizes(lab, arch):
    program = lab.compile("streamer.c", arch=arch)
    lab.run(program, input="mixed 30\nfast 300\n", env={"FLIGHTREC_DIR": "rings"})
    (ring,) = (lab.directory / "rings").iterdir()
    lab.flightrec("spool", ring, "foreign")
    assert lab.flightrec("dump", "foreign").lines == lab.flightrec("dump", ring).lines


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["d", "--max-size", "lots"], 2, "not a size"),
        (["d", "--max-age", "-3"], 2, "not a length of time"),
        (["/dev/null"], 1, "needs a directory"),
    ],
)
def test_bad_arguments(lab, finished, words, status, cause):
    failed = lab.flightrec("spool", finished[0], *words, check=False)
    assert (failed.returncode, failed.stderr.count("\n")) == (status, 1)
    assert cause in failed.stderr


def test_the_stored_sample_still_reads(lab):
    ring = SAMPLE.with_name("ring-file-1-i686.gz")  # what it was spooled from
    found, expected = (
        lab.flightrec("dump", each, "--format", "json").lines for each in (SAMPLE, ring)
    )
    assert [line for line in found if line in expected] == expected
    assert json.loads(found[-1])["message"] == "1 2 3 4 5 6.5"
    assert len(found) == 15


def test_a_stale_copy_of_a_segment_makes_no_duplicates(finished, copy):
    first = min(copy.glob("*.segment"))
    first.with_suffix(".unfinished").write_bytes(first.read_bytes()[:-2000])
    assert orders(copy) == orders(finished[1])


def test_a_deadlock_shows_in_the_open_segment(lab, background):
    source = """
        #include <pthread.h>
        #include <stdio.h>
        int main(void) {
            static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
            puts("ready"), fflush(stdout), getchar();
            pthread_mutex_lock(&mutex), pthread_mutex_lock(&mutex);
        }"""
    program = lab.start(lab.compile(source, link="shared", tracers=["threads"]))
    background("spool", program.pid, "open")
    wait_until(lambda: list(lab.directory.glob("open/*.unfinished")))
    program.send()

    def deadlocks():
        report = lab.flightrec("locks", "open", "--format", "json", check=False).stdout
        return report and json.loads(report)["deadlocks"]

    assert wait_until(deadlocks)[0]["threads"] == [program.pid]


def test_a_damaged_version_costs_only_its_segment(lab, copy):
    first = min(copy.glob("*.segment"))
    data = first.read_bytes()
    first.write_bytes(data[:13] + b"x" + data[14:])
    dumped = lab.flightrec("dump", copy, "--tail", "1")
    assert ("plain 8999" in dumped.stdout, first.name in dumped.stderr) == (True, True)


def test_a_newer_version_is_refused(lab):
    (segment,) = shutil.copytree(SAMPLE, lab.directory / "newer").glob("*.segment")
    data = segment.read_bytes()
    segment.write_bytes(data[:12] + b"\3" + data[13:])
    assert "upgrade flightrec" in lab.flightrec("dump", "newer", check=False).stderr


def test_patterns_leave_the_other_recorders_out(lab, finished):
    ring, whole = finished
    with flightrec.open(whole) as recording:
        wanted = [record for record in recording if record.recorder != "big"]
    names = sorted({record.recorder for record in wanted})
    spooled = lab.flightrec("spool", ring, "some", names[0].upper(), "|".join(names[1:]))
    with flightrec.open(lab.directory / "some") as recording:
        assert [record.key for record in recording] == [record.key for record in wanted]
        assert "only the recorders that match" in recording.notes[0]
    assert f"spooled {len(wanted):,} records" in spooled.stderr
    refused = lab.flightrec("spool", ring, "none", "bigg", check=False)
    assert "did you mean big?" in refused.stderr and not (lab.directory / "none").exists()


WAITS_TO_CRASH = r"""
#include "recorder.h"
#include <stdio.h>
#include <stdlib.h>
RECORDER(steps, 16, "");
int main(void) {
    record(steps, "before");
    puts("ready"), fflush(stdout), getchar();
    abort();
}"""


@pytest.mark.parametrize("has_ring_file", [True, False])
def test_a_spool_gets_the_schedule_at_the_end_or_says_why_not(lab, has_ring_file):
    """The last segment has been finished by then, as after a long silence."""
    program = lab.compile(WAITS_TO_CRASH)
    env = {launching.VARIABLE: launching.keep()}
    if has_ring_file:
        env["FLIGHTREC_DIR"] = "rings"
    running = lab.start(program, env=launching.environment(str(program), env))
    directory = str(lab.directory / "kept")
    tail = open_tail(ProcessMemory(running.pid))
    with closing(tail), closing(SpoolWriter(directory, tail, Limits(), print)) as writer:
        tail.poll()
        tail.settle_all()
        writer.add(tail.take(writer.block_slots))
        writer.finish()
        running.send()
        running.wait()
        tail.poll()
        writer.conclude()
    replayed = lab.flightrec("replay", directory, "--", program, check=False)
    if has_ring_file:
        assert (replayed.returncode, replayed.stderr) == (-signal.SIGABRT, "")
    else:
        assert replayed.returncode == 1 and "add --keep to `run`" in replayed.stderr
