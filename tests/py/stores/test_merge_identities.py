"""Merges of processes that look alike, or whose clocks and counts only seem to be the same."""

import json
import os

import pytest

import flightrec
from flightrec.history.base import Window
from flightrec.history.model import Tally
from flightrec.history.numbers import key_after, key_before
from flightrec.sources import open_source
from flightrec.stores.merging.timeline import MergedHistory
from flightrec.stores.snapshot import write_snapshot

# Each argument is a step: "a40" or "b40" records so often, "f" lets a child do the steps up to its
# "x" first, and "s" saves.
SCRIPTED = r"""
#include "flightrec.h"
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
RECORDER(a, 8, "");
RECORDER(b, 16, "");
int main(int count, char **words) {
    for (int at = 1; at < count; at++) {
        char kind = *words[at], *rest = words[at] + 1;
        for (int i = 0; kind == 'a' && i < atoi(rest); i++) record(a, "%s", getenv("WHO"));
        for (int i = 0; kind == 'b' && i < atoi(rest); i++) record(b, "%d", i);
        if (kind == 's' && flightrec_save(rest)) abort();
        if (kind == 'x') return 0;
        if (kind == 'f' && fork()) {
            wait(NULL);
            for (int depth = 1; depth; depth += (*words[at] == 'f') - (*words[at] == 'x')) at++;
        }
    }
}"""


@pytest.fixture(scope="module")
def scripted(module_lab):
    return module_lab.compile(SCRIPTED, name="scripted")


@pytest.fixture
def unshare(lab):
    def words(*options):
        command = ["unshare", "--fork", *(["--map-root-user"] if os.getuid() else []), *options]
        if lab.run(*command, "true", check=False).failed:
            pytest.skip("this system gives no such namespace")
        return command

    return words


def merged(lab, *sources):
    done = lab.flightrec("merge", *sources, "--recorder", "a", "--format", "json")
    return [json.loads(line) for line in done.lines], done.stderr


def test_records_at_one_position_keep_their_order(lab, scripted):
    lab.run(scripted, "a1", "sone")
    with open_source(str(lab.directory / "one")) as history:
        like = history.newest()
        keys = [(n, k) for n in range((1 << 18) - 3, (1 << 18) + 3) for k in (0, 1, 15, 16, 17)]
        for identity in (1, 2):
            history.process.identity = identity
            records = [like._replace(order=n, suborder=k) for n, k in keys]
            write_snapshot(lab.directory / f"{identity}.ring", history, records)
    (lab.directory / "one").unlink()
    with open_source(str(lab.directory)) as history:
        whole = list(history)
        places = [record.key for record in whole]
        assert [record[:2] for record in whole] == keys * 2
        assert places == sorted(set(places))
        for before, after in zip(places, places[1:]):
            assert history.oldest(Window(first=key_after(before))).key == after
            assert history.newest(Window(last=key_before(after))).key == before


@pytest.mark.parametrize("clock", ["monotonic", None])
def test_time_namespaces(lab, scripted, unshare, clock):
    for who, shift in enumerate((9000, 0, 50000, 300)):
        words = unshare("--time", f"--monotonic={shift}", f"--boottime={shift}")
        lab.run(*words, scripted, "a1", f"s{who}", env={"WHO": who, "FLIGHTREC_CLOCK": clock})
    records, notes = merged(lab, "0", "1", "2", "3")
    assert [each["message"] for each in records] == list("0123")
    assert "time namespaces" in notes or not clock


def test_a_step_of_the_wall_clock_is_no_other_monotonic_clock(lab, scripted, stepping_clock):
    env = {"LD_PRELOAD": stepping_clock, "STEP_FILE": "step", "FLIGHTREC_CLOCK": "monotonic"}
    for who in "01":
        lab.run(scripted, "a1", f"s{who}", env={"WHO": who, **env})
        (lab.directory / "step").touch()
    records, notes = merged(lab, "1", "0")
    assert ([each["message"] for each in records], notes) == (["0", "1"], "")


@pytest.mark.parametrize("is_first_release", [False, True])
def test_a_counter_that_was_reset(lab, scripted, is_first_release):
    for who in "01":
        lab.run(scripted, "a1", f"s{who}", env={"WHO": who})
        with open_source(str(lab.directory / who)) as history:
            zero = history.oldest().ticks - 1000 if who == "1" else 0
            records = [record._replace(ticks=record.ticks - zero) for record in history]
            if is_first_release:
                history.process.uptime_ns = None
            write_snapshot(lab.directory / f"{who}.frec", history, records)
    records, notes = merged(lab, "0.frec", "1.frec")
    assert [each["message"] for each in records] == ["0", "1"]
    assert "after a reset" in notes


def test_containers_with_one_host_name_and_pid_stay_apart(lab, scripted, unshare):
    for who in ("early", "late"):
        lab.run(*unshare("--pid"), scripted, "a2", f"s{who}", env={"WHO": who})
    lab.flightrec("merge", "late", "early", "--format", "snapshot", "-o", "both")
    records, _ = merged(lab, "both")
    assert [(each["pid"], each.get("namesake")) for each in records] == [(1, None)] * 2 + [
        (1, 2)
    ] * 2
    with flightrec.open(lab.directory / "both") as recording:
        assert list(recording.dicts("a")) == records
    lines = lab.flightrec("dump", "both", "a").lines
    assert [line.split()[1] for line in lines] == ["scripted.1"] * 2 + ["scripted#2.1"] * 2
    assert "scripted#2.1" in lab.flightrec("list", "both").stdout
    assert "late" in lab.flightrec("goto", "both", lines[-1], "--format", "json").stdout
    lab.flightrec("merge", "early", "late", "--format", "perfetto", "-o", "trace.json")
    events = json.loads((lab.directory / "trace.json").read_text())["traceEvents"]
    assert len({event["pid"] for event in events}) == 2


@pytest.mark.parametrize(
    ("script", "written"),
    [
        ("a100 f a3 s1 x f a50 s2 x a2 s0", 155),
        ("a100 b100 f a30 b70 s1 x f b2 s2 x a40 s0", 342),
        ("a100 f a3 s1 x a20 f a50 s2 x", 173),  # without the parent
        ("a100 b3 s0 a9 f a30 f a11 b40 s1 x a1 s2 x", 194),  # the parent is given as it once was
    ],
)
def test_what_was_lost_before_a_fork_is_counted_once(lab, scripted, script, written):
    lab.run(scripted, *script.split(), env={"WHO": "x"})
    (lab.directory / "all").mkdir()
    for path in lab.directory.glob("[012]"):
        path.rename(lab.directory / "all" / f"{path.name}.ring")
    lab.flightrec("save", "all", "saved")
    lab.flightrec("merge", "saved", "--tail", "3", "--format", "snapshot", "-o", "selected")
    for source in ("all", "saved", "selected"):
        with flightrec.open(lab.directory / source) as recording:
            assert recording.tally("a|b")[:2] == (written, len(list(recording.records("a|b"))))
            assert recording.tally().kept == len(list(recording))


@pytest.mark.parametrize(
    ("script", "written", "is_doubted"),
    [
        ("a100 f a3 s1 x a2 s0", 105, False),
        ("a100 b3 f a30 b1 s1 x a2 s0", 132, True),
        ("a100 f a30 s1 x f a50 s2 x s0", 180, True),
        ("a100 f a30 s1 x a20 s0", None, True),  # neither has a record from before the fork
    ],
)
def test_in_clock_order_a_count_is_right_or_has_a_note(lab, scripted, script, written, is_doubted):
    lab.run(scripted, *script.split(), env={"WHO": "x", "FLIGHTREC_ORDER": "clock"})
    sources = sorted(lab.directory.glob("[012]"))
    notes = lab.flightrec("merge", *sources, "--format", "snapshot", "-o", "all").stderr
    assert ("a: what was lost before a fork" in notes) == is_doubted
    assert "overwritten (a)" in notes
    with flightrec.open(lab.directory / "all") as recording:
        assert written in (None, recording.tally("a").written)


@pytest.mark.parametrize("dropped", [(0, 2), (2, 2)])
def test_what_parent_and_child_both_count_as_dropped_has_a_note(lab, scripted, dropped):
    lab.run(scripted, *["a1", "f", "a1", "s1", "x", "s0"], env={"WHO": "x"})
    sources = [open_source(str(lab.directory / name)) for name in "01"]
    for source, count in zip(sources, dropped):
        source.tally = {
            each: Tally(tally.written + count, tally.kept, count) if each.name == "a" else tally
            for each, tally in zip(source.recorders, map(source.tally, source.recorders))
        }.get
    with MergedHistory(list(zip("01", sources))) as history:
        assert sum(history.tally(each).dropped for each in history.recorders) == sum(dropped)
        assert any("too high" in note for note in history.notes) == all(dropped)
