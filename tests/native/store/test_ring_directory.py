"""The limit on a directory of ring files, and cores that need no such file."""

import os
import shutil

import pytest

import flightrec


@pytest.fixture(scope="module")
def program(module_lab):
    return module_lab.compile("""#include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        #include "flightrec.h"
        RECORDER(MAIN, 8, "");
        int main(void) {
            record(MAIN, "started");
            puts("ready"), fflush(stdout);
            for (int order; (order = getchar()) != EOF; puts("done"), fflush(stdout)) {
                if (order == 'g')
                    flightrec_record(flightrec_create("BIG", 16384, "", FLIGHTREC_DEFAULT), "big");
                if (order == 's')
                    flightrec_save("rings/saved.ring");
                if (order == 'c')
                    for (int descriptor = 3; descriptor < 1024; descriptor++) close(descriptor);
            }
            if (getenv("CRASH")) abort();
        }""")


def ring_files(lab):
    return set((lab.directory / "rings").glob("*.ring"))


def add_file(lab, start, age):
    before = ring_files(lab)
    result = start()
    (path,) = ring_files(lab) - before
    os.utime(path, (1e9 - age, 1e9 - age))
    return result, path


def test_the_oldest_files_of_ended_processes_make_room(lab, program):
    env = {"FLIGHTREC_DIR": "rings"}
    running, in_use = add_file(lab, lambda: lab.start(program, env=env), age=9)
    running.send("c")  # its lock outlasts its descriptor
    running.wait_for("done")
    ended = {age: add_file(lab, lambda: lab.run(program, env=env), age)[1] for age in (2, 3, 1)}
    strangers = [lab.directory / "rings" / name for name in ("notes.txt", "wedding.ring")]
    for path in strangers:
        path.write_text("not ours")
        os.utime(path, (0, 0))
    env["FLIGHTREC_DIR_LIMIT"] = limit = 4 * in_use.stat().st_size + 100
    newest, its_file = add_file(lab, lambda: lab.start(program, env=env), age=0)
    assert ring_files(lab) == {in_use, ended[2], ended[1], its_file, strangers[1]}
    newest.send("g")
    newest.wait_for("done")
    assert ended[2] not in ring_files(lab) and {in_use, its_file} < ring_files(lab)
    assert sum(path.stat().st_size for path in ring_files(lab)) <= limit
    assert all(path.exists() for path in strangers) and newest.stderr == ""


def test_a_snapshot_is_not_removed_whatever_its_name(lab, program):
    running = lab.start(program, env={"FLIGHTREC_DIR": "rings"})
    running.send("s")
    running.wait_for("done")
    lab.run(program, env={"FLIGHTREC_DIR": "rings", "FLIGHTREC_DIR_LIMIT": "1k"})
    assert (lab.directory / "rings/saved.ring").exists()


def test_room_that_another_process_takes_at_the_same_moment_is_made_too(lab, program):
    rival = lab.compile("""#define _GNU_SOURCE
        #include <fcntl.h>
        #include <unistd.h>
        #include "flightrec.h"
        RECORDER(MAIN, 8, "");
        int fallocate64(int file, int mode, off64_t offset, off64_t size) {
            int other = open("rings/rival.ring", O_WRONLY | O_CREAT | O_EXCL, 0600);
            if (other >= 0 && ftruncate(other, size)) return mode - 1;
            return ftruncate(file, offset + size);
        }
        int main(void) { record(MAIN, "started"); }""")
    env = {"FLIGHTREC_DIR": "rings"}
    for _ in range(3):
        lab.run(program, env=env)
    limit = sum(path.stat().st_size for path in ring_files(lab)) + 100
    lab.run(rival, env={**env, "FLIGHTREC_DIR_LIMIT": limit})
    assert lab.directory / "rings/rival.ring" in ring_files(lab)
    assert sum(path.stat().st_size for path in ring_files(lab)) <= limit


@pytest.mark.parametrize(("limit", "said"), [("1k", "raise the limit"), ("lots", "not a size")])
def test_a_limit_that_cannot_be_kept_is_reported_and_costs_no_history(lab, program, limit, said):
    env = {"FLIGHTREC_DIR": "rings", "FLIGHTREC_DIR_LIMIT": limit}
    for running in [lab.start(program, env=env) for _ in range(2)]:
        (line,) = running.stderr.splitlines()
        assert said in line
    assert len(ring_files(lab)) == 2


def test_a_core_holds_the_ring_file_only_on_request(lab, program):
    env = {"FLIGHTREC_DIR": lab.directory / "rings", "CRASH": "1"}
    without, with_it = (
        lab.core(program, env={**env, "FLIGHTREC_DIR_IN_CORE": n}) for n in ("no", 1)
    )
    shutil.rmtree(env["FLIGHTREC_DIR"])
    assert [record.message for record in flightrec.open(with_it).records("MAIN")] == ["started"]
    with pytest.raises(flightrec.FlightrecError, match="FLIGHTREC_DIR_IN_CORE=1"):
        flightrec.open(without)


def test_such_a_core_is_up_to_date_and_holds_no_other_shared_file(lab):
    program = lab.compile("""#include <fcntl.h>
        #include <stdlib.h>
        #include <sys/mman.h>
        #include <unistd.h>
        #include "flightrec.h"
        int main(void) {
            int database = open("database", O_RDWR | O_CREAT, 0600);
            if (ftruncate(database, 4096)) return 1;
            char *rows = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, database, 0);
            for (int i = 0; i < 64; i++) rows[i] = "row"[i % 3];
            mlockall(MCL_CURRENT | MCL_FUTURE);
            recorder_info *late = flightrec_create("LATE", 8192, "", FLIGHTREC_DEFAULT);
            for (int i = 0; i < 9000; i++) flightrec_record(late, "%d", i);
            abort();
        }""")
    rings = lab.directory / "rings"
    core = lab.core(program, env={"FLIGHTREC_DIR": rings, "FLIGHTREC_DIR_IN_CORE": "Yes"})
    shutil.rmtree(rings)
    kept = [record.args[0] for record in flightrec.open(core).records("LATE")]
    assert kept[-8192:] == list(range(808, 9000)) and b"row" * 20 not in core.read_bytes()
    for debugger in ("gdb", "lldb"):
        shown = lab.debug(debugger, "fr-dump --tail 1", program=program, core=core)
        assert "LATE: 8999" in shown.stdout
