"""FLIGHTREC_SECRET, and recorders that keep no strings: neither bytes nor pointers are kept."""

import gzip
import json
import platform
import re
import sys
from types import SimpleNamespace

import pytest

import flightrec
from flightrec.values import Lost
from support.processes import ROOT

WORD = "Tr0ub4dor&3"
ENV = {"WORD": WORD}
NAMES = "open|closed|made"
_SOURCE = (ROOT / "tests/programs/secrets.c").read_text()
_MARKED, _UNMARKED = (re.findall(r"; +// (.*)", part) for part in _SOURCE.split("void unmarked"))
_UNMARKED = _UNMARKED[:12]
MESSAGES = ["plain and plain", *_MARKED, *_UNMARKED, *_UNMARKED] * 2


def messages(text):
    return re.findall(rf"\] (?:{NAMES}): (.*)", text)


@pytest.fixture(scope="module")
def program(module_lab):
    return module_lab.compile("secrets.c")


@pytest.fixture(scope="module")
def running(module_lab, program):
    env = {**ENV, "FLIGHTREC_DIR": "rings", "SPEC": NAMES}
    process = module_lab.start(program, env=env)
    (ring,) = module_lab.directory.glob("rings/*")
    return SimpleNamespace(process=process, ring=ring)


def test_traces_and_the_programs_own_dump(running):
    assert messages(running.process.stderr) == MESSAGES
    assert messages(running.process.stdout) == MESSAGES


def test_no_file_has_its_bytes_or_its_address(lab, program):
    """So no reader can show it, whichever release it is of, and whatever memory it has."""
    printed = lab.start(program, env={**ENV, "FLIGHTREC_DIR": "rings"}).stdout
    (ring,) = lab.directory.glob("rings/*")
    stored = [ring.read_bytes(), (lab.directory / "own.frec").read_bytes()]
    addresses = [int(each, 16) for each in re.search(r"at (\S+) (\S+) ready", printed).groups()]
    traces = [
        *(WORD[:4].encode(encoding) for encoding in ("ascii", "utf-32-le", "utf-32-be")),
        *(address.to_bytes(8, sys.byteorder) for address in addresses),
    ]
    for data in stored:
        assert b"plain" in data
        assert [trace for trace in traces if trace in data] == []


def test_every_source_and_what_is_made_of_it(lab, shell, program):
    process = lab.start(program, env={**ENV, "FLIGHTREC_DIR": "rings"})
    (ring,) = lab.directory.glob("rings/*")
    saved, spool = lab.directory / "saved", lab.directory / "spool"
    shell("save", process.pid, saved)
    assert messages(shell("dump", process.pid).stdout) == MESSAGES
    process.kill()
    shell("spool", ring, spool)
    core = lab.core(program, env=ENV)
    assert WORD.encode() in core.read_bytes()  # the program's own
    for source in (core, ring, lab.directory / "own.frec", saved, spool):
        assert messages(shell("dump", source).stdout) == MESSAGES
    assert json.loads(shell("dump", core, "open", "--format", "json").lines[1])["args"] == [
        *("ada", None)
    ]
    with flightrec.open(saved) as recording:
        assert next(recording.records("closed")).args == (Lost("withheld"), 3, 0)


def test_a_debugger_that_is_told_to_follow_pointers(lab, running, program, debugger):
    commands = "fr-conversion E char", f"fr-dump {NAMES}"
    session = lab.debug(debugger, *commands, pid=running.process.pid, program=program)
    assert messages(session[1].stdout) == MESSAGES


def test_with_copying_switched_off(lab, program):
    process = lab.start(program, env={**ENV, "SPEC": "recorder_string_size=0"})
    shown = messages(process.stdout)
    assert re.fullmatch(r"0x\w+ as <withheld>", shown[1])  # what is not copied keeps its address
    assert shown[-len(_UNMARKED) :] == _UNMARKED


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the sample is for x86-64")
def test_the_first_releases_dump(lab, program):
    plugin = lab.directory / "released.so"
    plugin.write_bytes(gzip.decompress((ROOT / "tests/samples/plugin-1-x86_64.so.gz").read_bytes()))
    shown = messages(lab.run(program, plugin, env=ENV).stderr)
    assert len(shown) == len(MESSAGES)
    assert not any(WORD[:4] in each for each in shown)
    assert all("<w" in each for each in shown if each != "plain and plain")


def test_a_literal_format_of_a_library_is_kept(lab):
    library = lab.compile(
        """#include "flightrec.h"
        static char made[] = "made %d";
        void work(recorder_info *to) {
            flightrec_logf(to, FLIGHTREC_LEVEL_NONE, 0, 0, "literal %d", 1);
            flightrec_logf(to, FLIGHTREC_LEVEL_NONE, 0, 0, made, 2);
        }""",
        plugin=True,
        link="shared",
    )
    text = """#include "flightrec.h"
        FLIGHTREC_RECORDER_WITHOUT_STRINGS(closed, 8, "");
        void work(recorder_info *to);
        int main(void) { work(RECORDER_INFO(closed)); recorder_dump_for("closed"); }"""
    result = lab.run(lab.compile(text, link="shared", libraries=[library]))
    knows_libraries = tuple(map(int, platform.libc_ver()[1].split(".")[:2])) >= (2, 35)
    assert messages(result.stderr) == [
        "literal 1" if knows_libraries else "<withheld>",
        "<withheld>",
    ]


def test_statements_with_braces(lab, shell):
    text = """#include <flightrec.hpp>
        #include <cstdlib>
        RECORDER(open, 8, "");
        FLIGHTREC_RECORDER_WITHOUT_STRINGS(closed, 8, "");
        struct Key { char bytes[4]; };
        struct Opaque {};
        int main() {
            recorder_trace_set(getenv("SPEC"));
            std::string word = getenv("WORD");
            Key key = {{word[0], word[1], word[2], word[3]}};
            for (int turn = 0; turn < 2; turn++) {
                FLIGHTREC_INFO(open, "{} {:.2} {:?} {}", FLIGHTREC_SECRET(word),
                               FLIGHTREC_SECRET(4711), FLIGHTREC_SECRET(Opaque{}), "plain");
                FLIGHTREC_INFO(closed, "{:>11} {} {} {:#x}", word, std::string_view(word),
                               FLIGHTREC_VALUE(Key, key), 255);
            }
        }"""
    env = {**ENV, "FLIGHTREC_DIR": "rings", "SPEC": NAMES}
    traced = lab.run(lab.compile(text, cxx=True, flags=["-std=c++17", "-O0"]), env=env).stderr
    (ring,) = lab.directory.glob("rings/*")
    wanted = [
        "info: <withheld> <withheld> <withheld> plain",
        "info:  <withheld> <withheld> <withheld> 0xff",
    ]
    assert messages(traced) == messages(shell("dump", ring).stdout) == wanted * 2
    assert WORD[:4].encode() not in ring.read_bytes()
