import json
import re
import signal

import pytest

import flightrec
from flightrec.control.following.opening import open_tail
from flightrec.stores.layout.own import structs, tail_lanes, tailing
from flightrec.target.image import ImageMemory
from support import wait_until


def missed(text):
    return sum(int(n.replace(",", "")) for n in re.findall(r"missed ([\d,]+) record", text))


def messages(lines):
    return [line.partition(": ")[2] for line in lines]


@pytest.mark.parametrize(
    "setting",
    [
        {},
        {"FLIGHTREC_SCHEME": "shared"},
        {"FLIGHTREC_SCHEME": "per-thread"},
        {"FLIGHTREC_ORDER": "clock"},
    ],
    ids=lambda setting: "".join(setting.values()),
)
def test_what_is_followed_equals_the_dump(lab, start, background, setting):
    program = start(**setting)
    program.do("plain 5")
    follower = background("follow", program.ring)
    follower.wait_for("plain 4")
    program.do("mixed 300 2 3000", "late 3", "plain 5000 3 50000")
    program.kill()
    followed = follower.wait().check()
    assert followed.lines == lab.flightrec("dump", program.ring).lines
    assert len(followed.lines) > 16800
    assert followed.stderr == ""


@pytest.mark.parametrize("scheme", ["adaptive", "shared"])
def test_printed_and_missed_add_up_exactly(start, background, scheme):
    program = start(FLIGHTREC_SCHEME=scheme)
    program.do("tiny 1000")
    follower = background("follow", program.pid, "tiny")
    follower.wait_for("tiny 999")
    program.do("tiny 30000 2 100000", "tiny 500000")
    program.wait()
    followed = follower.wait().check()
    orders = [int(line[1:].split()[0]) for line in followed.lines]
    assert orders == sorted(set(orders))
    assert 0 < missed(followed.stderr) == 561000 - len(orders)
    assert f"{561000 - len(orders):,} records in all" in followed.stderr
    for message in messages(followed.lines):
        number = int(message.split()[1])
        assert message == f"tiny {number}" + ("" if number % 3 else " 2 3 4 5")


def test_a_process_without_a_ring_file_takes_its_last_records_with_it(start, background):
    program = start(ring_file=False)
    follower = background("follow", program.pid, "big", "--format", "json")
    program.do("mixed 2")
    wait_until(lambda: follower.stdout.count("\n") == 6)
    program.wait()
    followed = follower.wait().check()
    assert json.loads(followed.lines[3])["message"] == "text a and odd, No such file or directory"
    assert "FLIGHTREC_DIR" in followed.stderr
    assert followed.stderr.count("\n") == 1


def test_tail_limits_the_backlog_and_head_ends_the_watch(start, background):
    program = start()
    program.do("plain 50")
    follower = background(
        "follow", program.pid, "big|late", "--tail", "2", "--head", "4", "--grep", "[19]$"
    )
    follower.wait_for("plain 49")
    program.do("late 12")
    assert messages(follower.wait().check().lines) == ["plain 41", "plain 49", "late 1", "late 9"]


def test_bounds_may_lie_in_the_future(lab, start, background):
    program = start()
    program.do("plain 3")
    follower = background("follow", program.pid, "--since", "3", "--until", "5", "-o", "out")
    out = lab.directory / "out"
    wait_until(lambda: out.exists() and "plain 2" in out.read_text())
    program.do("late 9")
    follower.wait().check()
    assert messages(out.read_text().splitlines()) == ["plain 2", "late 0", "late 1"]
    assert lab.flightrec("follow", program.pid, "--since", "+1h", "--until", "-5s").lines == []


def test_it_ends_at_a_signal_and_when_its_reader_leaves(lab, start, background):
    program = start()
    program.do("plain 1")
    follower = background("follow", program.pid)
    follower.wait_for("plain 0")
    follower.signal(signal.SIGINT)
    assert (follower.wait().returncode, follower.stderr) == (130, "")
    piped = lab.run("sh", "-c", f"flightrec follow {program.pid} big | head -1")
    assert (messages(piped.lines), piped.stderr) == (["plain 0"], "")


def test_a_source_that_cannot_change_is_refused(lab, start):
    lab.flightrec("save", start().ring, "saved")
    refused = lab.flightrec("follow", "saved", check=False)
    assert refused.returncode == 1
    assert "give a process id or a ring file" in refused.stderr


def test_a_directory_stands_for_its_only_running_process(lab, start):
    def followed(count):
        return messages(lab.flightrec("follow", "rings", "big", "--head", count).lines)

    before_restart = start()
    before_restart.do("plain 1")
    assert followed(1) == ["plain 0"]
    before_restart.kill()
    assert followed(1) == ["plain 0"]
    start().do("plain 2")
    (lab.directory / "rings" / "died-early.ring").touch()
    assert followed(2) == ["plain 0", "plain 1"]
    start()
    assert "2 processes" in lab.flightrec("spool", "rings", "kept", check=False).stderr


class Unpublished(ImageMemory):
    """Shows one lane's head as it was, as if its writer had been preempted before publishing."""

    frozen = None

    def read(self, address, size):
        data = super().read(address, size)
        if self.frozen and address == self.frozen[0] and size == structs.LANE.size:
            return self.frozen[1]
        return data


@pytest.mark.parametrize("comes_in_time", [True, False])
def test_a_missing_number_holds_later_ones_back_briefly(start, monkeypatch, comes_in_time):
    now = [1000.0]
    monkeypatch.setattr(tailing.time, "monotonic", lambda: now[0])
    program = start()
    program.do("late 1")
    memory = Unpublished(str(program.ring))
    tail = open_tail(memory)

    def orders_after(seconds):
        tail.poll()
        now[0] += seconds
        tail.poll()
        kept = tail.take(1000)
        return [r.order for r in tail.history_of(kept).records() if not r.suborder] if kept else []

    assert orders_after(1) == [1]
    (late,) = (each for each in tail.recorders if each.name == "late")
    entry = structs.RECORDER.unpack(
        memory.read(late.entry_address, structs.RECORDER.size), tail.abi
    )
    memory.frozen = entry.lanes, memory.read(entry.lanes, structs.LANE.size)
    program.do("late 1", "plain 2")
    assert orders_after(0.5) == []
    if not comes_in_time:
        assert orders_after(1) == [3, 4]
    memory.frozen = None
    assert orders_after(0) == ([2, 3, 4] if comes_in_time else [])
    assert tail.tally(late).overwritten == (not comes_in_time)


def test_fast_records_are_placed_as_in_a_dump_across_slices(start):
    program = start()
    program.do("fast 2000", "plain 1")
    program.wait()
    tail = open_tail(ImageMemory(str(program.ring)))
    tail.poll()
    followed = []
    while kept := tail.take(100):
        followed += tail.history_of(kept).records()
    with flightrec.open(program.ring) as dumped:
        assert [r[:5] for r in followed] == [r[:5] for r in dumped]


def test_a_long_record_at_the_edge_of_a_read_keeps_its_strings(start, monkeypatch):
    monkeypatch.setattr(tail_lanes, "_READ_SLOTS", 5)
    program = start()
    program.do("mixed 40")
    program.wait()
    with open_tail(ImageMemory(str(program.ring))) as tail, flightrec.open(program.ring) as dumped:
        tail.poll()
        followed = tail.history_of(tail.take(1 << 20))
        assert [record.message for record in followed] == [record.message for record in dumped]


def test_the_original_library_can_be_followed_but_not_spooled(lab, background):
    source = """
        #include "original_layout.h"
        #include <stdio.h>
        ORIGINAL_RECORDER(net, 8, "")
        int main(void) {
            for (int i = 0; puts("ready"), fflush(stdout), getchar() != EOF; i++)
                ORIGINAL_RECORD(net, "step %d", i);
        }"""
    program = lab.start(lab.compile(source, "original_library.c", link=None))
    assert "follow -o FILE" in lab.flightrec("spool", program.pid, "kept", check=False).stderr
    follower = background("follow", program.pid, "net")
    for last, count in ((1, 2), (31, 30)):
        program.send("\n" * count)
        follower.wait_for(f"step {last}\n")
    program.wait()
    followed = follower.wait().check()
    steps = [int(line.split()[-1]) for line in followed.lines]
    assert steps == sorted(set(steps))
    assert len(steps) + missed(followed.stderr) == 32
