import csv
import io
import json
import sys
import time

import pytest

import flightrec
from flightrec.history.base import Window
from flightrec.sources import open_source
from flightrec.stores.snapshot import write_snapshot
from support import ROOT, build_library

# Children take turns with their parent, so that the numbers in the messages rise with true time.
FAMILY = r"""
#include "flightrec.h"
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
RECORDER(turns, 256, "");
static int turn;
static void save(const char *name, int number) {
    char path[32];
    snprintf(path, sizeof path, "%s%d.saved", name, number);
    if (!getenv("FLIGHTREC_DIR") && flightrec_save(path)) abort();
}
int main(int count, char **words) {
    int children = count > 1 ? atoi(words[1]) : 0;
    for (int child = 0; child < children; child++, turn += 3) {
        record(turns, "%d parent", turn++);
        if (!fork()) {
            record(turns, "%d child", turn++);
            if (!fork()) {
                record(turns, "%d grandchild", turn);
                save("grandchild", child);
                return 0;
            }
            wait(NULL);
            record(turns, "%d child", turn + 1);
            save("child", child);
            return 0;
        }
        wait(NULL);
    }
    record(turns, "%d parent", turn);
    save("parent", 0);
}"""


@pytest.fixture(scope="module")
def family(module_lab):
    return module_lab.compile(FAMILY, name="family")


@pytest.fixture(scope="module")
def rings(module_lab, family):
    module_lab.run(family, "3", env={"FLIGHTREC_DIR": "family.rings"})
    return module_lab.directory / "family.rings"


def objects(result):
    return [json.loads(line) for line in result.lines]


def turns(lab, *words, **options):
    merged = lab.flightrec("merge", *words, "--recorder", "turns", "--format", "json", **options)
    return [each["args"][0] for each in objects(merged)]


def test_inherited_history_appears_once_under_its_writer(lab, family):
    lab.run(family, "2")
    saved = sorted(lab.directory.glob("*.saved"))
    merged = objects(lab.flightrec("merge", *saved, "--format", "json"))
    taken = [each for each in merged if each["recorder"] == "turns"]
    assert [each["args"][0] for each in taken] == list(range(9))
    assert all(each["pid"] == each["thread"] for each in merged)
    assert sum("forked from" in each["message"] for each in merged) == 4
    assert sum("started" in each["message"] for each in merged) == 1
    assert turns(lab, "child0.saved", "child1.saved") == [0, 1, 3, 4, 5, 7]


def test_every_kind_of_source_and_one_process_given_twice(lab, start):
    one, other = start(), start(ring_file=False)
    for program in (one, other, one, other):
        program.do("plain 2")
    lab.flightrec("save", one.pid, "early")
    one.do("plain 1")
    one.wait()
    lab.flightrec("spool", one.ring, "spooled")
    sources = ["early", one.ring, "spooled", other.pid, lab.gcore(other)]
    lines = lab.flightrec("merge", *sources, "--recorder", "big").lines
    pids = [int(line.split()[1].rpartition(".")[2]) for line in lines]
    assert pids == [one.pid] * 2 + [other.pid] * 2 + [one.pid] * 2 + [other.pid] * 2 + [one.pid]


def test_a_stepped_clock_changes_no_order_within_a_boot(lab, start, stepping_clock):
    stepped, steady = start(LD_PRELOAD=stepping_clock, STEP_FILE="step"), start()
    for round in range(4):
        stepped.do("plain 200 1 10000")
        steady.do("plain 200")
        if round == 1:
            (lab.directory / "step").touch()
    merged = objects(lab.flightrec("merge", "rings", "--recorder", "big", "--format", "json"))
    assert [each["pid"] for each in merged] == ([stepped.pid] * 200 + [steady.pid] * 200) * 4
    assert merged[-201]["time"] < merged[0]["time"]


@pytest.mark.parametrize("is_witnessed", [True, False])
def test_charts_leave_out_a_step_of_the_clock(lab, start, stepping_clock, is_witnessed):
    began, early = time.time(), start(LD_PRELOAD=stepping_clock, STEP_FILE="step")
    early.do("plain 200 1 2000")
    (lab.directory / "step").touch()
    start(LD_PRELOAD=stepping_clock, STEP_FILE="step").do("plain 200 1 2000")
    early.do(f"plain {200 * is_witnessed} 1 2000")
    took = time.time() - began
    for verb in ("export", "merge"):
        lab.flightrec(verb, "rings", "--grep", "plain", "--format", "perfetto", "-o", "trace.json")
        events = json.loads((lab.directory / "trace.json").read_text())["traceEvents"]
        times = [event["ts"] / 1e6 for event in events if event["name"].startswith("plain")]
        assert len(times) == 400 + 200 * is_witnessed
        assert times == sorted(times)
        assert 0.2 < times[-1] - times[0] < took


def test_hosts_are_aligned_by_wall_clock_and_offset(lab, rings):
    for path in rings.iterdir():
        with open_source(str(path)) as history:
            records = list(history)
            if history.process.ancestors:  # as if on another host, whose clock is 90 s ahead
                history.process.host, history.process.boot_id = "far", "another boot"
                records = [
                    r._replace(time_ns=r.time_ns + 90 * 10**9, ticks=r.ticks // 2) for r in records
                ]
            write_snapshot(lab.directory / f"{path.name}.frec", history, records)
    sources = list(lab.directory.glob("*.frec"))
    assert turns(lab, *sources) == [0, 4, 8, 12, 1, 2, 3, 5, 6, 7, 9, 10, 11]
    assert turns(lab, *sources, "--offset", "far=-1.5min") == list(range(13))
    lab.flightrec("merge", *sources, "--offset", "far=-90", "--format", "snapshot", "-o", "all")
    assert turns(lab, "all") == list(range(13))
    unknown = lab.flightrec("merge", *sources, "--offset", "fur=1s", check=False)
    assert (unknown.returncode, unknown.stdout, "far" in unknown.stderr) == (1, "", True)
    assert lab.flightrec("merge", *sources, "--offset", "3s", check=False).returncode == 2


def test_many_sources_need_few_descriptors(lab, family):
    lab.run(family, "40")
    command = "ulimit -n 24; exec flightrec merge *.saved --recorder turns"
    lines = lab.run("sh", "-c", command).lines
    assert [int(line.split()[-2]) for line in lines] == list(range(161))
    assert lab.run("sh", "-c", command + " --tail 50").lines == lines[-50:]


def test_an_unreadable_source_does_not_stop_the_rest(lab, rings):
    (lab.directory / "junk").write_text("no records here")
    done = lab.flightrec("merge", "junk", rings, "absent", "--recorder", "turns", check=False)
    assert (done.returncode, len(done.lines)) == (1, 13)
    assert [line.split()[3] for line in done.stderr.splitlines()] == ["junk:", "absent:"]
    ring = next(rings.iterdir())
    assert "would be lost" in lab.flightrec("merge", rings, "-o", ring, check=False).stderr


def test_a_directory_is_a_source_for_other_verbs(lab, rings):
    merged = lab.flightrec("merge", rings)
    assert lab.flightrec("dump", rings).lines == merged.lines
    lab.flightrec("save", rings, "all")
    assert lab.flightrec("dump", "all").lines == merged.lines
    taken = objects(lab.flightrec("dump", rings, "turns", "--format", "json"))
    for source in (rings, "all"):
        between = ["--since", taken[3]["time"], "--until", taken[9]["time"], "--format", "json"]
        assert objects(lab.flightrec("dump", source, "turns", *between)) == taken[3:10]
        reached = lab.flightrec("wallclock", source, taken[6]["time"], "--format", "json")
        assert objects(reached) == [taken[6]]
    assert json.loads(lab.flightrec("status", rings, "--format", "json").stdout)["kept"] == len(
        merged.lines
    )


def test_every_window_of_a_timeline_is_a_part_of_the_whole(lab, start):
    programs = [start(), start()]
    for program in programs:
        program.send("plain 150 2 20000\nfast 600\n")
    for program in programs:
        program.wait()
    with open_source(str(lab.directory / "rings")) as history:
        whole = [(r.key, r.pid, r.order) for r in history]
        assert whole == sorted(whole)
        assert [(r.key, r.pid, r.order) for r in history.records(reverse=True)] == whole[::-1]
        for at in range(0, len(whole) - 70, 61):
            window = Window(None, whole[at][0], whole[at + 70][0])
            assert [r.key for r in history.records(window)] == [w[0] for w in whole[at : at + 71]]
            assert history.newest(window).key == window.last


def test_exports_name_every_process(lab, rings):
    lab.flightrec("merge", rings, "--format", "perfetto", "-o", "trace.json")
    events = json.loads((lab.directory / "trace.json").read_text())["traceEvents"]
    with flightrec.open(rings) as recording:
        assert {event["pid"] for event in events} == {record.pid for record in recording}
    lab.flightrec("merge", rings, "--format", "paje", "-o", "paje.trace")
    assert "12 parent" in lab.run("pj_dump", "paje.trace").stdout


def test_formulas_stay_text_in_csv_and_numbers_stay_numbers(lab):
    program = lab.compile("""
        #include "recorder.h"
        RECORDER(cells, 8, "");
        int main(void) {
            record(cells, "%s", "=1+2"); record(cells, "@SUM(A1)"); record(cells, "-2+3");
            record(cells, "%d", -5); record(cells, "%+.1f", 2.5);
        }""")
    lab.run(program, env={"FLIGHTREC_DIR": "rings"})
    merged = lab.flightrec("merge", "rings", "--recorder", "cells", "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(merged.stdout)))
    assert [row["message"] for row in rows] == ["'=1+2", "'@SUM(A1)", "'-2+3", "-5", "+2.5"]
    assert rows[1]["format"] == "'@SUM(A1)"


def test_the_forking_example_reads_as_one_timeline(lab):
    build_library()
    env = {"PYTHON": sys.executable, "PYTHONPATH": ROOT / "py"}
    lines = lab.run(ROOT / "examples" / "forking" / "run.sh", "work", env=env).lines
    texts = [line.partition("] ")[2] for line in lines]
    assert [text for text in texts if text != "worker: the client is gone"] == [
        "server: listening",
        *("client: asking for twice 1", "server: accepted client 1", "worker: doubling 1"),
        "client: got 2",
        *("client: asking for twice 20", "server: accepted client 2", "worker: doubling 20"),
        "logging: info: got b'40\\n'",
        *("client: asking for twice 300", "server: accepted client 3", "worker: doubling 300"),
        *("client: got 600", "client: hanging", "server: all workers have ended"),
    ]
    assert texts[-2] == "worker: the client is gone"
    assert len({line.split()[1] for line in lines}) == 7


def test_stats_and_plots_of_several_processes_share_one_clock(lab, start):
    first = start()
    first.do("plain 200 1 1000")
    start().do("plain 1")
    taken = objects(lab.flightrec("dump", "rings", "big", "--format", "json"))
    with flightrec.open(lab.directory / "rings") as recording:
        times = [record.time_ns for record in recording.records("big")]
    stats = json.loads(lab.flightrec("stats", "rings", "big", "--format", "json").stdout)
    assert stats["period_ns"] == pytest.approx(times[-1] - times[0], abs=10**6)
    assert taken[-1]["elapsed"] < taken[-2]["elapsed"]
    assert "at the cursor 0" in lab.flightrec("plot", "rings", "big.1").stdout
    assert [(row["recorder"], row["count"]) for row in stats["recorders"]] == [("big", len(taken))]
    assert len(stats["sites"]) == 1
    assert "not traced" in lab.flightrec("locks", "rings", check=False).stderr


def test_what_one_source_lost_and_another_has_is_not_missing(lab, start):
    program = start()
    program.do("late 1000")
    lab.flightrec("save", program.pid, "early")
    program.do("late 1000")
    lab.flightrec("save", program.pid, "later")
    whole = lab.flightrec("merge", "early", "later", "--recorder", "late")
    assert (len(whole.lines), whole.stderr) == (2000, "")
    program.do("late 1500")
    gapped = lab.flightrec("merge", "early", "later", program.ring, "--recorder", "late")
    assert len(gapped.lines) == 3024
    assert "476 records overwritten (late)" in gapped.stderr


def test_a_saved_timeline_keeps_programs_of_one_pid_apart(lab):
    program = lab.compile("""
        #include "recorder.h"
        #include <unistd.h>
        RECORDER(turns, 8, "");
        int main(int count, char **words) {
            record(turns, "%d", 2 * count - 2), record(turns, "%d", 2 * count - 1);
            return count == 1 && execl(words[0], words[0], "again", NULL);
        }""")
    lab.run(program, env={"FLIGHTREC_DIR": "rings"})
    lab.flightrec("save", "rings", "all")
    assert turns(lab, "all") == [0, 1, 2, 3]
    assert lab.flightrec("dump", "all").lines == lab.flightrec("dump", "rings").lines
