"""Files that earlier builds wrote stay readable. tests/samples/make.py made them."""

import pytest

import flightrec
from support.processes import ROOT

SAMPLES = ROOT / "tests" / "samples"


@pytest.mark.parametrize(
    "sample",
    ["core-1-x86_64.xz", "ring-file-1-i686.gz", "own-snapshot-1-s390x.gz", "snapshot-1-s390x.frec"],
)
def test_version_1(lab, sample):
    dumped = lab.flightrec("dump", SAMPLES / sample, "MAIN", "LOOP", "--location")
    assert [line.partition("] ")[2].partition(" 0x")[0] for line in dumped.lines] == [
        "MAIN: -81985529216486895 18364758544493064720 -5",
        "MAIN: 0.10000000000000001 on the stack" + " permanent" * ("snapshot" in sample),
        *(f"LOOP: lap {lap}" for lap in range(12, 20)),
        "MAIN: 1 2 3 4 5 6.5",
    ]
    assert dumped.lines[-1].startswith("last_words.c:48:[23 ")
    listed = lab.flightrec("list", SAMPLES / sample, "knob")
    assert listed.lines[1].split() == ["knob", "-7", "A", "knob"]
    with flightrec.open(SAMPLES / sample) as recording:
        assert recording.process.layout == "flightrec 1"


#: For each sample: the threads of the laps that it holds, and how many events of the kernel's.
VERSION_2 = {
    "core-2-x86_64.xz": ("right left left right", 992),
    "ring-file-2-x86_64.xz": ("left right left right", 640),
    "own-snapshot-2-x86_64.xz": ("left right left right", 81),
    "snapshot-2-x86_64.frec": ("left right left right", 81),
    "spool-2": ("left right left right left right", 640),
}


def laps_of(sample):
    threads, _ = VERSION_2[sample]
    laps = list(zip(reversed(threads.split()), (2, 2, 1, 1, 0, 0)))
    return [f"{thread} lap {lap}" for thread, lap in reversed(laps)]


@pytest.mark.parametrize("sample", VERSION_2)
def test_version_2(sample):
    with flightrec.open(SAMPLES / sample) as recording:
        assert recording.process.layout == "flightrec 2"
        assert [(r.order, r.level, r.message) for r in recording.records("MAIN")] == [
            (1, "warning", "-ff **te*** true 3s"),
            (2, "debug", "logged 1"),
            (3, "info", "password <withheld>"),
            (4, None, "two threads"),
            (33, None, "end"),
            (34, "error", "the incident"),
        ]
        assert [r.message for r in recording.records("LOOP")] == laps_of(sample)
        counts = {"locks": 12, "threads": 10, "recorder_process": 6, "kernel": VERSION_2[sample][1]}
        for name, count in counts.items():
            assert len(list(recording.records(name))) == recording.tally(name).written == count
        first = next(recording.records("kernel"))
        assert (first.order, first.message) == (0, "Watching begins")


@pytest.mark.parametrize("sample", ["own-snapshot-2-x86_64.xz", "snapshot-2-x86_64.frec"])
def test_an_incident_of_version_2(lab, sample):
    status = lab.flightrec("status", SAMPLES / sample).lines
    assert "Saved for:  error: record 34 (MAIN: the incident)" in status
    assert "Incidents:  1 saved in /tmp/example/saved, 0 skipped" in status
    assert any("thread 24776 (features) blocked for 4.21 ms" in line for line in status)


@pytest.fixture(scope="module")
def features(module_lab):
    return module_lab.compile(SAMPLES / "features.cpp", flags=["-std=c++17", "-fno-exceptions"])


@pytest.mark.parametrize("sample", VERSION_2)
def test_a_schedule_of_version_2_is_replayed(lab, features, sample):
    replay = lab.flightrec("replay", SAMPLES / sample, "--keep", "rings", "--", features)
    assert "left the schedule" not in replay.stderr
    (ring_file,) = lab.directory.glob("rings/*")
    with flightrec.open(SAMPLES / sample) as stored, flightrec.open(ring_file) as again:
        then, now = (
            [(r.order, r.format) for r in each.records("MAIN", "locks", "threads")]
            for each in (stored, again)
        )
        assert now == then
        assert [r.message for r in again.records("LOOP")] == laps_of(sample)[-4:]
