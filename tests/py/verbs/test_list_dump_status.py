"""list, dump and status: their flags, formats, files and bad input."""

import csv
import io
import json
import os
import re
import shutil

import pytest

import flightrec
from flightrec.base.files import replacing
from flightrec.history import selection
from flightrec.report.output.csv_rows import text_cell

SENT = [f"{name} sent {size} bytes" for name in ("alpha", "beta") for size in (100, 200, 300)]


def messages(result):
    return [line.split(": ", 1)[1] for line in result.lines]


def objects(result):
    return [json.loads(line, parse_constant=pytest.fail) for line in result.lines]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("NET", SENT),
        ("n[[:alpha:]]t quiet", SENT),
        ("net main --tail 3", [SENT[5], "step 1", "step 2"]),
        ("net --tail 99", SENT),
        ("net --tail 0", []),
        ("net --head 2", SENT[:2]),
        ("net --head 4 --tail 2", SENT[2:4]),
        ("net --tail 2 --per-thread", SENT[1:3] + SENT[4:]),
        ("--thread beta", SENT[3:]),
        ("--thread beta --thread alpha --grep [23]00 --tail 3", [SENT[2], *SENT[4:]]),
        ("net --since 3 --until 5", SENT[1:4]),
        ("net --since 5 --until 3", []),
        ("all --grep ^step", ["step 1", "step 2"]),
        ("quiet", []),
    ],
)
@pytest.mark.parametrize("longest_held", [1, 1000])
def test_selecting(shell, story, words, expected, longest_held, monkeypatch):
    monkeypatch.setattr(selection, "_LONGEST_HELD_TAIL", longest_held)
    assert messages(shell("dump", story.core, *words.split())) == expected


def test_selecting_by_time_and_thread_id(shell, story):
    sent = objects(shell("dump", story.core, "net", "--format", "json"))
    between = ("--since", sent[1]["time"], "--until", sent[3]["time"])
    assert messages(shell("dump", story.core, "net", *between)) == SENT[1:4]
    assert messages(shell("dump", story.core, "--thread", sent[0]["thread"])) == SENT[:3]
    assert "the kernel's id" in shell("dump", story.core, "net", "--thread", 1).stderr


def test_a_tracers_instance_of_the_library_adds_no_tweaks_to_the_table(lab, story):
    lab.flightrec("run", "--threads", "--keep", "rings", "--", story.program)
    names = [line.split()[0] for line in lab.flightrec("list", "rings", "recorder_indent").lines]
    assert names == ["TWEAK", "recorder_indent"]


def test_losses_are_a_note(shell, story):
    dumped = shell("dump", story.core, "noise")
    assert messages(dumped) == ["tick 6", "tick 7", "tick 8", "tick 9"]
    assert dumped.stderr == "flightrec: 6 records overwritten (noise)\n"
    assert shell("dump", story.core, "net").stderr == ""


def test_added_fields(shell, story):
    flags = ("--location", "--function", "--threads", "--abstime", "--timezone", "Asia/Tokyo")
    (line,) = shell("dump", story.core, "net", "--tail", 1, *flags).lines
    assert all(part in line for part in ("story.c:26:", "worker:", " beta} ", "+09:00"))


def test_json(shell, story):
    first = objects(shell("dump", story.core, "net", "--format=json", "--names", "n.t=who,size"))[0]
    assert first["fields"] == {"who": "alpha", "size": 100}
    assert (first["order"], first["suborder"], first["recorder"]) == (2, 0, "net")
    assert (first["line"], first["function"], first["host"]) == (26, "worker", os.uname().nodename)
    assert (first["format"], first["args"]) == ("%s sent %d bytes", ["alpha", 100])
    assert len(first["time"]) == len("2026-04-29T16:23:26.897992113Z")
    assert first["thread"] != first["pid"]

    *_, text, reals = objects(shell("dump", story.core, "odd", "--format", "json"))
    assert text["message"] == text["args"][0] == 'a "b",\nc\033[31m \ufffd café'
    assert reals["args"] == ["nan", "-inf", 0.1, "0x1234"]


def test_json_csv_and_the_python_interface_agree(shell, story):
    words = ("dump", story.core, "--names", "net=,size odd=x", "--format")
    expected = objects(shell(*words, "json"))
    assert list(flightrec.open(story.core).dicts(names="net=,size odd=x")) == expected
    rows = list(csv.DictReader(io.StringIO(shell(*words, "csv").stdout, newline="")))
    assert len(rows) == len(expected)
    for row, record in zip(rows, expected):
        assert list(row) == list(record)
        for key, value in record.items():
            if isinstance(value, str):
                assert row[key] == ("'=1+2" if value == "=1+2" else value)
            else:
                assert json.loads(row[key] or "null") == value


def test_csv_cells_are_never_formulas():
    for text in ("=A1", "+A1", "-1+1", "@SUM(A1)", " =A1", "\t1x"):
        assert text_cell(text).lstrip('"').startswith("'" + text)
    for text in ("-5", "+1.5e-3", "a=b"):
        assert text_cell(text) == text


def test_list(shell, story):
    listed = {each["name"]: each for each in objects(shell("list", story.core, "--format", "json"))}
    noise = listed["noise"]
    assert (noise["size"], noise["kept"], noise["written"], noise["trace"]) == (4, 4, 10, 0)
    assert (noise["first"]["order"], noise["last"]["order"]) == (14, 17)
    assert (listed["quiet"]["first"], listed["retries"]["value"]) == (None, 3)
    assert shell("list", story.core, "quiet|retries").lines == [
        "RECORDER  SIZE  KEPT  WRITTEN  SECONDS  TRACE  SCHEME    DESCRIPTION",
        "quiet        8     0        0  -            0  adaptive  Never used",
        "",
        "TWEAK    VALUE  DESCRIPTION",
        "retries      3  How often to try",
    ]


def test_list_shows_times_as_a_dump_does_and_masks_in_hex(shell, story):
    for name in ("MAIN", "net", "noise", "odd"):
        times = re.findall(r"(?m)^\[\d+ (\S+)\]", shell("dump", story.core, name).stdout)
        assert f" {times[0]}..{times[-1]} " in shell("list", story.core, name).stdout
    assert " 0xc3013dd8 " in shell("list", story.core, "recorder_signals_mask").stdout


def test_a_signal_without_an_address_is_shown_with_none(lab, shell):
    program = lab.compile("""#include <signal.h>
        #include "recorder.h"
        int main(void) { recorder_dump_on_signal(SIGSEGV); raise(SIGSEGV); }""")
    core, _ = lab.crash(program)
    assert "SIGSEGV in thread" in shell("status", core).stdout


def test_status(shell, story):
    (status,) = objects(shell("status", story.core, "--format", "json"))
    assert status["program"].endswith("story")
    assert (status["fault"]["signal_name"], status["fault"]["address"]) == ("SIGSEGV", "0x20")
    assert status["fault"]["thread"] == status["pid"]
    assert (status["overwritten"], status["complete_from"]) == (6, 14)
    build_id = next(m["build_id"] for m in status["modules"] if m["path"].endswith("story"))
    assert bytes.fromhex(build_id) in story.program.read_bytes()
    text = shell("status", story.core).stdout
    for part in ("SIGSEGV at 0x20", "from order 14", "6 records overwritten (noise)", build_id):
        assert part in text


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("dump", 2, "SOURCE is missing"),
        ("dmup CORE", 2, "did you mean dump?"),
        ("next", 2, "in a debugger only"),
        ("dump CORE --tai 3", 2, "did you mean --tail?"),
        ("dump CORE --tail -1", 2, "not a count"),
        ("dump CORE --per-thread", 2, "needs --tail"),
        ("dump CORE (", 2, "bad pattern '('"),
        ("dump CORE --grep (", 2, "bad regular expression"),
        ("dump CORE --names net", 2, "RECORDER=NAME"),
        ("dump CORE MIAN", 1, "did you mean MAIN?"),
        ("list CORE \033x", 1, "matches '\\x1bx'"),
        ("dump CORE --exe /nowhere", 1, "no file /nowhere"),
        ("dump CORE -o /nowhere/out", 1, "cannot write /nowhere/out"),
        ("dump CORE -o /dev/full", 1, "No space left"),
        ("dump /nowhere", 1, "no file /nowhere"),
        ("dump 99999999", 1, "no process 99999999"),
        ("dump PROGRAM", 1, "a binary, not a core"),
        ("dump TEXT", 1, "is not a core"),
        ("dump /dev/null", 1, "a pipe or a device"),
    ],
)
def test_bad_input_gets_one_line(shell, story, words, status, message):
    places = {"CORE": story.core, "PROGRAM": story.program, "TEXT": __file__}
    failed = shell(*(places.get(word, word) for word in words.split()), check=False)
    assert (failed.returncode, failed.stdout, failed.stderr.count("\n")) == (status, "", 1)
    assert message in failed.stderr


def test_output_file(shell, story, tmp_path):
    target, link = tmp_path / "out", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o600)
    link.symlink_to(target)
    assert shell("dump", story.core, "-o", link).stdout == ""
    assert target.read_text().splitlines() == story.own_lines
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o600


def test_interrupted_output_leaves_the_old_file(tmp_path):
    target = tmp_path / "out"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(str(target)) as temporary:
        with open(temporary, "w") as file:
            file.write("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]


def test_output_never_replaces_the_source(lab, story, front_end):
    core = shutil.copy(story.core, lab.directory / "copy")
    failed = lab.verb(front_end, "dump", "-o", "./copy", core=core, check=False)
    assert failed.failed
    assert "is being read" in failed.stderr
    assert core.read_bytes() == story.core.read_bytes()


def test_a_closed_pipe_is_silent(lab, story):
    script = (
        "import os, sys; reader, writer = os.pipe(); os.close(reader); os.dup2(writer, 1);"
        "os.execvp('flightrec', ['flightrec', 'dump', sys.argv[1]])"
    )
    assert lab.run("python3", "-c", script, story.core).stderr == ""


def test_closed_streams(lab, story):
    assert len(lab.run("sh", "-c", f"flightrec dump {story.core} noise 2>&-").lines) == 4
    failed = lab.run("sh", "-c", f"flightrec dump {story.core} >&-", check=False)
    assert failed.stderr == "flightrec: cannot write the output: Bad file descriptor\n"


def test_python_interface(story):
    with flightrec.open(story.core) as history:
        assert list(history.lines()) == story.own_lines
        last = next(history.records("net", tail=1))
        assert (last.args, last.thread_name, last.message) == (("beta", 300), "beta", SENT[5])
        assert len(repr(last)) < 600
        assert history.record(last.order).key == last.key
        assert history.record(8) is None
        assert [r.message for r in history.records(since=6, until=last, thread="beta")] == SENT[4:]
        assert (history.tally("noise").overwritten, history.tweaks["retries"]) == (6, 3)
        assert list(reversed(history))[-1].key == next(iter(history)).key
        with pytest.raises(flightrec.FlightrecError, match="did you mean MAIN"):
            history.records("MIAN")
    with pytest.raises(flightrec.FlightrecError, match="outside a debugger"):
        flightrec.open()
