"""The table of thread names in docs/reference/lines.md."""

import os
import re

import pytest

from flightrec.base.installation import find_debugger
from flightrec.sources import open_source
from support import tool, wait_until
from support.lab import kernel_writes_cores_here
from support.processes import command_directory

RENAMING = r"""
#define _GNU_SOURCE
#include "flightrec.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
RECORDER(app, 16, "");
static pthread_barrier_t renamed;
static void *work(void *will_abort) {
    pthread_setname_np(pthread_self(), "young");
    record(app, "once");
    pthread_setname_np(pthread_self(), "old) \xc3\xa9");
    pthread_barrier_wait(&renamed);
    if (will_abort) pause(); // under gdbserver the input ends at once
    getchar();
    return NULL;
}
int main(int count, char **words) {
    pthread_t worker;
    record(app, "once");
    pthread_setname_np(pthread_self(), "second");
    pthread_barrier_init(&renamed, NULL, 2);
    pthread_create(&worker, NULL, work, words[1]);
    pthread_barrier_wait(&renamed);
    if (count > 1) abort();
    puts("ready"), fflush(stdout);
    return pthread_join(worker, NULL);
}"""
STORED, PRESENT = ["renaming", "young"], ["second", "old) é"]
FRONT_ENDS = ["shell", "gdb", "lldb"]


@pytest.fixture(scope="module")
def renaming(module_lab):
    return module_lab.compile(RENAMING, name="renaming")


def shown(lab, front_end, **target):
    dump = lab.verb(front_end, "dump", "app", "--threads", **target)
    return re.findall(r"\{\d+ (.*)\}", dump.stdout)


def names(source):
    with open_source(str(source)) as history:
        return [record.thread_name for record in history if record.recorder == "app"]


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_a_live_process(lab, renaming, front_end):
    assert shown(lab, front_end, pid=lab.start(renaming).pid, program=renaming) == PRESENT


def test_through_gdbserver(lab, renaming, request):
    if "--without-expat" in lab.run(find_debugger("gdb"), "--configuration").stdout:
        reason = "the names come as XML, which this GDB cannot read"
        request.applymarker(pytest.mark.xfail(strict=True, raises=AssertionError, reason=reason))
    remote = f"target remote | {tool('gdbserver')} - {renaming} abort"
    *_, dump = lab.gdb(
        "set sysroot /", remote, "continue", "fr-dump app --threads", program=renaming
    )
    assert re.findall(r"\{\d+ (.*)\}", dump.stdout) == PRESENT


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_a_core_names_the_main_thread(lab, renaming, front_end):
    main = "second" if kernel_writes_cores_here() else "renaming"
    core = lab.core(renaming, "abort")
    assert shown(lab, front_end, core=core, program=renaming) == [main, "young"]


def test_a_debuggers_core_gives_no_thread_the_commands_name(lab, renaming):
    running = lab.start("bash", "-c", f"exec -a command '{renaming}'")
    assert names(lab.gcore(running)) == STORED


@pytest.mark.parametrize("in_namespace", [False, True])
def test_a_ring_file_while_its_program_runs_and_afterwards(lab, renaming, in_namespace):
    unshare = ["unshare", "--fork", "--pid", *(["--map-root-user"] if os.getuid() else [])]
    if in_namespace and lab.run(*unshare, "true", check=False).failed:
        pytest.skip("this system gives no such namespace")
    running = lab.start(*unshare * in_namespace, renaming, env={"FLIGHTREC_DIR": lab.directory})
    (ring,) = lab.directory.glob("*.ring")
    assert names(ring) == PRESENT
    if in_namespace:
        with open(f"/proc/{running.pid}/task/{running.pid}/children") as children:
            assert names(int(children.read())) == PRESENT
    running.wait()
    assert names(ring) == STORED


def test_a_spool_keeps_the_names_of_threads_that_ended(lab, renaming):
    running = lab.start(renaming, env={"FLIGHTREC_DIR": lab.directory})
    (ring,) = lab.directory.glob("*.ring")
    spooler = lab.start(command_directory() / "flightrec", "spool", ring, "kept", ready=None)
    wait_until(lambda: list(lab.directory.glob("kept/0*")), "the first segment")
    running.wait()
    spooler.wait()
    assert names(lab.directory / "kept") == PRESENT
