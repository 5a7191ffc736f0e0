"""`explain`, and the threads' states in exports."""

import json
import re
from collections import Counter

import pytest

from flightrec.base.errors import FlightrecError
from flightrec.base.values import Pointer
from flightrec.commands.selecting import around_thread_states
from flightrec.history.base import Window
from flightrec.history.joined import EmptyHistory, JoinedHistory, listed
from flightrec.history.kernel_events import Kind
from flightrec.history.model import Process, Record, RecorderInfo, Site, Tally
from flightrec.history.selection import Selection
from flightrec.report.analysis.explaining import explain
from flightrec.report.analysis.naming import AddressNames
from flightrec.report.analysis.state_changes import state_changes
from flightrec.stores.merging.timeline import MergedHistory
from support import ROOT, build_library, perfetto_importer, tool, wait_until
from support.histories import Made

PARTS = ("running_ns", "preempted_ns", "blocked_ns", "unknown_ns")
MS = 1_000_000
PROCESS = Process(pid=1, thread_names={1: "main", 2: "reaper"})
APP = RecorderInfo("app", "", 64, PROCESS)
KERNEL = RecorderInfo("kernel", "", 64, PROCESS, builtin=True)
LOCKS = RecorderInfo("locks", "Mutexes, conditions, barriers and semaphores", 64, PROCESS)
CALLS = RecorderInfo("functions", "Entries to and exits from functions", 64, PROCESS)


class Story:
    """A history that is told in milliseconds."""

    def __init__(self):
        self.records, self._sites, self._depths, self._order = [], {}, Counter(), 0

    def take(self, ms, thread, text, *args, origin=APP, function=None):
        mark = text[0] if text[0] in "<>" else ""
        site = self._sites.setdefault(text, Site(text[len(mark) :], mark=mark, function=function))
        self._depths[thread] -= mark == "<"
        self._order += origin is not KERNEL
        suborder, depth = len(self.records) + 1 if origin is KERNEL else 0, self._depths[thread]
        record = Record(
            self._order, suborder, None, ms * MS, None, origin, site, thread, args, depth
        )
        self._depths[thread] += mark == ">"
        self.records.append(record)
        return record

    def switch(self, ms, thread, kind, after_ms):
        self.take(ms, thread, kind.value, thread, after_ms * MS, origin=KERNEL)

    def lock(self, ms, thread, action, kind="mutex"):
        text = f"{kind} %p {action} from %p"
        return self.take(ms, thread, text, Pointer(0x100), Pointer(0x200), origin=LOCKS)

    def call(self, ms, mark, function):
        hook, text = {">": ("enter", ">enter %p"), "<": ("exit", "<leave %p")}[mark]
        hook = f"__cyg_profile_func_{hook}"
        return self.take(ms, 1, text, Pointer(function), origin=CALLS, function=hook)

    def explain(self, first, last=None, lost=(), **options):
        kept = [each for each in self.records if each not in lost]
        tallies = {
            origin: Tally(count, sum(each.origin is origin for each in kept))
            for origin, count in Counter(each.origin for each in self.records).items()
        }
        history = JoinedHistory(EmptyHistory(PROCESS, []), [listed(kept)], tallies)
        found = explain(history, first, last, AddressNames(), **options)
        assert sum(found.data[part] for part in PARTS) == found.data["total_ns"]
        assert " ".join(found.lines()).startswith(found.data["sentence"])
        return found.data


def milliseconds(data):
    return [data[part] / MS for part in PARTS]


def held_lock(*, kernel):
    story = Story()
    switch = story.switch if kernel else lambda *_: None
    switch(1, 1, Kind.WAS_BLOCKED, 1)
    story.lock(5, 2, "lock")
    story.begin = story.take(10, 1, ">request")
    story.lock(11, 1, "wait")
    switch(11, 1, Kind.BLOCKS, 10)
    story.take(12, 2, "sweeping")
    story.lock(48, 2, "unlock")
    switch(49, 1, Kind.WAS_BLOCKED, 38)
    switch(49, 2, Kind.BLOCKS, 45)
    story.lock(49, 1, "lock")
    story.end = story.take(50, 1, "<done")
    switch(60, 1, Kind.BLOCKS, 11)
    return story


def test_a_held_lock_and_what_its_holder_did():
    story = held_lock(kernel=True)
    data = story.explain(story.begin)
    assert (
        data["sentence"] == "38 of 40 ms blocked on the mutex `0x100`, which thread `reaper` held."
    )
    assert (milliseconds(data), data["page_faults"]) == ([2, 0, 38, 0], 0)
    (holder,) = data["waits"][0]["holders"]
    assert (holder["order"], holder["held_ns"]) == (1, 37 * MS)
    assert milliseconds(holder["meanwhile"]) == [37, 0, 0, 0]
    assert [each["message"] for each in holder["meanwhile"]["records"]] == ["sweeping"]
    # The gap before a statement, and two records in either order, are the same time.
    assert story.explain(story.end)["sentence"] == data["sentence"]
    assert story.explain(story.end, story.begin)["sentence"] == data["sentence"]


def test_without_the_kernel_a_wait_is_named_but_no_state_is_guessed():
    story = held_lock(kernel=False)
    data = story.explain(story.begin)
    assert data["sentence"].startswith("38 of 40 ms waiting for the mutex `0x100`, which thread")
    assert (milliseconds(data), data["page_faults"]) == ([0, 0, 0, 40], None)
    assert "--kernel" in data["unrecorded"][0]


def test_what_is_overwritten_is_unknown():
    story = held_lock(kernel=True)
    early = [each for each in story.records if each.origin is not APP and each.elapsed_ns < 55 * MS]
    data = story.explain(story.begin, lost=[each for each in early if each.origin is KERNEL])
    assert (milliseconds(data), data["page_faults"]) == ([1, 0, 0, 39], None)
    data = story.explain(story.begin, lost=[each for each in early if each.origin is LOCKS][:2])
    assert (data["sentence"], data["waits"]) == ("38 of 40 ms blocked.", [])
    assert data["unrecorded"] == ["The lock records before 5 are overwritten."]


def test_a_wait_that_gave_up_still_has_a_holder():
    story = Story()
    story.lock(1, 2, "lock")
    wait = story.lock(2, 1, "wait")
    gave_up = story.lock(9, 1, "timeout")
    story.lock(20, 2, "unlock")
    assert "which thread `reaper` held" in story.explain(wait, gave_up)["sentence"]


def test_a_semaphore_has_no_holder_but_somebody_posts_it():
    story = Story()
    story.lock(2, 1, "wait", "semaphore")
    story.lock(8, 2, "post", "semaphore")
    sentence = story.explain(story.lock(9, 1, "take", "semaphore"))["sentence"]
    assert (
        sentence == "7 of 7 ms waiting for the semaphore `0x100`, until thread `reaper` posted it."
    )


def test_time_is_divided_among_functions():
    story = Story()
    entry = story.call(1, ">", 0xA)
    first = story.take(2, 1, "first")
    inner = story.call(4, ">", 0xB)
    story.switch(5, 1, Kind.IS_PREEMPTED, 5)
    story.switch(8, 1, Kind.WAS_PREEMPTED, 3)
    story.call(18, "<", 0xB)
    story.call(19, "<", 0xA)
    last = story.take(20, 1, "last")
    story.switch(30, 1, Kind.BLOCKS, 22)

    def divided(data):
        return {row["name"]: milliseconds(row)[:2] for row in data["functions"]}

    data = story.explain(first, last)
    assert divided(data) == {"0xb": [11, 3], "0xa": [3, 0], None: [1, 0]}
    assert data["sentence"].startswith("15 of 18 ms running, mostly in `0xb`. 3 of 18 ms preempted")
    data = story.explain(first, last, lost=[entry, inner])
    assert divided(data) == {"0xa": [1, 0], None: [14, 3]}


def test_the_time_outside_all_calls_is_the_statements_own_functions():
    story = Story()
    begin = story.take(1, 1, ">request", function="serve")
    story.call(2, ">", 0xA)
    story.call(3, "<", 0xA)
    story.take(9, 1, "<done", function="serve")
    rows = story.explain(begin)["functions"]
    assert [(row["name"], row["unknown_ns"]) for row in rows] == [("serve", 7 * MS), ("0xa", MS)]


def test_spans_without_an_end():
    story = Story()
    outer, left = story.take(1, 1, ">outer"), story.take(2, 1, ">left")
    story._depths[1] -= 1
    story.take(5, 1, ">next")
    story.take(9, 2, "other")
    found = [story.explain(each) for each in (outer, left)]
    assert [(each["kind"], each["total_ns"]) for each in found] == [
        ("unfinished span", 8 * MS),
        ("left span", 3 * MS),
    ]
    with pytest.raises(FlightrecError, match="the first that thread 2 has kept"):
        story.explain(story.records[-1])


@pytest.mark.parametrize("word", ["2", "reaper", "4712"])
def test_a_thread_keeps_its_states_by_whatever_it_is_selected(monkeypatch, word):
    monkeypatch.setattr(PROCESS, "host_ids", {1: 4711, 2: 4712})
    story = Story()
    for thread in (1, 2):
        story.switch(4 + thread, thread, Kind.BLOCKS, 2)
    described = EmptyHistory(PROCESS, [])
    history = JoinedHistory(described, [listed(story.records)], {KERNEL: Tally(2, 2)})
    changes = state_changes(history, Selection(threads=[word])).changes
    assert [(each.thread, *each.args) for each in changes] == [
        (2, "running", 2 * MS),
        (2, "unrecorded", 0),
    ]


def test_a_timeline_places_the_states_of_a_process_that_has_no_records():
    def origin(pid, start_ms):
        return RecorderInfo("app", "", 64, Process(pid=pid, start_ns=start_ms * MS))

    def only(recorder, *records):
        described = EmptyHistory(recorder.process, [])
        return str(recorder), JoinedHistory(described, [listed(records)], {recorder: Tally(1, 1)})

    busy, silent = origin(1, 100), origin(2, 130)
    record = Record(1, 0, 101 * MS, MS, None, busy, Site("work"), 1, ())
    timeline = MergedHistory([only(busy, record), only(silent)])
    (placed,) = timeline.on_one_clock([record._replace(origin=silent)])
    assert placed.elapsed_ns == 31 * MS


def test_a_report_that_sets_the_kernels_events_aside_keeps_its_bounds():
    tallies = dict.fromkeys((APP, KERNEL), Tally(0, 0))
    history = JoinedHistory(EmptyHistory(PROCESS, []), [], tallies)
    selection = around_thread_states(history, Selection(Window(None, (3, 0), (7, 0))))
    assert selection.window == Window([APP], (3, 0), (7, 0))


def test_a_thread_has_no_time_after_its_end():
    story = Story()
    begin = story.take(1, 2, ">never ends")
    story.switch(4, 2, Kind.ENDS, 4)
    story.take(90, 1, "later")
    assert milliseconds(story.explain(begin)) == [3, 0, 0, 0]


def test_a_short_time_in_a_long_history_takes_few_reads():
    history = Made(range(10**6))
    record = history.oldest(Window(first=(10**5, 0)))
    assert explain(history, record, None, AddressNames()).data["total_ns"] == 1
    assert history.reads < 500


# ---------------------------------------------------------------- real programs


def traced(*tracers):
    libraries = (str(build_library().shared(f"flightrec-{each}")) for each in tracers)
    return {"LD_PRELOAD": ":".join(libraries), "FLIGHTREC_KERNEL": "1"}


@pytest.fixture(scope="module")
def _kernel_allows(module_lab):
    source = "#include <flightrec.h>\nint main(void) { return flightrec_record_kernel_events(); }"
    if (answer := module_lab.run(module_lab.compile(source), check=False)).returncode:
        pytest.skip(answer.stderr.strip())


@pytest.fixture(scope="module")
def audio(module_lab, _kernel_allows):
    flags = ["-O2", "-finstrument-functions"]
    program = module_lab.compile(ROOT / "examples" / "audio.c", flags=flags)
    return program, module_lab.core(program, env=traced("threads", "functions"))


def test_each_missed_deadline_is_explained_from_the_core(audio, lab, shell, front_end):
    program, core = audio
    asked = [["--grep", f"period.{number}"] for number in (10, 20, 30, 40)]
    texts = [shell("explain", core, *words).stdout for words in asked]
    if front_end != "shell":
        typed = ["fr-explain " + " ".join(words) for words in asked]
        assert [
            each.stdout for each in lab.debug(front_end, *typed, core=core, program=program)
        ] == texts
    # Whatever else runs on this machine may add a sentence about preemption to any of them.
    neighbour, lock, faults, code = (text.partition("\n\n")[0] for text in texts)
    assert " preempted: " in neighbour.splitlines()[0]
    assert "(encoder)" in texts[0]
    assert "blocked on the mutex `settings.lock`, which thread `loader` held." in lock
    assert "blocked, mostly in `read_preset`." in texts[1]
    assert "presets: reading concert-hall.ini" in texts[1]
    assert "page faults, mostly in `load_samples`." in faults
    assert "running, mostly in `reverb`." in code
    assert not any("mutex" in each or "faults" in each for each in (neighbour, code))


def test_json_and_the_pointers_of_stats(audio, shell):
    _, core = audio
    data = json.loads(shell("explain", core, "--grep", "period 40", "--format", "json").stdout)
    assert sum(data[part] for part in PARTS) == data["total_ns"]
    assert (data["unknown_ns"], data["running_ns"] >= 44 * MS) == (0, True)
    pointers = re.findall(r"`explain ([\d. ]+)`", shell("stats", core).stdout)
    assert [" of " in shell("explain", core, *each.split()).lines[0] for each in pointers] == [
        True
    ] * 2


@pytest.mark.parametrize(
    ("words", "status", "reason"),
    [
        (["soon"], 2, "is no order number"),
        (["99999999"], 1, "overwritten, or was never taken"),
        (["--grep", "no such thing"], 1, "no message matches"),
        (["5", "6", "--grep", "period"], 2, "at most one more"),
        (["5", "--pid", "0"], 1, "of process 0"),
    ],
)
def test_wrong_questions(audio, shell, words, status, reason):
    refused = shell("explain", audio[1], *words, check=False)
    assert (refused.returncode, reason in refused.stderr, refused.stdout) == (status, True, "")


def test_exports_show_the_states_that_explain_adds_up(audio, shell, lab):
    _, core = audio
    data = json.loads(shell("explain", core, "--grep", "period 10", "--format", "json").stdout)
    first, last = data["first"], data["last"]
    window = ["--since", first["order"], "--until", last["order"], "--thread", data["thread"]]
    length_ns = data["total_ns"]
    expected = {part[:-3]: data[part] for part in PARTS if data[part]}

    def added_up(states):
        start_ns, totals = min(start for _, start, _ in states), Counter()
        for name, at_ns, for_ns in states:
            totals[name] += max(min(at_ns + for_ns, start_ns + length_ns) - at_ns, 0)
        return dict(+totals)

    shell("export", core, *window, "--format", "perfetto", "-o", lab.directory / "states.json")
    (slices,) = perfetto_importer.query(
        lab.directory / "states.json",
        "select name, ts, dur from slice where category = 'thread state'",
    )
    assert added_up(slices) == pytest.approx(expected, abs=100)
    for verb in ("export", "merge"):
        shell(verb, core, *window, "--format", "paje", "-o", lab.directory / "states.trace")
        states = paje_states(lab, "states.trace")
        assert added_up([each[1:] for each in states]) == pytest.approx(expected, abs=100)


def paje_states(lab, path):
    result = lab.run(tool("pj_dump"), "-l", "9", path)
    assert result.stderr == ""
    rows = [line.split(", ") for line in result.lines]
    return [
        (row[1], row[7], round(float(row[3]) * 1e9), round(float(row[5]) * 1e9))
        for row in rows
        if row[2] == "Thread state"
    ]


def test_a_whole_export_has_every_threads_states(audio, shell, lab):
    for name in ("all.json", "all.trace"):
        shell("export", audio[1], "-o", lab.directory / name)
    rows, clutter = perfetto_importer.query(
        lab.directory / "all.json",
        "select name from thread where name like '% state'",
        "select name from slice where category = 'kernel'",
    )
    assert (len(rows), clutter) == (14, [])
    states = paje_states(lab, "all.trace")
    assert {name for _, name, _, _ in states} >= {"running", "preempted", "blocked"}
    assert len({thread for thread, *_ in states}) == 14


@pytest.mark.usefixtures("_kernel_allows")
def test_one_of_several_processes(lab, shell):
    program, rings = lab.compile(ROOT / "examples" / "slow.c"), lab.directory / "rings"
    for _ in range(2):
        lab.run(program, env={"FLIGHTREC_KERNEL": "1", "FLIGHTREC_DIR": rings})
    shell("merge", rings, "--format", "snapshot", "-o", lab.directory / "both")
    for source in (rings, lab.directory / "both"):
        refusal = shell("explain", source, 206, check=False).stderr
        pids = re.search(r"choose one of (\d+), (\d+) with --pid", refusal).groups()
        for pid in pids:
            text = shell("explain", source, 206, "--pid", pid).stdout
            assert "blocked, mostly in `requests: query`." in text
            assert f"Thread {pid} " in text


@pytest.mark.usefixtures("_kernel_allows")
def test_a_thread_that_hangs(lab, shell):
    source = """#include <pthread.h>
        #include "flightrec.h"
        RECORDER(app, 8, "");
        struct { int uses; pthread_mutex_t lock; } cache;
        static void *serve(void *unused) {
            record(app, "last words");
            pthread_mutex_lock(&cache.lock);
            return unused;
        }
        int main(void) {
            pthread_t thread;
            pthread_setname_np(pthread_self(), "reaper");
            pthread_mutex_lock(&cache.lock);
            pthread_create(&thread, NULL, serve, NULL);
            return pthread_join(thread, NULL);
        }"""
    running = lab.start(lab.compile(source), env=traced("threads"), ready=None)

    def explained():
        words = ["--grep", "last words", "end", "--format", "json"]
        return json.loads(shell("explain", running.pid, *words, check=False).stdout or "{}")

    wait_until(lambda: explained().get("blocked_ns", 0) > 100 * MS)
    data = explained()
    assert "blocked on the mutex `cache.lock`, which thread `reaper` held." in data["sentence"]
    assert (data["kind"], data["at_the_end"]["state"]) == ("to the end", "blocked")
    assert data["at_the_end"]["duration_ns"] > 100 * MS
