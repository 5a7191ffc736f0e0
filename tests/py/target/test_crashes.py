"""Cores as systemd-coredump, apport and the kernel keep them, in directories of our own."""

import base64
import gzip
import json
import os
import random
import shutil
import tracemalloc

import pytest
import zstandard

import flightrec
from flightrec.sources import open_source
from flightrec.target import crashes

BOOT = "5f" * 16
APPORT_BOOT = "5f5f5f5f-5f5f-5f5f-5f5f-5f5f5f5f5f5f"
#: 2026-03-01T12:00:00Z
NOON = 1_772_366_400


@pytest.fixture
def kept(tmp_path, monkeypatch):
    directory = tmp_path / "kept"
    directory.mkdir()
    monkeypatch.setenv(crashes.VARIABLE, str(directory))
    monkeypatch.chdir(tmp_path)
    return directory


def plain(path, core, seconds):
    path.parent.mkdir(exist_ok=True)
    shutil.copyfile(core, path)
    os.utime(path, (seconds, seconds))
    return path


def by_systemd(directory, core, command, pid, seconds):
    path = directory / f"core.{command}.1000.{BOOT}.{pid}.{seconds}000000.zst"
    path.write_bytes(zstandard.compress(core.read_bytes()))
    return path


def by_apport(path, content, cuts=(10, 500, 1501), date="Tue Mar  3 12:00:00 2026"):
    packed = gzip.compress(content, 1)
    pieces = (packed[start:stop] for start, stop in zip((0, *cuts), (*cuts, None)))
    path.write_bytes(
        f"ProblemType: Crash\nDate: {date}\nExecutablePath: /opt/shop/till.bin\n".encode()
        + b"ProcStatus:\n Name:\ttill\n Pid:\t77\n PPid:\t1\nSignal: 6\nCoreDump: base64\n"
        + b"".join(b" " + base64.b64encode(piece) + b"\n" for piece in pieces)
        + b"UserGroups: adm\n"
    )
    return path


def listed(shell, *words):
    return [json.loads(line) for line in shell("crashes", "--format", "json", *words).lines]


def test_each_keeper_is_listed_by_the_time_of_the_crash(shell, kept, story):
    paths = [
        by_systemd(kept, story.core, r"my\x2eshop", 4242, NOON),
        plain(kept / f"core._opt_a.1000.{APPORT_BOOT}.99.12345", story.core, NOON + 60),
        by_apport(kept / "_opt_shop_till.bin.1000.crash", story.core.read_bytes()),
        plain(kept / "anything", story.core, NOON + 10**6),
    ]
    (kept / "python.crash").write_text("ProblemType: Crash\nTraceback:\n none\n")
    (kept / "core.gz").write_bytes(gzip.compress(b"no core"))
    shutil.copy(paths[0], kept / f".#{paths[0].name}")
    os.mkfifo(kept / "core")
    rows = listed(shell)
    assert [row["path"] for row in rows] == list(map(str, paths))
    assert [row["kept_by"] for row in rows] == ["systemd", "apport", "apport", "file"]
    assert [row["pid"] for row in rows[:3]] == [4242, 99, 77]
    assert (rows[0]["program"], rows[0]["time"][:19]) == (str(story.program), "2026-03-01T12:00:00")
    assert rows[0]["signal"] == rows[3]["signal"] is not None
    assert (rows[2]["program"], rows[2]["signal_name"]) == ("/opt/shop/till.bin", "SIGABRT")
    assert shell("crashes", "--timezone", "Asia/Tokyo").lines[1].split()[:2] == [
        "2026-03-01T21:00:00+09:00",
        "4242",
    ]
    assert [row["pid"] for row in listed(shell, "my.shop")] == [4242]

    whole = shell("dump", story.core).stdout
    for source, index in {"last": 3, "last:till.bin": 2, "last:my.shop": 0}.items():
        dumped = shell("dump", source)
        assert dumped.stdout == whole
        assert f"{source} is {paths[index]}" in dumped.stderr
    assert str(paths[3]) in shell("status", f"last:{story.program}").stderr


def test_when_there_is_none(shell, kept, story):
    nothing = shell("crashes")
    assert nothing.stdout == "" and f"no core is kept in {kept}" in nothing.stderr
    assert "no core is kept" in shell("dump", "last", check=False).stderr
    by_systemd(kept, story.core, "story", 1, NOON)
    assert (
        "no core of stor is kept, only of story" in shell("dump", "last:stor", check=False).stderr
    )
    (kept / f"core.story.0.{BOOT}.2.{NOON + 1}000000.zst").touch()
    assert "is empty" in shell("dump", "last", check=False).stderr


def test_an_older_core_does_not_stand_in_for_an_empty_one(shell, kept, story):
    plain(kept / "core.1", story.core, NOON)
    (kept / ".lock").touch()
    assert "core.1" in shell("status", "last").stderr
    with flightrec.open("last") as recording:
        assert "core.1" in recording.notes[0]
    (kept / "core.2").touch()
    assert "core.2 is empty" in shell("dump", "last", check=False).stderr


def test_a_file_called_last_comes_first_and_the_core_is_never_overwritten(shell, kept, story):
    core = plain(kept / "core", story.core, NOON)
    assert "is being read" in shell("dump", "last", "-o", core, check=False).stderr
    assert "is being read" in shell("merge", "last", "-o", core, check=False).stderr
    (kept.parent / "last").touch()
    assert "last is empty" in shell("dump", "last", check=False).stderr


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("core", "core"),
        ("core", "core.811"),
        ("{}/%u/[%e]-100%%.%p", "0/[a b]-100%.7.zst"),
        ("dumps/%E", "dumps/!bin!story"),
    ],
)
def test_the_kernels_pattern(shell, tmp_path, monkeypatch, story, pattern, name):
    monkeypatch.delenv(crashes.VARIABLE, raising=False)
    monkeypatch.setattr(crashes, "KEEPERS_DIRECTORIES", (str(tmp_path / "absent"),))
    monkeypatch.setattr(crashes, "core_pattern", lambda: pattern.format(tmp_path))
    monkeypatch.chdir(tmp_path)
    core = plain(tmp_path / name, story.core, NOON)
    plain(tmp_path / "core.saved", story.core, NOON + 1)
    assert [row["path"] for row in listed(shell)] == [str(core)]


def test_a_lacking_permission_names_its_command(lab, kept, story):
    def run(*words):
        unprivileged = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else ["env"]
        env = {crashes.VARIABLE: kept}
        return lab.run(*unprivileged, "flightrec", *words, env=env, check=False)

    plain(kept / "older", story.core, NOON)
    newest = by_systemd(kept, story.core, "story", 5, NOON + 1)
    newest.chmod(0)
    listing = run("crashes")
    assert len(listing.lines) == 3 and f"`chmod u+r {newest}`" in listing.stderr
    if os.geteuid() == 0:
        os.chown(newest, 12345, 12345)
    failed = run("dump", "last:story")
    command = "sudo setfacl -m u:root:r" if os.geteuid() == 0 else "chmod u+r"
    assert (failed.returncode, failed.stdout) == (1, "")
    assert f"`{command} {newest}`" in failed.stderr
    kept.chmod(0)
    closed = run("dump", "last")
    kept.chmod(0o700)
    assert f"`chmod u+rx {kept}`" in closed.stderr


def test_a_report_is_a_stream_however_its_lines_are_cut(shell, tmp_path, story):
    seeded, whole = random.Random(18), shell("dump", story.core).stdout
    content = story.core.read_bytes() + seeded.randbytes(12 << 20)
    by_apport(tmp_path / "short", content, sorted(seeded.sample(range(1, 30000), 2000)))
    assert shell("dump", tmp_path / "short").stdout == whole
    by_apport(tmp_path / "one", content, cuts=())
    tracemalloc.start()
    open_source(str(tmp_path / "one")).close()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 << 20
    assert shell("dump", tmp_path / "one").stdout == whole


@pytest.mark.parametrize(
    ("start", "line_end"), [(b"", b"\r\n"), (b"\xef\xbb\xbf", b"\r\n"), (b"\n", b" \n")]
)
def test_a_report_that_has_been_through_an_editor(shell, kept, story, start, line_end):
    path = by_apport(kept / "report", story.core.read_bytes())
    (row,) = listed(shell)
    path.write_bytes(start + path.read_bytes().replace(b"\n", line_end))
    assert listed(shell) == [{**row, "size": path.stat().st_size}]
    assert shell("dump", path).stdout == shell("dump", story.core).stdout


def test_a_damaged_report_gets_one_line(shell, tmp_path, story):
    path = by_apport(tmp_path / "report", story.core.read_bytes(), date="never")
    text, seeded = path.read_bytes(), random.Random(3)
    start = text.index(b"CoreDump")
    path.write_bytes(text[:start])
    assert "apport report without a core" in shell("dump", path, check=False).stderr
    path.write_bytes(text[: start + 17])
    assert "is cut short" in shell("dump", path, check=False).stderr
    path.write_bytes(gzip.compress(text))
    assert "compressed apport report" in shell("dump", path, check=False).stderr
    for at in [*range(start + 15, start + 24), *seeded.sample(range(start + 24, len(text)), 8)]:
        for damaged in (text[:at], text[:at] + b"*" + text[at + 1 :]):
            path.write_bytes(damaged)
            said = shell("dump", path, check=False).stderr
            assert str(path) in said and "internal error" not in said
