"""The ring files of children of fork."""

import os
import subprocess

import pytest

import flightrec

IN_FILE = {"FLIGHTREC_DIR": "rings"}
MISSING = "10 children's ring files are missing"


def histories(lab):
    """Each ring file, by its records."""
    opened = [flightrec.open(path) for path in (lab.directory / "rings").iterdir()]
    return {tuple(record.message for record in each.records("MAIN")): each for each in opened}


def test_only_a_child_that_records_or_crashes_leaves_a_file(lab, build):
    program = build("""RECORDER(MAIN, 8, "");
        int main(void) {
            record(MAIN, "parent");
            recorder_dump_on_signal(SIGABRT);
            for (int i = 0; i < 12; i++) {
                if (!fork()) {
                    if (i == 0) abort();
                    if (i == 1 && !fork()) record(MAIN, "grandchild"), raise(SIGKILL);
                    wait(NULL);
                    execl("/bin/true", "true", NULL);
                }
                wait(NULL);
            }
        }""")
    lab.run(program, env=IN_FILE)
    assert len(os.listdir(lab.directory / "rings")) == 3
    found = histories(lab)
    assert found[()].process.fault_signal == 6
    parent, grandchild = found["parent",].process, found["grandchild",].process
    assert grandchild.parent_ring_file.endswith(f".{parent.pid}.ring")


def test_threads_that_start_a_childs_file_together_lose_nothing(lab, build):
    program = build("""RECORDER(MAIN, 4000, "");
        static pthread_barrier_t together;
        static void *work(void *t) {
            pthread_barrier_wait(&together);
            if (!t && !fork()) _exit(0);
            for (int i = 0; i < 500; i++) record(MAIN, "%d", i);
            return t;
        }
        int main(void) {
            pthread_barrier_init(&together, NULL, 8);
            for (int i = 0; i < 5; i++)
                if (fork()) wait(NULL);
                else { IN_THREADS(8, work); _exit(0); }
        }""")
    assert lab.run(program, env=IN_FILE).stderr == ""
    paths = (lab.directory / "rings").iterdir()
    assert sorted(flightrec.open(path).tally("MAIN").kept for path in paths) == [0] + [4000] * 5


def test_every_reader_says_that_a_childs_file_is_missing(lab, build):
    program = build("""#include <sys/resource.h>
        RECORDER(MAIN, 8, "");
        int main(void) {
            record(MAIN, "parent");
            for (int i = 0; i < 20; i++) {
                if (!fork()) {
                    for (int descriptor = 2; descriptor < 300; descriptor++) close(descriptor);
                    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
                    if (i % 2) record(MAIN, "child");
                    _exit(0);
                }
                wait(NULL);
            }
            READY();
        }""")
    running = lab.start(program, env=IN_FILE)
    (path,) = (lab.directory / "rings").iterdir()
    for source in (running.pid, path, path.parent, lab.gcore(running)):
        told = lab.flightrec("dump", source).stderr
        assert told.count(MISSING) == 1 and "(Too many open files)" in told
    running.kill()
    assert MISSING in lab.flightrec("spool", path, "spool").stderr
    assert MISSING in lab.flightrec("status", "spool").stdout


def test_a_child_that_lives_on_does_not_keep_its_parent_running(lab, build):
    program = build("""RECORDER(MAIN, 8, "");
        int main(void) {
            record(MAIN, "parent");
            if (fork()) return 0;
            printf("%d ready\\n", getpid()), fflush(stdout);
            return getchar();
        }""")
    running = lab.start(program, env=IN_FILE)
    (path,) = (lab.directory / "rings").iterdir()
    assert "MAIN: parent" in lab.flightrec("follow", path, timeout=20).stdout
    told = lab.flightrec("dump", running.stdout.split()[0]).stderr
    assert f"in the ring file of process {running.pid}" in told
    running.send()


def test_a_child_with_its_parents_pid_is_another_process(lab, build):
    unshare = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("no pid namespaces here")
    program = build("""RECORDER(MAIN, 8, "");
        int main(void) {
            record(MAIN, "parent %d", getpid());
            assert(unshare(CLONE_NEWPID) == 0);
            if (!fork()) record(MAIN, "child %d", getpid()), _exit(0);
            wait(NULL);
        }""")
    lab.run(*unshare, *lab.command(program), env=IN_FILE)
    found = histories(lab)
    parent, child = found["parent 1",].process, found["child 1",].process
    assert child.ancestors == ((parent.identity, 2, 1),)
