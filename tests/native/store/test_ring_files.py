"""Rings in a file, and the snapshots that a program writes."""

import os
import shutil
import signal

import pytest

import flightrec

IN_FILE = {"FLIGHTREC_DIR": "rings"}


def ring_files(lab):
    return sorted((lab.directory / "rings").iterdir(), key=lambda path: path.stat().st_ino)


def messages(source):
    return [record.message for record in flightrec.open(source).records("MAIN")]


def test_the_file_outlives_sigkill_and_is_private(lab, build):
    program = build("""RECORDER(MAIN, 3, "");
        int main(void) {
            for (int descriptor = 3; descriptor < 1024; descriptor++) close(descriptor);
            recorder_info *late = flightrec_create("LATE", 100000, "", FLIGHTREC_DEFAULT);
            flightrec_record(late, "in a new chunk");
            for (int i = 0; i < 10; i++) record(MAIN, "%d %s", i, "text");
            raise(SIGKILL);
        }""")
    assert lab.run(program, env=IN_FILE, check=False).returncode == -signal.SIGKILL
    (path,) = ring_files(lab)
    assert path.stat().st_mode & 0o777 == 0o600
    assert messages(path) == ["7 text", "8 text", "9 text"]
    assert [record.message for record in flightrec.open(path).records("LATE")] == ["in a new chunk"]


def test_a_file_opened_among_busy_threads_has_earlier_records_and_counts_the_rest(lab, build):
    program = build("""RECORDER(MAIN, 8, ""); RECORDER(BUSY, 1000, "");
        static volatile int done;
        static long written;
        static _Atomic int wrapped;
        static void *work(void *t) {
            long i = 0;
            for (; !done; i++) {
                record(BUSY, "%ld %ld %s", i, ~i, "text");
                if (i == 1000) wrapped++;
            }
            for (int j = 0; j < 1000; j++, i++) record(BUSY, "%ld %ld %s", i, ~i, "text");
            __atomic_fetch_add(&written, i, __ATOMIC_RELAXED);
            return t;
        }
        int main(void) {
            pthread_t threads[3];
            record(MAIN, "before");
            for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, work, NULL);
            while (wrapped < 3) usleep(200);
            assert(flightrec_keep_in("rings") == 0 && flightrec_keep_in("rings") == EALREADY);
            record(MAIN, "after");
            done = 1;
            for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
            printf("%ld\\n", written);
        }""")
    written = int(lab.run(program).stdout)
    (path,) = ring_files(lab)
    assert messages(path) == ["before", "after"]
    recording = flightrec.open(path)
    assert [r.args[0] == ~r.args[1] for r in recording.records("BUSY")] == [True] * 1000
    paused = [note.split()[0] for note in recording.notes if "pause" in note] or ["0"]
    assert recording.tally("BUSY").written + int(paused[0].replace(",", "")) == written


def test_fork_and_exec_each_start_a_file(lab, build):
    program = build("""RECORDER(MAIN, 8, "");
        static void say(const char *text) { record(MAIN, "%s", text); }
        int main(int argc, char **argv) {
            if (argc > 1) return say("after exec"), 0;
            say("parent");
            if (!fork()) {
                say("child");
                execl(argv[0], argv[0], "again", NULL);
            }
            wait(NULL);
            say("parent again");
        }""")
    lab.run(program, env=IN_FILE)
    by_first = {messages(path)[0]: path for path in ring_files(lab)}
    assert messages(by_first["parent"]) == ["parent", "parent again"]
    assert messages(by_first["child"]) == ["child"]
    assert messages(by_first["after exec"]) == ["after exec"]
    parent, child = (flightrec.open(by_first[name]).process for name in ("parent", "child"))
    assert child.ancestors == ((parent.identity, 2, parent.pid),)
    assert child.parent_ring_file == str(by_first["parent"])


def test_a_planted_link_is_not_followed(lab, build):
    program = build(
        """RECORDER(MAIN, 8, "");
        int main(void) {
            char name[64];
            snprintf(name, sizeof name, "rings/victim.%d.ring", getpid());
            assert(symlink("../precious", name) == 0 && flightrec_keep_in("rings") == 0);
            record(MAIN, "safe");
        }""",
        name="victim",
    )
    (lab.directory / "rings").mkdir()
    (lab.directory / "precious").write_text("untouched")
    lab.run(program)
    assert (lab.directory / "precious").read_text() == "untouched"
    assert [messages(path) for path in ring_files(lab) if not path.is_symlink()] == [["safe"]]


@pytest.mark.parametrize("blocks", [100, 8000], ids=["no-room-at-all", "no-room-for-a-ring"])
def test_no_room_is_one_message_at_start_up(lab, build, blocks):
    program = build("""RECORDER(MAIN, 1 << 20, "");
        int main(void) {
            fputs("main\\n", stderr);
            for (int i = 0; i < 1 << 20; i++) record(MAIN, "%d", i);
        }""")
    result = lab.run(
        "sh", "-c", f'ulimit -f {blocks}; exec "$@"', "sh", *lab.command(program), env=IN_FILE
    )
    message, main = result.stderr.splitlines()
    assert "ulimit -f" in message and main == "main"


def test_a_core_names_its_ring_file_and_knows_a_wrong_one(lab, build):
    program = build(
        'RECORDER(MAIN, 8, ""); int main(void) { record(MAIN, "%d", getpid()); abort(); }'
    )
    rings = {"FLIGHTREC_DIR": str(lab.directory / "rings")}
    core = lab.core(program, env=rings)
    (path,) = ring_files(lab)
    expected = messages(path)
    assert messages(core) == expected
    shutil.move(path, lab.directory / path.name)
    assert messages(core) == expected
    lab.core(program, env=rings)
    os.replace(ring_files(lab)[0], lab.directory / path.name)
    assert "another run" in lab.flightrec("dump", core, check=False).stderr


def test_locked_rings_take_no_page_fault(lab, build):
    program = build("""#include <sys/resource.h>
        RECORDER(MAIN, 1 << 15, "");
        static long faults(void) {
            struct rusage u; getrusage(RUSAGE_SELF, &u); return u.ru_minflt;
        }
        int main(void) {
            long before = faults();
            for (int i = 0; i < 1 << 16; i++) record(MAIN, "%d %s", i, "some text to copy");
            printf("%ld\\n", faults() - before);
        }""")
    assert int(lab.run(program).stdout) > 500
    assert int(lab.run(program, env={"RECORDER_TWEAKS": "recorder_lock_memory=1"}).stdout) < 20


@pytest.mark.parametrize("scheme", ["adaptive", "shared"])
def test_a_signal_handler_saves_a_whole_snapshot_among_busy_threads(lab, build, scheme):
    program = build("""RECORDER(MAIN, 8, ""); RECORDER(BUSY, 5000, "");
        static _Atomic int wrapped;
        static void *work(void *t) {
            for (long i = 0;; i++) { record(BUSY, "%ld %ld", i, ~i); if (i == 5000) wrapped++; }
            return t;
        }
        static void save(int signal) { (void)signal; _exit(flightrec_save("saved")); }
        int main(void) {
            pthread_t thread;
            char *secret = strdup("SECRET of the process");
            record(MAIN, "%s %p", "copied", secret);
            assert(flightrec_save("nowhere/saved") == ENOENT);
            for (int i = 0; i < 2; i++) pthread_create(&thread, NULL, work, NULL);
            while (wrapped < 2) usleep(200);
            signal(SIGUSR1, save);
            raise(SIGUSR1);
        }""")
    lab.run(program, env={"FLIGHTREC_SCHEME": scheme})
    saved = lab.directory / "saved"
    assert messages(saved)[0].startswith("copied 0x")
    busy = list(flightrec.open(saved).records("BUSY"))
    assert busy and all(record.args[0] == ~record.args[1] for record in busy)
    assert [record.order for record in busy] == sorted({record.order for record in busy})
    assert b"SECRET" not in saved.read_bytes()
    assert not list(lab.directory.glob("saved.*"))


FILLS_THE_DISK = """RECORDER(MAIN, 8, ""); RECORDER(BIG, 100000, "");
    FLIGHTREC_RECORDER(SHARED, 100000, "", FLIGHTREC_SHARED);
    int main(void) {
        for (int i = 0; i < 5; i++) record(MAIN, "%d", i);
        for (int i = 0; i < 1000; i++) record(BIG, "%d", i);
        for (int i = 0; i < 300; i++) record(SHARED, "%d %d %d %d %d", i, i, i, i, i);
    }"""


@pytest.mark.parametrize(
    "shortage",
    ["ulimit -f 6000; exec sh -c", "exec unshare --user --map-root-user --mount sh -c"],
    ids=["file-size-limit", "small-disk"],
)
def test_rings_that_a_full_disk_keeps_out_of_the_file_are_counted(lab, build, shortage):
    mount = "mount -t tmpfs -o size=3m tmpfs rings &&" * ("unshare" in shortage)
    (lab.directory / "rings").mkdir()
    if lab.run("sh", "-c", f"{shortage} '{mount} true'", check=False).returncode:
        pytest.skip("no private mounts here")
    script = f"""{shortage} '{mount} "$@" && cp rings/* copy.ring' sh "$@" """
    result = lab.run("sh", "-c", script, "sh", *lab.command(build(FILLS_THE_DISK)), env=IN_FILE)
    assert result.stderr.count("cannot grow") == 1
    recording = flightrec.open(lab.directory / "copy.ring")
    tally = recording.tally("MAIN|BIG|SHARED")
    assert (tally.written, tally.kept, tally.dropped) == (1305, 5, 1300)
    assert sum("could not grow" in note for note in recording.notes) == 1
    lab.flightrec("spool", "copy.ring", "spool")
    assert flightrec.open(lab.directory / "spool").tally("MAIN|BIG|SHARED") == tally
