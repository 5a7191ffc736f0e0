"""Channels in C, and the Python reader of their file. F19 and F21 are here."""

import contextlib
import os
import random
import signal
import struct

import pytest

from flightrec.base.errors import FlightrecError
from flightrec.stores.channels.file import ChannelFile, SampleType, UnfinishedFileError
from flightrec.stores.channels.series import series_in_file
from support import wait_until


@pytest.fixture(scope="module")
def cases(module_lab):
    return module_lab.compile("channel_cases.c")


@pytest.fixture
def run_case(lab, cases, share):
    return lambda name, **more: lab.run(cases, name, env={"RECORDER_SHARE": share}, **more)


def values_in(path):
    found = series_in_file(str(path), ["all"])
    return {series.name: [v for run in series.runs for v in run.values] for series in found}


def check_exports(share):
    values = values_in(share)
    assert values["temp"] == list(range(-6, 10))
    assert values["count"] == [i * i - 1 for i in range(4, 20)]
    assert values["ratio"] == [i / 4 for i in range(4, 20)]
    assert values["e"] == [19, 20, 21, 22, 23]  # these records straddle the end of their ring
    assert values["l"] == [26, 27, 28, 29, 30]
    assert values["pump_a/rpm"] == [100, 101, 103]
    with ChannelFile(str(share)) as file:
        types = {channel.name: channel.type.name for channel in file.channels}
    wanted = {"temp": "SIGNED", "count": "UNSIGNED", "ratio": "REAL", "none": "INVALID"}
    assert types.items() >= {**wanted, "pump_b/rpm": "NONE"}.items()
    assert len(types) == 18


def test_exports_are_silent_and_outlive_the_program(run_case, share):
    result = run_case("exports")
    assert (result.stdout, result.stderr) == ("", "")
    assert share.stat().st_mode & 0o777 == 0o600
    check_exports(share)


@pytest.mark.parametrize("arch", ["i686", "s390x"])
def test_other_word_sizes_and_byte_orders(lab, share, arch):
    program = lab.compile("channel_cases.c", arch=arch)
    lab.run(program, "exports", env={"RECORDER_SHARE": share})
    check_exports(share)


def test_the_file_has_the_originals_offsets(run_case, share):
    run_case("exports")
    data = share.read_bytes()
    magic, version, serial, head, free, mark = struct.unpack_from("III4xqqq", data)
    assert (magic, version, free) == (0xC0DABABF, 0x010200, 0)
    assert serial <= 1_000_000 and head < mark and mark % 16 == 0
    assert len(data) == (mark // 4096 + 1) * 4096
    assert struct.unpack_from("6Q", data, 40) == (1024, 1, 0, 0, 0, 0)
    first = struct.unpack_from("I4x12q", data, 1112)
    assert first == (2, 0, 360, 365, 381, 0, 0, 16, 16, 0, 20, 20, 0)
    assert data[1112 + 360 : 1112 + 382] == b"temp\0Sensor readings\0\0"
    assert struct.unpack_from("q", data, 1112 + 104 + 8) == (6,)  # sample 16, in slot 0
    assert struct.unpack_from("I4xq", data, 1504) == (3, 1112)


@pytest.mark.parametrize("case", ["interface", "closing", "commands", "truncating"])
def test_case(run_case, case):
    assert run_case(case).stdout == ""


def test_both_sides_of_a_fork_export_and_take_commands(run_case, share):
    run_case("forking")
    assert values_in(share).items() >= {"child": [1], "parent": [2]}.items()


def test_no_sample_is_lost_to_threads_signals_or_growth(run_case, share):
    written = int(run_case("growing").stdout)
    values = values_in(share)
    assert list(values) == ["number", "odd"]
    assert sorted(values["number"]) == list(range(1, written + 1))


def test_the_programs_own_sigbus_is_still_its_own(run_case):
    result = run_case("own_fault", check=False)
    assert (result.lines, result.returncode) == (["alive", "handler"], -signal.SIGBUS)
    assert run_case("sent_signal", check=False).returncode == -signal.SIGBUS


def test_a_file_size_limit_does_not_kill(run_case):
    assert "File too large" in run_case("size_limit").stderr


@pytest.mark.parametrize("target_exists", [True, False])
def test_a_link_is_not_followed(run_case, share, target_exists):
    target = share.with_name("precious")
    if target_exists:
        target.write_text("precious")
    share.symlink_to(target)
    told, noted = run_case("refused").stderr.splitlines()
    assert "symbolic link; RECORDER_SHARE" in told and "recorder_error: Cannot export" in noted
    assert target.read_text() == "precious" if target_exists else not target.exists()
    with pytest.raises(FlightrecError, match="symbolic link"):
        ChannelFile(str(share))


def test_a_hard_link_keeps_its_contents(run_case, share):
    target = share.with_name("precious")
    target.write_text("precious")
    os.link(target, share)
    run_case("exports")
    assert target.read_text() == "precious"


def test_a_pipe_is_refused(run_case, share):
    os.mkfifo(share)
    assert "no plain file" in run_case("refused").stderr
    with pytest.raises(FlightrecError, match="not a plain file"):
        ChannelFile(str(share))


def test_another_users_file_is_refused(lab, run_case, share, monkeypatch):
    run_case("exports")
    before = share.read_bytes()
    # Only root can give a file away, so the program is told that it is somebody else.
    stranger = "#include <unistd.h>\nuid_t geteuid(void) { return getuid() + 1; }"
    program = lab.compile("channel_cases.c", stranger)
    assert "another user" in lab.run(program, "refused", env={"RECORDER_SHARE": share}).stderr
    assert share.read_bytes() == before
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(FlightrecError, match="another user"):
        ChannelFile(str(share))


def test_empty_and_foreign_files(run_case, share):
    share.touch()
    assert run_case("opening").lines == ["refused"]
    with pytest.raises(UnfinishedFileError, match="empty"):
        ChannelFile(str(share))
    share.write_text("hello\n" * 1000)
    assert run_case("opening").lines == ["refused"]
    with pytest.raises(FlightrecError, match="not a channel file"):
        ChannelFile(str(share))


def test_damaged_files_crash_neither_reader(run_case, share):
    run_case("exports")
    sound, dice = share.read_bytes(), random.Random(7)
    assert "temp 16" in run_case("opening").lines
    with ChannelFile(str(share)) as file:
        fields = [8 * n for n in range(2, 11)]
        fields += [channel.offset + 8 * n for channel in file.channels for n in range(13)]
    for _ in range(80):
        data = bytearray(sound)
        for place in dice.sample(fields, 4):
            value = dice.choice(
                [0, 1, -1, 1112, place - 8, 1 << 62, -1 << 63, dice.randrange(9999)]
            )
            struct.pack_into("q", data, place, value)
        share.write_bytes(data[: dice.choice([len(data), dice.randrange(len(data))])])
        assert run_case("opening").lines[-1] in ("opened", "refused")
        with contextlib.suppress(FlightrecError):
            assert all(len(values) <= len(data) // 16 for values in values_in(share).values())


def test_the_free_list_of_a_finished_original_is_read(run_case, share):
    run_case("exports")
    data = bytearray(share.read_bytes())
    data[16:32] = bytes(8) + data[16:24]
    share.write_bytes(data)
    check_exports(share)


def newest_level(share):
    return values_in(share)["level"][-1]


def test_unseparated_commands_of_the_originals_sliders_do_not_fuse(lab, pump, share):
    lab.start(pump, env={"RECORDER_SHARE": share, "RECORDER_TRACES": "Pump=count,level"})
    text = b"level=5level=-6level=7"
    with share.open("r+b", buffering=0) as file:
        for place, data in ((64, struct.pack("Q", 22)), (88, text), (72, struct.pack("Q", 22))):
            os.pwrite(file.fileno(), data, place)
    wait_until(lambda: newest_level(share) == 7)


def test_the_reader_counts_what_it_missed_and_sees_a_restart(lab, pump, share):
    env = {"RECORDER_SHARE": share, "RECORDER_TRACES": "recorder_export_size=8:Pump=count"}
    running = lab.start(pump, env=env)
    with ChannelFile(str(share)) as file:
        (channel,) = file.channels
        last = struct.unpack("QQ", wait_until(lambda: file.read(channel).data)[-16:])[1]
        wait_until(lambda: max(values_in(share)["count"], default=0) > last + 20)
        samples = wait_until(lambda: (found := file.read(channel)).data and found)
        assert struct.unpack_from("QQ", samples.data)[1] == last + 1 + samples.missed > last + 9
        assert channel.type is SampleType.UNSIGNED and file.is_current()
        lab.start(pump, env=env)
        assert not file.is_current()
    assert running.process.poll() is None


def test_a_plugin_that_exports_can_be_unloaded(lab, share):
    plugin = lab.compile(
        """#include "recorder.h"
        RECORDER(inner, 8, "");
        void work(void) {
            recorder_trace_set("recorder_configuration_sleep=1:inner=x");
            record(inner, "%d", 5);
        }""",
        plugin=True,
    )
    host = lab.compile(
        """#include <dlfcn.h>
        #include <signal.h>
        #include <unistd.h>
        int main(int count, char **words) {
            void *plugin = dlopen(words[count - 1], RTLD_NOW);
            ((void (*)(void))dlsym(plugin, "work"))();
            dlclose(plugin);
            usleep(30000);
            int unloaded = !dlopen(words[1], RTLD_NOW | RTLD_NOLOAD);
            return !unloaded + 2 * (signal(SIGBUS, SIG_DFL) != SIG_DFL);
        }""",
        link=None,
    )
    lab.run(host, plugin, env={"RECORDER_SHARE": share})
    assert values_in(share) == {"x": [5]}
