"""Kept plus lost equals written, whatever happens to recorders, disks and directories."""

import json
import os
import re
import shutil
import signal
from contextlib import closing

import pytest

import flightrec
from flightrec.control.following.opening import open_tail
from flightrec.stores.spool import writer as spool_writer
from flightrec.stores.spool.directory import Limits
from flightrec.target.image import ImageMemory
from support import wait_until


@pytest.fixture(scope="module")
def connections(module_lab):
    return module_lab.compile("connections.c", name="connections")


def counts(source):
    """The program's records that can be read, and those that are said to have been written."""
    with flightrec.open(source) as recording:
        records, tally, notes = list(recording), recording.tally(), notes_in(source)
    assert tally.kept == len(records)
    return sum(not record.suborder for record in records), tally.written - notes


def notes_in(source):
    with flightrec.open(source) as recording:
        return recording.tally("recorder_process").written


def written_to(directory):
    try:
        return counts(directory)[1]
    except flightrec.FlightrecError:
        return 0


def status(lab, source):
    return json.loads(lab.flightrec("status", source, "--format", "json").stdout)


def spooled_and_missed(text):
    found = re.search(r"spooled ([\d,]+) records? to .* and missed ([\d,]+)", text)
    return [int(number.replace(",", "")) for number in found.groups()]


def test_destroyed_recorders_are_counted_in_every_source(lab, start, connections):
    program = start(program=connections)
    program.do("300 6 0")
    core = lab.gcore(program)
    assert counts(program.pid)[1] == 1800
    program.wait()
    lab.flightrec("save", core, "saved")
    lab.flightrec("spool", program.ring, "spooled")
    sources = [core, program.ring, lab.directory / "saved", lab.directory / "spooled"]
    assert [counts(source)[1] for source in sources] == [1800] * 4
    assert "<destroyed>" in lab.flightrec("dump", "saved").stderr
    assert status(lab, "saved")["complete_from"] == 1797


@pytest.mark.parametrize("verb", ["spool", "follow"])
def test_recorders_that_come_and_go_unseen(lab, start, background, connections, verb):
    program = start(program=connections)
    program.do("1 1 0")
    reader = background(verb, program.ring, *(["kept"] if verb == "spool" else ["-o", "kept"]))
    wait_until((lab.directory / "kept").exists)
    program.do("200 3 1000", "2000 7 0", "100 6 1000")
    program.wait()
    told, written = reader.wait().check().stderr, 1 + 600 + 14000 + 600
    if verb == "spool":
        assert sum(spooled_and_missed(told)) == written + notes_in(program.ring)
        assert counts(lab.directory / "kept") == (
            spooled_and_missed(told)[0] - notes_in(program.ring),
            written,
        )
    else:
        missed = int(re.search(r"([\d,]+) records in all", told)[1].replace(",", ""))
        assert (lab.directory / "kept").read_text().count("request") + missed == written


@pytest.mark.parametrize("limit", [None, 16 << 10])
def test_a_spooler_forgets_closed_connections(lab, start, connections, monkeypatch, limit):
    """Also when it starts again in the middle, and when old segments go."""
    monkeypatch.setattr(spool_writer, "_MOST_DESTROYED", 40)
    program, directory = start(program=connections), lab.directory / "kept"
    for turn in (1, 2):
        tail = open_tail(ImageMemory(str(program.ring), None, None))
        with (
            closing(tail),
            closing(spool_writer.SpoolWriter(str(directory), tail, Limits(limit), print)) as writer,
        ):
            for count in [10, 10, 50] * 6:
                program.do(f"{count} 5 0")
                tail.poll()
                tail.settle_all()
                while kept := tail.take(writer.block_slots):
                    writer.add(kept)
                tail.ledger.release()
                assert len(tail.recorders) < 30
            writer.conclude()
        assert counts(directory)[1] == turn * 6 * 70 * 5
    assert bool(writer.directory.removed) == bool(limit)


def test_a_full_disk_still_takes_the_counts(lab, start):
    program = start()
    program.do("mixed 20000")
    program.wait()
    script = f"""
        mkdir disk && mount -t tmpfs -o size=200k none disk || exit 9
        flightrec spool {program.ring} disk/kept
        status=$?; cp -r disk/kept full
        mount -o remount,size=20m disk && flightrec spool {program.ring} disk/kept 2>/dev/null
        cp -r disk/kept continued; exit $status"""
    words = ["unshare", "--mount", *(["--map-root-user"] if os.getuid() else [])]
    if lab.run(*words, "true", check=False).failed:
        pytest.skip("this system gives no mount namespace")
    failed = lab.run(*words, "sh", "-c", script, check=False)
    assert (failed.returncode, "No space left" in failed.stderr) == (1, True)
    kept, written = counts(lab.directory / "full")
    assert 0 < kept < written == 60000
    assert spooled_and_missed(failed.stderr) == [kept + notes_in(program.ring), written - kept]
    assert "stopped early" in lab.flightrec("dump", "full", "--tail", "1").stderr
    kept, written = counts(lab.directory / "continued")
    assert counts(program.ring)[0] <= kept < written == 60000
    assert "stopped early" not in lab.flightrec("status", "continued").stdout


def test_a_limit_on_file_sizes_still_leaves_the_counts(lab, start):
    program = start()
    program.do("mixed 3000")
    program.wait()
    command = f"ulimit -f 60; exec flightrec spool {program.ring} full --segment-size 64K"
    assert lab.run("sh", "-c", command, check=False).returncode == 1
    kept, written = counts(lab.directory / "full")
    assert 0 < kept < written == 9000


@pytest.mark.parametrize("later", [0, 500])
def test_a_deleted_directory_is_made_again_and_its_records_counted(lab, start, background, later):
    program, directory = start(), lab.directory / "kept"
    program.do("plain 9000")
    spooler = background("spool", program.ring, directory, "--segment-size", "16K")
    wait_until(lambda: written_to(directory) == 9000)
    spooler.signal(signal.SIGSTOP)
    wait_until(lambda: ") T " in open(f"/proc/{spooler.pid}/stat").read())  # noqa: SIM115
    shutil.rmtree(directory)
    spooler.signal(signal.SIGCONT)
    wait_until(lambda: written_to(directory) > 0)
    program.do(f"plain {later}")
    program.wait()
    assert f"deleted {9000 + notes_in(program.ring):,} records" in spooler.wait().check().stderr
    with flightrec.open(directory) as recording:
        assert recording.tally("big")[:2] == (9000 + later, later)
        assert len(list(recording)) == later


def test_a_segment_is_on_the_disk_before_it_is_called_finished(lab, start):
    program = start()
    program.do("plain 9000")
    program.wait()
    words = ["flightrec", "spool", program.ring, "kept", "--segment-size", "16K"]
    lab.run("strace", "-fy", "-o", "calls", "-e", "trace=fsync,/^rename", *words)
    calls = re.findall(r"(fsync|rename)\w*\(.*?kept(/\w+)?", (lab.directory / "calls").read_text())
    names = [f"/{path.stem}" for path in sorted(lab.directory.glob("kept/*.segment"))]
    assert len(names) > 1
    assert calls == [c for n in names for c in (("fsync", n), ("rename", n), ("fsync", ""))]


def test_a_spool_is_complete_only_after_its_last_gap(lab, start):
    program = start()
    program.do("late 100")
    with closing(open_tail(ImageMemory(str(program.ring), None, None))) as tail:
        writer = spool_writer.SpoolWriter(str(lab.directory / "kept"), tail, Limits(), print)
        with closing(writer):
            for command in ("plain 300", "late 5000", "plain 300", "plain 300"):
                program.do(command)
                tail.poll()
                tail.settle_all()
                while kept := tail.take(256):
                    writer.add(kept)
            writer.conclude()
    lab.flightrec("save", "kept", "saved")
    with flightrec.open(lab.directory / "kept") as recording:
        after_gap = next(record.order for record in recording if record.order > 400)
    assert after_gap > 4000
    assert {status(lab, each)["complete_from"] for each in ("kept", "saved")} == {after_gap}


def test_status_says_none_only_where_a_fault_would_show(lab, start):
    def fault(source):
        return re.search(r"Fault: +(\w+)", lab.flightrec("status", source).stdout)[1]

    program = start()
    program.do("plain 1")
    lab.flightrec("save", program.pid, "alive")
    assert [fault(each) for each in (program.pid, program.ring, "alive")] == ["none"] * 3
    program.kill()
    lab.flightrec("save", program.ring, "killed")
    lab.flightrec("spool", program.ring, "spooled")
    assert [fault(each) for each in (program.ring, "killed", "spooled")] == ["unknown"] * 3
    assert status(lab, "killed")["fault_known"] is False
    source = """
        #include "recorder.h"
        #include <signal.h>
        #include <stdio.h>
        int main(void) {
            recorder_dump_on_common_signals(0, 0);
            puts("ready"), fflush(stdout), raise(SIGSEGV);
        }"""
    crashing = start(program=lab.compile(source))
    crashing.wait()
    text = lab.flightrec("status", "rings").stdout
    assert re.search(rf"Fault: +SIGSEGV .*of process {crashing.pid}\n +unknown for 1 of 2", text)


def test_a_spool_and_its_ring_file_count_destroyed_recorders_once(lab, start, connections):
    program = start(program=connections)
    program.do("40 3 0")
    with closing(open_tail(ImageMemory(str(program.ring), None, None))) as tail:
        writer = spool_writer.SpoolWriter(str(lab.directory / "kept"), tail, Limits(), print)
        with closing(writer):
            tail.poll()
            tail.settle_all()
            writer.add(tail.take(writer.block_slots))
            writer.conclude()
    program.do("60 3 0")
    lab.flightrec("merge", "kept", program.ring, "--format", "snapshot", "-o", "both")
    assert counts(lab.directory / "both") == (2 * counts(program.ring)[0], 300)
