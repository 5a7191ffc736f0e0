import platform
import re
import shutil
import struct
import sys
import tracemalloc
from unittest import mock

import pytest

import flightrec
from flightrec.base.errors import UnreadableError
from flightrec.report.analysis.counters import counter_name
from flightrec.stores.layout.own.structs import LANE
from flightrec.stores.snapshot import frames
from flightrec.stores.snapshot.columns import ColumnReader
from fuzz import commands
from fuzz.running import NAMES, fuzz
from fuzz.samples import make_samples

_TEXT_TARGETS = {"braces.py", "formats.py", "specifications.py", "command_lines.py"}


@pytest.mark.parametrize("name", NAMES)
def test_each_input_gets_a_result_or_a_refusal(module_lab, name):
    if name.endswith(".py") and (platform.machine() != "x86_64" or sys.version_info < (3, 11)):
        pytest.skip("atheris has wheels only for x86-64 and Python 3.11 or later")
    inputs = 1000 if name.endswith(".c") or name in _TEXT_TARGETS else 100
    assert fuzz(module_lab, name, seed=1, inputs=inputs, guided=False)["inputs"] >= inputs


def test_no_verb_lets_the_names_of_merged_programs_steer_the_terminal(module_lab, monkeypatch):
    make_samples(module_lab)
    monkeypatch.chdir(module_lab.directory)
    monkeypatch.setenv("FLIGHTREC_DEBUG", "1")
    program = shutil.copy("sample", "./\033[2J")
    for _ in range(2):
        module_lab.start(program, env={"FLIGHTREC_DIR": "both", "RECORDER_SHARE": "share"}).kill()
    commands.read("both", b"")


def test_a_format_that_damage_has_given_a_use_for_errno(lab):
    source = """
        #include "recorder.h"
        RECORDER(plain, 8, "");
        int main(void) { record(plain, "no conversion"); }"""
    lab.run(lab.compile(source), env={"FLIGHTREC_DIR": "rings"})
    (ring,) = (lab.directory / "rings").iterdir()
    ring.write_bytes(ring.read_bytes().replace(b"no conversion", b"%m conversion"))
    assert lab.flightrec("dump", ring, "plain").stdout.endswith("Success conversion\n")


def test_a_shared_lane_that_damage_has_made_huge_takes_no_memory(lab):
    source = """
        #include "flightrec.h"
        FLIGHTREC_RECORDER(shared, 8, "", FLIGHTREC_SHARED);
        int main(void) { for (int i = 0; i < 54321; i++) record(shared, "%d", -i); }"""
    lab.run(lab.compile(source), env={"FLIGHTREC_DIR": "rings"})
    (ring,) = (lab.directory / "rings").iterdir()
    data = bytearray(ring.read_bytes())
    lane = data.index(struct.pack("QQ", 54321, 0))
    for field in ("head", "capacity"):
        struct.pack_into("Q", data, lane + LANE.offsets[field], 1 << 25)
    ring.write_bytes(data)
    tracemalloc.start()
    try:
        with flightrec.open(ring) as recording:
            list(recording.records("shared"))
            assert any("records are missing" in note for note in recording.notes)
        assert tracemalloc.get_traced_memory()[1] < 100 << 20
    finally:
        tracemalloc.stop()


def test_spans_that_damage_has_put_below_depth_0(lab, shell):
    source = """
        #include "recorder.h"
        RECORDER(spans, 8, "");
        int main(void) { record(spans, ">begin"); record(spans, "<end"); }"""
    lab.run(lab.compile(source), env={"FLIGHTREC_DIR": "rings"})
    saved = lab.directory / "saved"
    shell("save", lab.directory / "rings", saved)
    read_frame = frames.read_frame

    def read_damaged(content, offset):
        frame = read_frame(content, offset)
        return frame._replace(data=re.sub(rb'("depth":\["same",)0', rb"\1-9999", frame.data))

    with mock.patch.object(frames, "read_frame", read_damaged):
        assert {record.depth for record in flightrec.open(saved)} == {-9999}
        assert "begin" in shell("stats", saved).stdout


def test_absurd_numbers_in_a_block_are_damage():
    with pytest.raises(UnreadableError, match="absurd"):
        ColumnReader(b"").numbers(["same", 10**400], 1)
    assert counter_name(-20) == "counter--20"
