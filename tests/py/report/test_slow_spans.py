"""`--slower-than` for the selecting verbs, and `stats --slowest` and `--by`."""

import json
from collections import Counter
from random import Random

import pytest

from flightrec.base.scratch import Scratch
from flightrec.base.values import Pointer, Text
from flightrec.commands.converters import duration
from flightrec.control.following.slow import SlowGate
from flightrec.history.batches import rounds_of
from flightrec.history.joined import EmptyHistory, JoinedHistory, listed
from flightrec.history.kernel_events import Kind
from flightrec.history.model import Process, Record, RecorderInfo, Site, Tally
from flightrec.history.runs import Runs
from flightrec.history.selection import Selection
from flightrec.history.spans import SpanStacks
from flightrec.history.thread_ends import THREAD_LIVES
from flightrec.report.analysis import groups
from flightrec.report.analysis.call_tree import call_trees, without_short
from flightrec.report.analysis.naming import AddressNames
from flightrec.report.analysis.statistics import Statistics
from support.processes import command_directory

PROCESS = Process(pid=1)
APP = RecorderInfo("app", "", 1 << 20, PROCESS)
PLAIN, MARKED_END = Site("step"), Site("done", mark="<")
LINKED_END = Site("end", mark="<", linked=True)
BEGINS = [Site(name + " %d", mark=">") for name in "abc"]
ENTER = Site("enter %p", function="__cyg_profile_func_enter", mark=">", linked=True)
LEAVE = Site("leave %p", function="__cyg_profile_func_exit", mark="<", linked=True)


def history_of(records, overwritten=0):
    tally = Tally(len(records) + overwritten, len(records))
    return JoinedHistory(EmptyHistory(PROCESS, []), [listed(records)], {APP: tally})


def story(*steps):
    """Each step is (time, thread, site, depth), and then the link if there is one."""
    return [
        Record(n, 0, None, time, None, APP, site, thread, (n,) * (site.mark == ">"), *more)
        for n, (time, thread, site, *more) in enumerate(steps, 1)
    ]


def slower(records, limit, overwritten=0, **more):
    found = Selection(slower_than_ns=limit, **more).records(history_of(records, overwritten))
    return [record.order for record in found]


def random_run(seed, mischief):
    """Spans, marks and calls of three threads. Mischief loses ends, or ends spans out of turn."""
    rng, records, now = Random(seed), [], 0
    stacks, depths, thread = {1: [], 2: [], 3: []}, Counter(), 1
    for order in range(1, 1500):
        now += rng.choice([1, 2, 3, 50])
        thread = rng.choice([*[thread] * 6, *stacks])
        stack, choice = stacks[thread], rng.random()
        record = Record(order, 0, None, now, None, APP, PLAIN, thread, (), depths[thread])
        if choice < 0.4 and len(stack) < 6:
            site = rng.choice([*BEGINS, ENTER])
            link = (thread << 20) - 64 * len(stack) if site is ENTER else 0
            record = record._replace(site=site, args=(Pointer(rng.choice([16, 32])),), error=link)
            stack.append(record)
            depths[thread] += 1
        elif choice < 0.85 and stack:
            if rng.random() < mischief:
                stack = rng.choice([each for each in stacks.values() if each])
                rng.shuffle(stack)
            begin = stack.pop()
            depths[thread] = max(depths[thread] - 1, 0)
            if begin.site is ENTER:
                link = begin.link + 17 * (begin.args[0] == 32)
                record = record._replace(site=LEAVE, args=begin.args, error=link)
            elif begin.site is BEGINS[0]:
                record = record._replace(site=MARKED_END)
            else:
                record = record._replace(site=LINKED_END, error=begin.order)
            record = record._replace(depth=depths[thread])
        records.append(record)
    return records


def paired_singly(records):
    stacks = SpanStacks()
    for record in records:
        stack = stacks[PROCESS, record.thread]
        if record.site.mark == ">":
            stack.begin(record)
        elif record.site.mark and (span := stack.end(record)[0]):
            yield span, record


@pytest.mark.parametrize("mischief", [0, 0.02, 0.3])
@pytest.mark.parametrize("seed", range(6))
def test_spans_pair_in_bulk_as_they_do_singly(seed, mischief):
    records = random_run(seed, mischief)[100:]
    expected = set()
    for span, end in paired_singly(records):
        took = end.elapsed_ns - span.begin.elapsed_ns
        expected.add((span.begin.order, end.order, took, max(took - span.inner_ns, 0)))
    summary = Statistics(rounds_of(records, 200), AddressNames(), 10**6).summary()
    keys = "order", "end_order", "duration_ns", "self_ns"
    listed_all = [tuple(each[key] for key in keys) for each in summary["slowest"]]
    assert listed_all == sorted(expected, key=lambda each: (-each[2], each[0]))
    few = Statistics(rounds_of(records, 200), AddressNames(), 7).summary()
    assert few["slowest"] == summary["slowest"][:7]


@pytest.mark.parametrize("seed", range(4))
def test_a_total_is_the_time_that_its_spans_cover(seed):
    records, covered = random_run(seed, 0), {}
    for span, end in paired_singly(records):
        name = hex(span.function) if span.function else span.begin.site.format
        moments = range(span.begin.elapsed_ns, end.elapsed_ns)
        covered.setdefault(name, set()).update((end.thread, each) for each in moments)
    summary = Statistics(rounds_of(records, 200), AddressNames()).summary()
    totals = {row["name"]: row["total_ns"] for row in summary["spans"] + summary["functions"]}
    assert totals == {name: len(moments) for name, moments in covered.items()}


@pytest.mark.parametrize("limit", [0, 60, 400, 3000])
@pytest.mark.parametrize("seed", range(3))
def test_the_records_inside_slow_spans_are_selected(seed, limit):
    records = random_run(seed, 0)
    ends = {span.begin.order: end for span, end in paired_singly(records)}
    expected = set()
    for begin in (each for each in records if each.site.mark == ">"):
        end = ends.get(begin.order, records[-1])
        if end.elapsed_ns - begin.elapsed_ns > limit:
            inside = records[begin.order - 1 : end.order]
            expected.update(each.order for each in inside if each.thread == begin.thread)
    assert slower(records, limit) == sorted(expected)
    own = [order for order in sorted(expected) if records[order - 1].thread == 2]
    assert slower(records, limit, threads=["2"], tail=5) == own[-5:]

    gate, followed = SlowGate(history_of([]), limit, with_calls=True), []
    for taken in rounds_of(records, 20):
        gate.add(taken)
        followed += gate.passed(taken.records())
    followed += gate.passed((), is_last=True)
    assert [each.order for each in followed] == sorted(expected)


def test_a_span_that_has_not_ended_is_judged_by_its_time_so_far():
    records = story((0, 1, BEGINS[0], 0), (5, 1, PLAIN, 1), (90, 2, BEGINS[0], 0), (100, 3, PLAIN))
    assert [slower(records, limit) for limit in (9, 10, 100)] == [[1, 2, 3], [1, 2], []]
    summary = Statistics(rounds_of(records), AddressNames(), 5).summary()
    assert summary["slowest"] == []
    assert [(s["order"], s["duration_ns"]) for s in summary["still_open"]] == [(1, 100), (3, 10)]


@pytest.mark.parametrize("end", [(LINKED_END, 0, 1), (MARKED_END, 0)])
def test_a_span_whose_beginning_was_overwritten_is_judged_by_what_is_left(end):
    steps = [(0, 1, BEGINS[0], 0), (500, 2, PLAIN), (510, 1, PLAIN, 1), (600, 1, *end)]
    records = story(*steps, (700, 1, PLAIN))[1:]
    assert [slower(records, limit, overwritten=1) for limit in (99, 100)] == [[3, 4], []]


@pytest.mark.parametrize(
    ("witness", "words"),
    [
        (RecorderInfo("kernel", "", 64, PROCESS, builtin=True), Kind.ENDS.value),
        (RecorderInfo("threads", THREAD_LIVES, 64, PROCESS), "thread %#lx cancelled"),
    ],
)
def test_a_span_is_open_no_longer_than_its_thread_lives(witness, words):
    records = story((0, 1, BEGINS[0], 0), (1, 2, BEGINS[1], 0), (10, 1, PLAIN), (900, 3, PLAIN))
    records[2] = records[2]._replace(origin=witness, site=Site(words))
    tallies = {APP: Tally(3, 3), witness: Tally(1, 1)}
    history = JoinedHistory(EmptyHistory(PROCESS, []), [listed(records)], tallies)
    found = [[r.order for r in Selection(slower_than_ns=n).records(history)] for n in (9, 10)]
    assert found == [[1, 2, 3], [2]]
    summary = Statistics(history.rounds(), AddressNames(), 5, history=history).summary()
    assert [each["order"] for each in summary["still_open"]] == [2]


def test_a_stray_end_is_no_slow_span():
    steps = [(0, 1, BEGINS[0], 0), (1, 1, MARKED_END, 0), (900, 1, MARKED_END, 0)]
    assert slower(story(*steps), 10, overwritten=5) == []
    assert slower(story((0, 1, PLAIN), (900, 1, MARKED_END, 0)), 10) == []


def test_a_span_that_ends_on_another_thread_keeps_its_end():
    records = story((0, 1, BEGINS[1], 0), (1, 2, PLAIN), (50, 2, LINKED_END, 0, 1), (60, 1, PLAIN))
    assert slower(records, 10) == [1, 3]


@pytest.mark.parametrize("seed", range(3))
def test_runs_that_overflow_into_a_file(seed):
    rng, runs, expected, stop = Random(seed), Runs(Scratch()), set(), 0
    for _ in range(3000):
        stop += rng.randrange(6)
        start = max(stop - (rng.randrange(2000) if rng.random() < 0.002 else 1), 0)
        runs.add((start, 0), (stop, 0))
        expected.update(range(start, stop))
    assert {order for order in range(stop + 5) if (order, 0) in runs} == expected
    assert all(runs.may_touch((order, 0), (order, 0)) for order in expected)


def test_values_beyond_the_limit_share_a_group(monkeypatch):
    monkeypatch.setattr(groups, "MOST_VALUES", 2)
    values = [float("nan"), float("nan"), Text("a"), Text("b"), Text("c"), Text("d")]
    site = Site("%s")
    records = [Record(n, 0, None, n, None, APP, site, 1, (v,)) for n, v in enumerate(values, 1)]
    summary = Statistics(rounds_of(records), AddressNames(), groups=groups.Groups(1, {})).summary()
    found = [(each["value"], each["count"]) for each in summary["by"][0]["groups"]]
    assert found == [(None, 3), ("nan", 2), ("a", 1)]


@pytest.mark.parametrize(
    ("format", "values", "texts"),
    [
        ("%s", [Text(""), Text(" a"), Text("a")], ['" a"', '""', "a"]),
        ("%3c", [32, 97], ['" "', "a"]),
        ("%f", [-0.0, 0.0], ["0.0"]),
    ],
)
def test_each_group_has_a_visible_and_true_label(format, values, texts):
    site = Site(format)
    records = [Record(n, 0, None, n, None, APP, site, 1, (v,)) for n, v in enumerate(values, 1)]
    summary = Statistics(rounds_of(records), AddressNames(), groups=groups.Groups(1, {})).summary()
    assert [each["text"] for each in summary["by"][0]["groups"]] == texts


@pytest.mark.parametrize(("depth", "least_ns"), [(2, 0), (None, 200), (3, 60)])
@pytest.mark.parametrize("seed", range(3))
def test_a_tree_that_is_pruned_as_it_grows_is_the_same(seed, depth, least_ns):
    def shown(trees):
        cut = (without_short(tree, least_ns) for tree in trees)
        return [[node for node in tree if depth is None or node.level < depth] for tree in cut]

    records = random_run(seed, 0)[100:]
    whole = call_trees(records, AddressNames())
    pruned = call_trees(records, AddressNames(), depth, least_ns)
    assert shown(pruned) == shown(whole)
    assert sum(map(len, pruned)) < sum(map(len, whole))


def test_lengths_of_time_need_a_unit():
    assert [duration(text) for text in ("10ms", "1.5s", "250us", "0")] == [1e7, 1.5e9, 250e3, 0]
    for text in ("10", "-1ms", "", "soon"):
        with pytest.raises(ValueError, match="with a unit"):
            duration(text)


SERVER = """
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    #include "flightrec.h"
    RECORDER(requests, 256, "");
    RECORDER(db, 256, "");
    static void serve(int n)
    {
        FLIGHTREC_SPAN(requests, "%s %d", n % 3 ? "GET" : "PUT", n);
        record(db, "rows %d", 10 * n);
        if (n == 6)
            usleep(700000);
    }
    int main(int argc, char **argv)
    {
        (void)argv;
        for (int n = 1; n <= 10; n++)
            serve(n);
        if (argc == 1)
            abort();
        puts("ready"), fflush(stdout), getchar();
        serve(11);
        FLIGHTREC_SPAN(requests, "hung");
        record(db, "waiting");
        return getchar();
    }"""
SLOW = ["--slower-than", "600ms"]


@pytest.fixture(scope="module")
def server(module_lab):
    program = module_lab.compile(SERVER)
    return program, module_lab.core(program)


def objects(result):
    return [json.loads(line) for line in result.lines]


def test_every_selecting_verb(server, shell, tmp_path):
    _, core = server

    def messages(*words):
        return [each["message"] for each in objects(shell(*words, *SLOW, "--format", "json"))]

    assert messages("dump", core) == messages("merge", core) == ["PUT 6", "rows 60", "end"]
    assert messages("dump", core, "db") == messages("dump", core, "--grep", "rows") == ["rows 60"]
    assert messages("dump", core, "--since", 17, "--until", 17) == ["rows 60"]
    assert messages("dump", core, "--level", "error") == []
    assert objects(shell("stats", core, *SLOW, "--format", "json"))[0]["count"] == 3
    assert "min 60 at order 17" in shell("plot", core, "db.1", *SLOW).stdout
    shell("export", core, *SLOW, "-o", tmp_path / "slow.json")
    exported = (tmp_path / "slow.json").read_text()
    assert "PUT 6" in exported
    assert "GET" not in exported


def test_slowest_and_by(server, shell):
    _, core = server
    (stats,) = objects(shell("stats", core, "requests", "--slowest", 2, "--by", 1, "--format=json"))
    first, second = stats["slowest"]
    assert (first["order"], first["end_order"], first["message"]) == (16, 18, "PUT 6")
    assert first["duration_ns"] >= 700e6 > second["duration_ns"]
    put, get = stats["by"][0]["groups"]
    assert (put["value"], put["count"], get["value"], get["count"]) == ("PUT", 3, "GET", 7)
    assert put["median_ns"] < put["p90_ns"] == put["max_ns"] == first["duration_ns"]
    named = shell("stats", core, "--by", "method", "--names", "requests=method").stdout
    assert named.splitlines()[3].split()[-2:] == ["16", "PUT"]
    for wrong, reason in (("method", "no argument is"), ("+-1", "no argument is"), ("0", "from 1")):
        refused = shell("stats", core, "--by", wrong, check=False)
        assert (refused.returncode, reason in refused.stderr) == (2, True)


def test_a_span_that_grep_chooses_keeps_its_end_in_a_tail(server, shell):
    chosen = server[1], "requests", "--grep", "PUT", "--tail", 4, "--format=json"
    assert [node["state"] for node in objects(shell("calls", *chosen))] == ["finished"] * 2
    (stats,) = objects(shell("stats", *chosen, "--per-thread", "--slowest", 1))
    assert (stats["count"], stats["slowest"][0]["message"], stats["still_open"]) == (4, "PUT 6", [])


def test_the_debuggers_answer_alike(server, shell, lab, debugger):
    program, core = server
    commands = [["stats", "--slowest", "3", "--by", "1"], ["dump", *SLOW]]
    typed = ["fr-" + " ".join(each) for each in commands]
    transcript = lab.debug(debugger, *typed, core=core, program=program)
    assert [each.stdout for each in transcript] == [shell(v, core, *a).stdout for v, *a in commands]


def test_follow_shows_a_span_that_hangs(server, lab):
    running = lab.start(server[0], "wait")
    following = lab.start(
        command_directory() / "flightrec", "follow", running.pid, *SLOW, ready="end"
    )
    running.send("\n")
    following.wait_for("waiting")
    shown = [line.partition(": ")[2].strip() for line in following.stdout.splitlines()]
    assert shown == ["PUT 6", "rows 60", "end", "hung", "waiting"]
