"""Timelines: Pajé as pj_dump reads it back, and Perfetto's JSON."""

import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flightrec.base.values import Text
from flightrec.history.model import Process, Record, RecorderInfo, Site
from flightrec.report.analysis.naming import AddressNames
from flightrec.report.exports import Timeline, write_export
from support import build_library, perfetto_importer, tool


def preloaded(**more):
    return {"LD_PRELOAD": build_library().shared("flightrec-threads"), **more}


@pytest.fixture(scope="module")
def core(module_lab):
    return module_lab.core(module_lab.compile("threads_timeline.c", name="boss"), env=preloaded())


def read_paje(lab, path):
    result = lab.run(tool("pj_dump"), path)
    assert result.stderr == ""
    return [line.split(", ") for line in result.lines]


def paje(lab, source, *args):
    lab.flightrec("export", source, "--format", "paje", "-o", "out", *args)
    return read_paje(lab, "out")


def values(rows, container, kind):
    """A state's or variable's values in turn."""
    return [row[-1] for row in rows if row[1].startswith(container) and row[2] == kind]


def read_perfetto(path):
    def refuse(word):
        raise AssertionError(word)

    events = json.loads(path.read_text(), parse_constant=refuse)["traceEvents"]
    depths = Counter()
    for event in events:
        depths[event.get("tid")] += {"B": 1, "E": -1}.get(event["ph"], 0)
        assert depths[event.get("tid")] >= 0
    starts, ends = (sorted(e["id"] for e in events if e["ph"] == phase) for phase in "sf")
    assert starts == ends
    return events


def perfetto(lab, source, *args):
    lab.flightrec("export", source, "--format", "perfetto", "-o", "out", *args)
    return read_perfetto(lab.directory / "out")


def test_paje_rows(lab, core):
    rows = paje(lab, core, "-d", "--names", "speed=,v")
    assert values(rows, "worker", "Thread state") == ["running", "blocked"] * 4 + [
        "running",
        "zombie",
    ]
    assert values(rows, "victim", "Thread state") == ["running", "blocked", "running", "cancelled"]
    assert values(rows, "a 'loner'", "Thread attribute") == ["joinable", "detached"]
    assert values(rows, "mutex door", "Mutex state") == ["taken", "free"] * 3
    assert values(rows, "condition bell", "Condition variable state") == ["free", "taken", "free"]
    assert values(rows, "barrier gate", "Barrier state") == ["free", "taken", "free"]
    assert values(rows, "mutex door", "Mutex waiters") == ["1.000000", "0.000000"]
    assert values(rows, "speed.v", "Channel value") == ["1.500000", "-2.000000"]
    assert values(rows, "worker", "Function")[:2] == ["job 7", "wait for mutex"]
    assert r"app: 'quoted'\nline \xff\x00 # " + "\\" in values(rows, "boss", "Record")
    links = [(row[6], row[7].split()[0], row[8].split()[0]) for row in rows if row[0] == "Link"]
    kinds = ("thread", "mutex", "condition", "semaphore", "barrier")
    assert links[:5] == [(kind, "boss", "worker") for kind in kinds]


@pytest.mark.parametrize(
    ("flags", "shown"),
    [([], {"Thread state"}), (["-d"], {"Thread state", "Thread attribute"}), (["-m"], set())],
)
def test_paje_choices(lab, core, flags, shown):
    kinds = {row[2] for row in paje(lab, core, *flags) if row[0] == "State"}
    assert kinds & {"Thread state", "Thread attribute", "Mutex state"} == {*shown, "Mutex state"}


def test_perfetto_events(lab, core):
    events = perfetto(lab, core, "--names", "speed=,v")
    names = {e["tid"]: e["args"]["name"] for e in events if e.get("name") == "thread_name"}
    assert sorted(names.values()) == ['a "loner"\n', "boss", "victim", "worker"]
    assert [e["name"] for e in events if e["ph"] == "B" and names[e["tid"]] == "worker"] == [
        "job 7",
        "wait for mutex door",
        "wait for condition bell",
        "wait for semaphore tickets",
        "wait for barrier gate",
    ]
    at = {(e["tid"], e["ts"]): e["name"] for e in events if e["ph"] in "iB"}
    arrows = [at[e["tid"], e["ts"]] for e in events if e["ph"] in "sf"]
    assert arrows[2:6] == [
        "unlock mutex door",
        "lock mutex door",
        "signal condition bell",
        "wake condition bell",
    ]
    assert [e["args"] for e in events if e["ph"] == "C"] == [{"v": 1.5}, {"v": -2}]
    assert '"quoted"\nline \ufffd\0 # \\' in at.values()
    assert '\\\\"' not in (lab.directory / "out").read_text()  # Perfetto 52 misreads that


def test_perfettos_own_importer_takes_any_text_and_counter(lab, core):
    texts = ["launch \U0001f680", "\u00e9\u2028\x7f", 'tab\t"quote" \\', '"\U0001f680\\']
    origin = RecorderInfo("n\U0001f680", "", 8, Process(pid=5, program="\U0001f680"))
    records = [
        Record(n, 0, None, 1000 * n, None, origin, Site("%s"), 5, (Text(text), 2**62 * n))
        for n, text in enumerate(texts)
    ]
    export_both(lab, records, argument_names={origin.name: ["", "big"]})
    slices, samples = perfetto_importer.query(
        lab.directory / "perfetto",
        "select name from slice order by ts",
        "select value from counter order by ts",
    )
    assert slices == [(text,) for text in texts]
    assert samples == [(2.0**62 * n,) for n in range(4)]
    perfetto(lab, core, "--names", "speed=,v")
    (waits,) = perfetto_importer.query(
        lab.directory / "out", "select name from slice where dur > 0"
    )
    assert ("wait for mutex door",) in waits


def test_a_debugger_writes_the_same_file(lab, core, debugger):
    expected = perfetto(lab, core)
    lab.verb(debugger, "export", "-o", "same.json", core=core, program=core.with_name("boss"))
    assert read_perfetto(lab.directory / "same.json") == expected


def export_both(lab, records, **options):
    for name in ("paje", "perfetto"):
        (lab.directory / name).unlink(missing_ok=True)
        with AddressNames() as names:
            write_export(name, str(lab.directory / name), Timeline(records, names, **options))
    return read_paje(lab, "paje"), read_perfetto(lab.directory / "perfetto")


def test_any_part_of_a_history_is_valid(module_lab, core):
    from flightrec.sources import open_source

    with open_source(str(core)) as history:
        records = [record for record in history if not record.suborder]

    @settings(max_examples=25)
    @given(st.integers(0, len(records)), st.sets(st.integers(0, len(records))))
    def check(start, missing):
        kept = [record for n, record in enumerate(records) if n >= start and n not in missing]
        rows, events = export_both(module_lab, kept, argument_names={}, thread_attributes=True)
        assert sum(row[0] == "Link" for row in rows) == sum(e["ph"] == "s" for e in events)

    check()


@settings(max_examples=25)
@given(st.lists(st.tuples(st.text(), st.sampled_from(["", ">", "<", "="]), st.integers(0, 99))))
def test_any_text_and_time_of_several_processes(module_lab, steps):
    origins = [RecorderInfo('a"b', "", 8, Process(pid=5, host=host)) for host in ("x", "y")]
    sites = {mark: Site("%s", mark=mark) for mark in ("", ">", "<", "=")}
    records = [
        Record(n, 0, 10**18 + time, 0, None, origins[n % 2], sites[mark], 5, (Text(text),))
        for n, (text, mark, time) in enumerate(steps)
    ]
    # pj_dump leaves out some of what happens in a trace's very last instant.
    records += [each._replace(time_ns=10**18 + 1000, site=sites[""]) for each in records[:2]]
    rows, events = export_both(module_lab, records, argument_names={'a"b': ["s"]}, merged=True)
    assert sum(row[2] == "Function" for row in rows) == sum(mark == ">" for _, mark, _ in steps)
    assert [e["name"] for e in events if e["ph"] == "B"] == [t for t, m, _ in steps if m == ">"]
    assert len({event["pid"] for event in events}) == min(len(steps), 2)


def test_a_deadlock_stays_in_the_picture_after_the_ring_has_wrapped(lab):
    program = lab.compile("threads_hangs.c", link=None)
    core = lab.core(program, "cycle", "abort", env=preloaded(FLIGHTREC_TRACER_SIZE=64))
    rows = paje(lab, core)
    assert values(rows, "left", "Thread state") == ["unrecorded", "blocked"]
    assert values(rows, "mutex second", "Mutex state") == ["taken"]
    waits = [event["name"] for event in perfetto(lab, core) if event["ph"] == "B"]
    assert sorted(waits) == ["wait for mutex first"] * 2 + ["wait for mutex second"]


def test_one_process_that_lost_lock_records_casts_no_doubt_on_another(lab):
    origins = [RecorderInfo("app", "", 8, Process(pid=pid)) for pid in (5, 6)]
    records = [
        Record(n, 0, None, 1000 * n, None, origin, Site("x"), origin.process.pid, ())
        for n in (1, 2)
        for origin in origins
    ]
    lost = {origins[0].process: 100}
    rows, _ = export_both(lab, records, argument_names={}, locks_known_from=lost)
    states = [values(rows, f"thread {pid}", "Thread state") for pid in (5, 6)]
    assert states == [["unrecorded"], ["running"]]


@pytest.mark.parametrize("args", ["--format paje", "-o out", "-d -o a.json", "-d -m -o a.trace"])
def test_wrong_usage(lab, core, args):
    assert lab.flightrec("export", core, *args.split(), check=False).returncode == 2
    assert list(lab.directory.iterdir()) == []
