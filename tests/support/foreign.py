"""Runs the library's own tests on another architecture, under qemu-user: `pytest --arch s390x`."""

from __future__ import annotations

import tempfile
from pathlib import Path

import pytest

from support.lab import Lab
from support.processes import run

ARCHITECTURES = ("aarch64", "i686", "s390x")
#: Keeps qemu's core of itself, which follows the program's, small.
WITHOUT_QEMUS_CORE = ("sh", "-c", 'echo 0 >/proc/self/coredump_filter; exec "$@"', "sh")

#: What cannot run under qemu-user: why, on which architectures, and parts of the tests' names.
_LEFT_OUT = [
    (
        "qemu fails when a child of fork starts a thread",
        ARCHITECTURES,
        [
            "a_child_prints_only_its_own_records",
            "test_both_sides_of_a_fork_export",
            "test_each_child_of_fork_saves_its_own",
        ],
    ),
    (
        "qemu has a thread of its own, so the library's is never the last",
        ARCHITECTURES,
        ["after_the_saving[leave_main-"],
    ),
    ("its sample is for x86-64", ARCHITECTURES, ["test_the_first_releases_dump"]),
    ("qemu ignores RLIMIT_AS", ARCHITECTURES, ["test_without_memory_a_long_line"]),
    ("qemu does not follow exec", ARCHITECTURES, ["test_fork_and_exec_each_start_a_file"]),
    (
        "its system calls take qemu too long",
        ARCHITECTURES,
        ["test_ten_thousand_short_threads", "the_newest_of_all_threads[per-cpu]"],
    ),
    ("qemu has page faults of its own", ARCHITECTURES, ["test_locked_rings_take_no_page_fault"]),
    (
        "qemu fails on a fault that is sent again",
        ARCHITECTURES,
        ["test_an_earlier_handler_runs", "a_signal[report--", "a_signal[report_asking"],
    ),
    ("it faults under qemu, and passes on a real kernel", ("i686",), ["a_signal[report_real_time"]),
    (
        "qemu garbles the address of a SIGBUS",
        ("i686", "s390x"),
        ["test_case[truncating]", "test_the_programs_own_sigbus"],
    ),
    (
        "it reads a running process, whose addresses are qemu's",
        ARCHITECTURES,
        [
            "test_a_running_program_is_read_whole",
            "test_every_source_and_what_is_made_of_it",
            "test_a_copy_that_cannot_join",
            "test_a_child_that_lives_on",
            "test_instances_that_cannot_find_each_other",
            "test_nothing_is_saved_or_started_unasked",
            "test_the_pause_between_snapshots_grows",
            "test_processes_share_the_limit_on_the_directory",
            "test_a_missing_directory_is_reported_once",
        ],
    ),
    (
        "it spells out the channel file of a 64-bit little-endian machine",
        ("i686", "s390x"),
        [
            "test_the_file_has_the_originals_offsets",
            "test_the_free_list_of_a_finished_original",
            "test_unseparated_commands_of_the_originals_sliders",
            "test_the_reader_counts_what_it_missed",
        ],
    ),
    (
        "qemu's cores hold shared files",
        ARCHITECTURES,
        [
            "test_a_core_names_its_ring_file",
            "test_a_core_holds_the_ring_file_only_on_request",
            "test_such_a_core_is_up_to_date",
        ],
    ),
    ("qemu has no perf_event_open", ARCHITECTURES, ["test_kernel_events.py"]),
    ("qemu ignores the set-id bits", ARCHITECTURES, ["test_a_set_id_program_ignores_it_all"]),
    ("qemu's cores lack the modules' notes", ARCHITECTURES, ["test_readers_find_no_anchor_that"]),
    ("qemu refuses seccomp filters", ARCHITECTURES, ["after_the_saving[hardened-"]),
    ("its program is this machine's Python", ARCHITECTURES, ["test_python_programs["]),
    ("the cross compilers find no lld", ARCHITECTURES, ["-lld]"]),
    (
        "it takes a tick for a microsecond",
        ("i686",),
        ["test_f22_timing_reports", "test_standalone_takes_the_programs_clock"],
    ),
    (
        "qemu moves a 32-bit program's memory, so /proc/self/mem and msync miss it",
        ("i686",),
        [
            "test_the_history_outlives_the_only_copy",
            "test_the_saver_moves_on_when_its_plugin_is_unloaded",
            "test_ways_to_meet_a_signal[stacks",
        ],
    ),
    (
        "s390x tells only the page of a fault",
        ("s390x",),
        ["test_f11_a_crash_dumps_everything", "test_ways_to_meet_a_signal[exiting"],
    ),
]

#: By program. One lab runs what another has built.
_EMULATORS = {}


def why_left_out(test_name, arch):
    """None if that test can run there."""
    for reason, architectures, names in _LEFT_OUT:
        if arch in architectures and any(name in test_name for name in names):
            return reason
    return None


class ForeignLab(Lab):
    """Builds every program for `arch`, with the macro EMULATED, and runs it under qemu."""

    def __init__(self, directory, arch):
        super().__init__(directory)
        self.arch, self._emulators = arch, _EMULATORS

    def compile(self, *sources, flags=(), **options):
        in_cxx = options.get("cxx") or any(str(each).endswith(".cpp") for each in sources)
        sanitized = options.get("sanitize") or any("-fsanitize" in str(flag) for flag in flags)
        if in_cxx or sanitized or options.get("compiler", "gcc") != "gcc":
            pytest.skip("the cross toolchains are gcc for C, without sanitizers")
        if options.pop("arch", None):
            pytest.skip("it chooses its own architecture")
        flags = [*flags, "-DEMULATED"]
        return super().compile(*sources, flags=flags, arch=self.arch, dynamic=True, **options)

    def crash(self, program, *args, env=None):
        core = self._fresh("crash").with_suffix(".core")
        with tempfile.TemporaryDirectory(dir=self.directory) as directory:
            command = [*WITHOUT_QEMUS_CORE, *self.command(program, args)]
            result = run(command, cwd=directory, env=env, check=False, cores=True)
            for path in Path(directory).iterdir():
                if not path.name.startswith("core"):
                    path.rename(core if path.match("qemu_*.core") else self.directory / path.name)
        assert core.exists(), f"{program} left no core: {result}"
        result.stderr = result.stderr.partition("qemu: uncaught target signal")[0]
        return core, result

    def debug(self, *_, **__):
        pytest.skip("it needs a debugger that starts or attaches to the program")
