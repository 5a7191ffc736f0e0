"""The store lies where a cut core has it, and where it is in no program's way."""

import json
import os
import re

import pytest

from support import tool
from support.lab import kernel_writes_cores_here

MEALS = [f"meal {step} of today" for step in range(40)]
#: What starts the program with another layout of its address space.
LAYOUTS = {
    "random": ["env"],
    "plain": ["setarch", "-R"],
    "bottom-up": ["setarch", "-L"],
    "endless-stack": ["prlimit", "--stack=unlimited"],
}
KINDS = {
    "pie": {"flags": ["-pie", "-fPIE"]},
    "no-pie": {"flags": ["-no-pie"]},
    "static-pie": {"flags": ["-static-pie", "-fPIE"]},
    "shared": {"link": "shared"},
    "much-data": {"flags": ["-pie", "-fPIE", "-DSTATIC_DATA"]},
}
PLUGIN = """
    #include "flightrec.h"
    RECORDER(snacks, 20000, "");
    void snack(void) { record(snacks, "a late one"); }"""
NEIGHBOURLY = r"""
    #define _GNU_SOURCE
    #include "flightrec.h"
    #include <assert.h>
    #include <stdio.h>
    #include <sys/mman.h>
    #include <unistd.h>
    RECORDER(app, 100000, "");
    extern char __executable_start[];
    int main(void) {
        record(app, "before");
    #ifndef WATCHED
        // Every round address that the program itself does not have is still free.
        for (uintptr_t at = 0x10000; at < (uintptr_t)1 << 46; at *= 2)
            if (at < (uintptr_t)__executable_start || at > (uintptr_t)sbrk(0))
                assert(mmap((void *)at, 0x10000, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == (void *)at
                       && !munmap((void *)at, 0x10000));
        for (int i = 0; i < 64; i++)
            assert(sbrk(64 << 20) != (void *)-1);
    #endif
        flightrec_record(flightrec_create("late", 100000, "", FLIGHTREC_DEFAULT), "after");
        recorder_dump_for("app|late");
    }"""


@pytest.fixture(autouse=True)
def _native_only(lab):
    if lab.arch:
        pytest.skip("an emulator has an address space of its own making")


@pytest.fixture(scope="module")
def hungry(module_lab):
    built = {}

    def build(kind):
        if kind not in built:
            built[kind] = module_lab.compile("hungry.c", name=kind, **KINDS[kind])
        return built[kind]

    return build


def cut_core(lab, *words, env=None):
    if not kernel_writes_cores_here():
        pytest.skip("only the kernel cuts a core, and it sends them elsewhere")
    return lab.core(*words, env=env)


def messages(result):
    return [line.split(": ", 1)[1] for line in result.lines]


@pytest.mark.parametrize(
    ("kind", "layout", "heap"),
    [
        *(("pie", layout, heap) for layout in LAYOUTS for heap in ("mmap", "brk")),
        ("no-pie", "random", "mmap"),
        ("no-pie", "plain", "mmap"),
        ("static-pie", "random", "brk"),
        ("shared", "random", "brk"),
        ("much-data", "random", "mmap"),
    ],
)
def test_a_cut_core_has_every_record(lab, shell, hungry, kind, layout, heap):
    dumped = shell("dump", cut_core(lab, *LAYOUTS[layout], hungry(kind), heap), "meals")
    assert messages(dumped) == MEALS
    assert "is truncated" in dumped.stderr


@pytest.mark.parametrize("flag", ["-pie", "-no-pie"])
@pytest.mark.parametrize("layout", ["random", "plain"])
def test_a_cut_core_of_32_bits(lab, shell, flag, layout):
    if os.uname().machine != "x86_64":
        pytest.skip("this processor does not run i686 programs")
    root = "/usr/i686-linux-gnu/lib"
    flags = [flag, f"-Wl,--dynamic-linker={root}/ld-linux.so.2,-rpath,{root}"]
    program = lab.compile("hungry.c", arch="i686", dynamic=True, flags=flags)
    assert (
        messages(shell("dump", cut_core(lab, *LAYOUTS[layout], program, "brk"), "meals")) == MEALS
    )


def test_a_plugin_that_comes_late_is_in_a_cut_core(lab, shell, hungry):
    plugin = lab.compile(PLUGIN, plugin=True)
    core = cut_core(lab, hungry("pie"), "brk", plugin)
    assert messages(shell("dump", core, "meals|snacks")) == [*MEALS, "a late one"]


def test_a_cut_core_says_what_it_lacks(lab, hungry, front_end):
    program = hungry("pie")
    core = cut_core(lab, program, "mmap")
    status = lab.verb(front_end, "status", "--format", "json", core=core, program=program)
    facts = json.loads(status.stdout)
    assert facts["kept"] == facts["written"] > len(MEALS)
    assert facts["fault"]["signal_name"] == "SIGABRT"
    (missing,) = facts["missing"]
    assert re.search(r"lacks memory from 0x\w+ on \(the main stack.*variables of .*libc", missing)


def test_a_core_that_is_cut_before_the_store_names_the_way_out(lab, shell, hungry):
    core = cut_core(lab, hungry("pie"), "mmap")
    os.truncate(core, 12000)
    failed = shell("dump", core, check=False)
    assert failed.returncode == 1
    assert "is truncated" in failed.stderr and "raise the limit" in failed.stderr


@pytest.mark.parametrize("scheme", ["adaptive", "shared", "per-thread"])
def test_records_beyond_the_cut_are_not_called_overwritten(lab, shell, scheme):
    program = lab.compile("""#include "recorder.h"
        #include <stdlib.h>
        RECORDER(one, 40000, ""); RECORDER(other, 40000, "");
        int main(void) {
            for (int i = 0; i < 30000; i++) { record(one, "%d", i); record(other, "%d", i); }
            abort();
        }""")
    limited = "prlimit", "--core=1500000", program
    core = cut_core(lab, *limited, env={"FLIGHTREC_SCHEME": scheme})
    facts = json.loads(shell("status", core, "--format", "json").stdout)
    assert facts["kept"] == len(shell("dump", core).lines) > 1000
    assert facts["kept"] + facts["dropped"] == facts["written"] >= 60000
    assert facts["dropped"] > 30000


def test_a_ring_file_never_lies_beneath_the_program(lab, hungry):
    core = cut_core(
        lab, "setarch", "-R", hungry("pie"), "mmap", env={"FLIGHTREC_DIR": lab.directory}
    )
    listed, dumped = lab.lldb("image list", "fr-dump meals", core=core)
    assert str(hungry("pie")) in listed.lines[0]
    assert messages(dumped) == MEALS


@pytest.mark.parametrize("flag", ["-pie", "-no-pie"])
def test_fixed_addresses_and_the_break_are_left_free(lab, flag):
    program = lab.compile(NEIGHBOURLY, flags=[flag, "-fPIE"])
    for layout in ("random", "plain"):
        ran = lab.run(*LAYOUTS[layout], program)
        assert re.findall(r": (\w+)$", ran.stderr, re.MULTILINE) == ["before", "after"]


@pytest.mark.parametrize("watcher", ["address", "thread", "valgrind"])
def test_tools_that_own_the_address_space(lab, watcher):
    is_built_in = watcher != "valgrind"
    program = lab.compile(
        NEIGHBOURLY, flags=["-DWATCHED", *[f"-fsanitize={watcher}"] * is_built_in]
    )
    runner = ["env"] if is_built_in else [tool("valgrind"), "-q", "--error-exitcode=1"]
    lines = lab.run(*runner, program).stderr.splitlines()
    assert [line.rpartition(": ")[2] for line in lines] == ["before", "after"]
