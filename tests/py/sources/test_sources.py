"""The table in docs/reference/sources.md: each source, in each front end that can open it."""

import bz2
import json
import os
import re
import shutil
import struct
import subprocess

import pytest

from flightrec.base.errors import FlightrecError
from flightrec.sources import open_source
from flightrec.target.image import ImageMemory
from support import tool, wait_until
from support.processes import ROOT, run

PROGRAM = "last_words.c"
DUMP = ("dump", "MAIN", "LOOP")
EXPECTED = [
    "MAIN: -81985529216486895 18364758544493064720 -5",
    "MAIN: 0.10000000000000001 on the stack permanent",
    *(f"LOOP: lap {lap}" for lap in range(12, 20)),
    "MAIN: 1 2 3 4 5 6.5",
]
ARCHITECTURES = ("aarch64", "i686", "s390x")


def messages(result):
    return [line.partition("] ")[2] for line in result.lines]


def without_the_permanent_string(lines):
    return [re.sub(r"stack \S+$", "stack", line) for line in lines]


def assert_whole_but_for_the_binary(result):
    assert without_the_permanent_string(messages(result)) == without_the_permanent_string(EXPECTED)


@pytest.fixture(scope="module")
def program(module_lab):
    return module_lab.compile(PROGRAM)


@pytest.fixture(scope="module")
def core(module_lab, program):
    return module_lab.core(program)


@pytest.fixture(scope="module")
def gcore(module_lab, program):
    return module_lab.gcore(module_lab.start(program, "wait"))


# ---------------------------------------------------------------- processes and cores


def test_a_process_and_both_kinds_of_core(lab, front_end, program, core, gcore):
    for target in ({"pid": lab.start(program, "wait").pid}, {"core": core}, {"core": gcore}):
        assert messages(lab.verb(front_end, *DUMP, program=program, **target)) == EXPECTED


@pytest.mark.parametrize("packer", ["zstd", "lz4", "xz", "gzip", "bzip2"])
def test_a_compressed_core(lab, core, packer):
    packed = lab.directory / "packed"
    if packer == "bzip2":
        packed.write_bytes(bz2.compress(core.read_bytes(), 1))
    else:
        packed.write_bytes(subprocess.check_output([tool(packer), "-1", "-c", core]))
    assert messages(lab.verb("shell", *DUMP, core=packed)) == EXPECTED
    with open_source(str(packed)) as history:
        assert history.process.fault_signal == 6

    os.truncate(packed, packed.stat().st_size - 30)
    assert re.search("truncated|ends early", lab.flightrec("dump", packed, check=False).stderr)


def test_a_truncated_core_shows_what_survives(lab, front_end, program, core):
    cut = shutil.copy(core, lab.directory / "cut")
    os.truncate(cut, core.stat().st_size - 100_000)  # the main stack
    dumped = lab.verb(front_end, *DUMP, core=cut, program=program)
    assert messages(dumped) == EXPECTED
    assert "is truncated" in dumped.stderr


def with_more_segments(core, path, count, size):
    """A copy of a 64-bit core with that many mappings of zeros, held as a hole, before its own."""
    data = core.read_bytes()
    (table,), (own,) = struct.unpack_from("<Q", data, 32), struct.unpack_from("<H", data, 56)
    total = own + count
    shift = (64 + 56 * total + 4095) & ~4095
    end = shift + len(data) + count * size
    rows = [list(row) for row in struct.iter_unpack("<IIQQQQQQ", data[table:][: 56 * own])]
    for row in rows:
        row[2] += shift
    places = ((shift + len(data) + n * size, (1 << 32) + 2 * n * size) for n in range(count))
    rows[1:1] = [(1, 6, offset, address, 0, size, size, 1) for offset, address in places]
    with path.open("wb") as file:
        file.write(data[:32] + struct.pack("<QQ4x6H", 64, end, 64, 56, min(total, 65535), 64, 1, 0))
        file.write(b"".join(struct.pack("<IIQQQQQQ", *row) for row in rows))
        file.seek(shift)
        file.write(data)
        file.seek(end)
        file.write(struct.pack("<32xQ4xI16x", 1, total))
    return path


def test_a_core_of_70000_segments(lab, front_end, program, core):
    many = with_more_segments(core, lab.directory / "many", 70_000, 4096)
    assert messages(lab.verb(front_end, *DUMP, core=many, program=program)) == EXPECTED


def test_a_4_gb_core_costs_only_its_rings(lab, core, monkeypatch):
    large = with_more_segments(core, lab.directory / "large", 4, 1 << 30)
    sizes, pread = [], os.pread
    monkeypatch.setattr(os, "pread", lambda *given: sizes.append(given[1]) or pread(*given))
    with open_source(str(large)) as history:
        assert sum(not record.origin.builtin for record in history) == len(EXPECTED)
    assert 0 < sum(sizes) < 1 << 20


def survivors(path, lengths):
    """For each length, the messages that a file cut there gives, or None if it is refused."""
    for length in sorted(lengths, reverse=True):
        os.truncate(path, length)
        try:
            with open_source(str(path)) as history:
                shown = [f"{r.recorder}: {r.message}" for r in history if not r.origin.builtin]
                assert any("truncated" in note for note in history.notes), length
                yield shown
        except FlightrecError as error:
            assert "truncated" in str(error), length
            yield None


def cuts(path):
    """Lengths that end in each page with something in it."""
    data = path.read_bytes()
    used = [at for at in range(0, len(data) - 8192, 4096) if any(data[at : at + 4096])]
    return [1, 17, 63, 100, *(at + (at >> 12) * 389 % 4096 for at in used[1:])]


def assert_true_and_graded(outcomes):
    for shown in filter(None, outcomes):
        for line in shown:
            assert line in EXPECTED or re.search(r"<\w+>|stack 0x", line), line
    assert None in outcomes and any(outcomes)


@pytest.mark.parametrize("kind", ["core", "gcore"])
def test_a_core_cut_anywhere_shows_only_the_truth(lab, request, kind):
    cut = lab.directory / "cut"
    shutil.copy(request.getfixturevalue(kind), cut)
    assert_true_and_graded(list(survivors(cut, cuts(cut))))


def test_a_rebuilt_binary_never_lends_its_strings(lab, front_end):
    text = (ROOT / "tests/programs" / PROGRAM).read_text()
    program = lab.compile(text, name="app")
    core = lab.core(program)
    lab.compile(text.replace('"permanent"', '"imposter!"'), name="app")
    dumped = lab.verb(front_end, *DUMP, core=core, program=program)
    assert_whole_but_for_the_binary(dumped)
    assert "imposter" not in dumped.stdout
    assert "does not match the binary that ran" in dumped.stderr


def test_a_core_whose_binary_is_gone(lab, front_end, program):
    copy = shutil.copy(program, lab.directory / "copy")
    core = lab.core(copy)
    copy.unlink()
    dumped = lab.verb(front_end, *DUMP, core=core)
    assert_whole_but_for_the_binary(dumped)
    assert "was not found" in dumped.stderr


@pytest.mark.parametrize("style", ["full", "modified-memory"])
def test_a_minidump(lab, program, style):
    save = f"process save-core --plugin-name=minidump --style={style} mini"
    lab.lldb(save, pid=lab.start(program, "wait").pid, load=False)
    dumped = lab.verb("lldb", *DUMP, core="mini", program=program)
    assert messages(dumped) == EXPECTED
    assert "flightrec lldb -c mini" in lab.flightrec("dump", "mini", check=False).stderr


# ---------------------------------------------------------------- other machines


def emulator(arch):
    return [tool("qemu-" + arch.replace("i686", "i386")), "-L", f"/usr/{arch}-linux-gnu"]


@pytest.fixture(scope="module", params=ARCHITECTURES)
def foreign(request, module_lab):
    """An architecture, and the program built for it."""
    return request.param, module_lab.compile(PROGRAM, arch=request.param)


def test_a_foreign_process_through_gdb_multiarch(lab, foreign):
    arch, program = foreign
    stub = lab.directory / "stub"
    lab.start(*emulator(arch), "-g", stub.name, program, ready=None)
    wait_until(stub.exists)
    commands = ("target remote stub", "break finished", "continue", "fr-dump MAIN LOOP")
    shown = lab.gdb(*commands, program=program, executable=tool("gdb-multiarch"))
    assert messages(shown[-1]) == EXPECTED


def test_a_foreign_process_through_lldb(lab, foreign):
    arch, program = foreign
    stub = lab.directory / "stub"
    lab.start(*emulator(arch), "-g", stub.name, program, ready=None)
    wait_until(stub.exists)
    commands = ("process connect unix-connect://stub", "b finished", "continue")
    assert messages(lab.lldb(*commands, "fr-dump MAIN LOOP", program=program)[-1]) == EXPECTED


def test_a_foreign_core(lab, foreign):
    arch, program = foreign
    # The filter keeps qemu's core of itself, which follows the program's, small.
    limited = ["sh", "-c", 'echo 0 >/proc/self/coredump_filter; exec "$@"', "sh"]
    run([*limited, *emulator(arch), program], cwd=lab.directory, check=False, cores=True)
    (core,) = lab.directory.glob("qemu_*.core")
    assert messages(lab.verb("shell", *DUMP, core=core)) == EXPECTED
    multiarch = tool("gdb-multiarch")
    in_gdb = lab.verb("gdb", *DUMP, core=core, program=program, executable=multiarch)
    assert messages(in_gdb) == EXPECTED
    assert messages(lab.verb("lldb", *DUMP, core=core, program=program)) == EXPECTED
    status = json.loads(lab.flightrec("status", core, "--format", "json").stdout)
    assert status["word_size"] == (4 if arch == "i686" else 8)
    assert status["byte_order"] == ("big" if arch == "s390x" else "little")


def test_foreign_ring_files_and_snapshots(lab, foreign):
    arch, program = foreign
    lab.run(*emulator(arch), program, "save", env={"FLIGHTREC_DIR": "rings"})
    (ring_file,) = lab.directory.glob("rings/*")
    assert_whole_but_for_the_binary(lab.verb("shell", *DUMP, core=ring_file))
    assert messages(lab.verb("shell", *DUMP, core="own.snapshot")) == EXPECTED


def test_a_target_behind_gdbserver(lab, program):
    server = lab.start(tool("gdbserver"), "--once", "127.0.0.1:0", program, ready=None)
    port = wait_until(lambda: re.search(r"Listening on port (\d+)\n", server.stderr))[1]
    commands = (f"target remote 127.0.0.1:{port}", "break finished", "continue")
    shown = lab.gdb("set sysroot /", *commands, "fr-dump MAIN LOOP", "kill", program=program)
    assert messages(shown[-2]) == EXPECTED


def test_a_target_behind_gdbserver_in_lldb(lab, program):
    pid = lab.start(program, "wait").pid
    server = lab.start(tool("gdbserver"), "--once", "--attach", "127.0.0.1:0", pid, ready=None)
    port = wait_until(lambda: re.search(r"Listening on port (\d+)\n", server.stderr))[1]
    shown = lab.lldb(f"gdb-remote 127.0.0.1:{port}", "fr-dump MAIN LOOP", program=program)
    assert messages(shown[-1]) == EXPECTED


# ---------------------------------------------------------------- no core at all


def test_a_ring_file_while_the_program_runs_and_after_sigkill(lab, program):
    running = lab.start(program, "wait", env={"FLIGHTREC_DIR": "rings"})
    (ring_file,) = (lab.directory / "rings").iterdir()
    assert messages(lab.verb("shell", *DUMP, core=ring_file)) == EXPECTED
    assert ImageMemory(str(ring_file)).running
    running.kill()
    assert not ImageMemory(str(ring_file)).running
    assert messages(lab.verb("shell", *DUMP, core=ring_file)) == EXPECTED

    packed = lab.directory / "packed"
    packed.write_bytes(subprocess.check_output([tool("gzip"), "-1", "-c", ring_file]))
    assert messages(lab.verb("shell", *DUMP, core=packed)) == EXPECTED
    assert_true_and_graded(list(survivors(ring_file, cuts(ring_file))))


def test_a_core_finds_its_ring_file_and_no_other(lab, front_end, program):
    rings = lab.directory / "rings"
    core = lab.core(program, env={"FLIGHTREC_DIR": rings})
    (ring_file,) = rings.iterdir()

    def dump(**options):
        return lab.verb(front_end, *DUMP, core=core, program=program, **options)

    assert messages(dump()) == EXPECTED
    kept = ring_file.rename(rings / "kept")
    lab.run(program, env={"FLIGHTREC_DIR": "others"}, check=False)
    next((lab.directory / "others").iterdir()).rename(ring_file)
    refused = dump(check=False)
    assert refused.failed and "is the ring file of another run" in refused.stderr
    kept.rename(core.parent / "renamed")
    assert messages(dump()) == EXPECTED


def test_a_core_holds_a_ring_file_that_was_deleted(lab, program):
    running = lab.start(program, "wait", env={"FLIGHTREC_DIR": "rings"})
    shutil.rmtree(lab.directory / "rings")
    assert messages(lab.verb("shell", *DUMP, core=lab.gcore(running))) == EXPECTED


def test_a_snapshot_from_a_signal_handler_needs_no_binary(lab, program):
    copy = shutil.copy(program, lab.directory / "copy")
    lab.run(copy, "save")
    copy.unlink()
    own = lab.directory / "own.snapshot"
    assert messages(lab.verb("shell", *DUMP, core=own)) == EXPECTED
    with open_source(str(own)) as history:
        assert {str(copy), "[stack]"} <= {mapping.path for mapping in history.process.mappings}
    assert_true_and_graded(list(survivors(own, range(1, own.stat().st_size, 397))))


def test_a_programs_snapshot_holds_only_what_its_strings_show(lab):
    program = lab.compile("""
        #include <string.h>
        #include "flightrec.h"
        RECORDER(MAIN, 16, "");
        int main(void) {
            char *heap = strdup("shownSECRET"), *two = strdup("first second");
            record(MAIN, "%+.5s %+.*s %+s %+s", heap, 2, heap, (char *)8, (char *)0);
            record(MAIN, "%d %d %d %+ls %+s %+s", 1, 2, 3, L"wide", two + 6, two);
            return flightrec_save("saved");
        }""")
    lab.run(program)
    program.unlink()
    assert messages(lab.flightrec("dump", "saved", "MAIN")) == [
        "MAIN: shown sh 0x8 <NULL>",
        "MAIN: 1 2 3 wide second first second",
    ]
    assert b"SECRET" not in (lab.directory / "saved").read_bytes()


# ---------------------------------------------------------------- save


def test_a_snapshot_gives_the_answers_of_its_source(lab, front_end, program, core):
    lab.verb(front_end, "save", "saved", core=core, program=program)
    for verb, *words in (
        ["dump", "--format", "json"],
        ["dump", "--threads", "--location", "--function", "--abstime", "--tail", "12"],
        ["dump", "--since", "3"],
        ["list", "--format", "json"],
        ["status", "--format", "json"],
        ["wallclock", "--extent"],
        ["stats"],
    )[: None if front_end == "shell" else 1]:
        original, saved = (lab.flightrec(verb, source, *words) for source in (core, "saved"))
        assert (saved.stdout, saved.stderr) == (original.stdout, original.stderr)


def test_a_snapshot_needs_no_binary_and_holds_the_memory_map(lab):
    program = lab.compile(PROGRAM)
    lab.flightrec("save", lab.core(program), "saved")
    program.unlink()
    assert messages(lab.verb("shell", *DUMP, core="saved")) == EXPECTED
    with open_source(str(lab.directory / "saved")) as history:
        assert str(program) in {mapping.path for mapping in history.process.mappings}
        assert history.process.modules[0].build_id


def test_redaction_and_names(lab, core):
    lab.flightrec("save", core, "saved", "--redact", "--names", "LOOP=lap")
    dumped = lab.verb("shell", *DUMP, "--format", "json", core="saved")
    records = list(map(json.loads, dumped.lines))
    assert records[1]["message"] == "0.10000000000000001 <redacted> <redacted>"
    assert records[2]["fields"] == {"lap": 12}
    assert "--redact" in dumped.stderr


def test_save_never_replaces_its_source(lab, core):
    size = core.stat().st_size
    assert "would be lost" in lab.flightrec("save", core, core, check=False).stderr
    assert core.stat().st_size == size
