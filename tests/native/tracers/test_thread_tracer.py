"""`flightrec run --threads`: what it records, and that the program behaves as before."""

import lzma
import os
import random
import signal
import sys

import pytest

from flightrec.sources import open_source
from support import build_library, tool


def traced(lab, *command, flags=("--threads",), **options):
    """The Result, and the ring files by rising process id."""
    result = lab.flightrec("run", *flags, "--keep", "rings", "--", *command, **options)
    rings = sorted((lab.directory / "rings").iterdir(), key=lambda path: path.name.split(".")[-2])
    return result, rings


def operations(ring):
    """Such as ("mutex", "lock")."""
    with open_source(str(ring)) as history:
        messages = [r.message for r in history if r.recorder in ("threads", "locks")]
    return [tuple(message.split()[0:3:2]) for message in messages]


@pytest.mark.parametrize("link", [None, "static", "shared"])
def test_behaviour_stays_the_same(lab, link):
    expected = lab.run(lab.compile("threads_behaviour.c", link=None))
    program = lab.compile("threads_behaviour.c", link=link, tracers=["threads"])
    result, rings = traced(lab, program, flags=[] if link else ["--threads"])
    assert expected.lines[-1] == "done"
    assert (result.stdout, result.stderr) == (expected.stdout, "")
    recorded = {
        "mutex": "init wait lock unlock busy timeout failed refused consistent",
        "rwlock": "wait read-lock write-lock unlock busy timeout failed",
        "condition": "init wait timeout abandoned signal broadcast failed",
        "barrier": "init destroy wait pass failed",
        "semaphore": "init wait take post busy timeout abandoned failed",
        "thread": "create start wait join busy timeout cancel cancelled exit ended failed",
    }
    wanted = {(kind, action) for kind, actions in recorded.items() for action in actions.split()}
    assert wanted - {each for ring in rings for each in operations(ring)} == set()


@pytest.mark.parametrize("arch", ["i686", "aarch64", "s390x"])
def test_other_processors(lab, arch):
    source = """
        #include <pthread.h>
        pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
        int main(void) { return pthread_mutex_lock(&lock); }"""
    program = lab.compile(source, arch=arch, link="shared", tracers=["threads"])
    lab.run(program, env={"FLIGHTREC_DIR": "rings"})
    text = lab.flightrec("locks", *(lab.directory / "rings").iterdir(), "--exe", program).stdout
    assert "mutex lock (" in text
    assert f"in main at {program.name}.c:4" in text


@pytest.mark.parametrize("tracers", [[], ["threads"]], ids=["preloaded", "linked too"])
def test_a_program_that_links_the_library_has_one_history(lab, tracers):
    program = lab.compile(
        """
        #include <pthread.h>
        #include "recorder.h"
        RECORDER(locks, 8, "the program's own");
        int main(void) {
            static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
            record(locks, "before");
            pthread_mutex_lock(&mutex);
            record(locks, "inside");
            pthread_mutex_unlock(&mutex);
        }""",
        tracers=tracers,
    )
    _, (ring,) = traced(lab, program)
    with open_source(str(ring)) as history:
        seen = [(r.order, r.message.split()[0]) for r in history if not r.suborder]
    assert seen == [(1, "before"), (2, "mutex"), (3, "inside"), (4, "mutex")]


def test_locks_in_the_allocator_and_in_an_output_hook(lab):
    program = lab.compile(
        """
        #include <pthread.h>
        #include <stdio.h>
        #include "recorder.h"
        static pthread_mutex_t heap = PTHREAD_MUTEX_INITIALIZER, output = PTHREAD_MUTEX_INITIALIZER;
        void *__libc_malloc(size_t);
        void *malloc(size_t size) {
            pthread_mutex_lock(&heap);
            void *memory = __libc_malloc(size);
            pthread_mutex_unlock(&heap);
            return memory;
        }
        static int lines;
        static unsigned show(const char *text, size_t length, void *unused) {
            (void)text, (void)unused;
            pthread_mutex_lock(&output);
            lines++;
            pthread_mutex_unlock(&output);
            return length;
        }
        static void *work(void *unused) { (void)unused; return malloc(1); }
        int main(void) {
            pthread_t thread;
            recorder_configure_show(show);
            recorder_trace_set("locks");
            pthread_create(&thread, NULL, work, NULL);
            pthread_join(thread, NULL);
            puts("done");
        }"""
    )
    result, (ring,) = traced(lab, program)
    assert result.stdout == "done\n"
    assert ("mutex", "lock") in operations(ring)


def test_a_plugins_constructor_may_wait_for_a_thread(lab):
    plugin = """
        #include <pthread.h>
        static pthread_cond_t ready = PTHREAD_COND_INITIALIZER;
        static void *work(void *unused) { pthread_cond_broadcast(&ready); return unused; }
        __attribute__((constructor)) static void start(void) {
            pthread_t thread;
            pthread_create(&thread, NULL, work, NULL);
            pthread_join(thread, NULL);
        }"""
    host = "#include <dlfcn.h>\nint main(int n, char **v) { return !dlopen(v[n - 1], RTLD_NOW); }"
    programs = lab.compile(host, link=None), lab.compile(plugin, link=None, plugin=True)
    _, (ring,) = traced(lab, *programs, timeout=30)
    assert ("condition", "broadcast") in operations(ring)


def test_xz(lab):
    data = random.Random(1).randbytes(1 << 14) * 64
    (lab.directory / "data").write_bytes(data)
    _, (ring,) = traced(lab, tool("xz"), "-T2", "-0", "--block-size=65536", "data")
    assert lzma.decompress((lab.directory / "data.xz").read_bytes()) == data
    assert {("thread", "start"), ("condition", "wake")} <= set(operations(ring))


def test_python(lab):
    script = (
        "from concurrent.futures import ThreadPoolExecutor as Pool\n"
        "print(sum(Pool(3).map(abs, range(100))))"
    )
    result, (ring,) = traced(lab, sys.executable, "-c", script)
    assert result.stdout == "4950\n"
    assert {("thread", "start"), ("mutex", "lock")} <= set(operations(ring))


def test_status_signals_and_environment_pass_through(lab):
    def run(script, **options):
        return lab.flightrec("run", "--threads", "--", "sh", "-c", script, check=False, **options)

    assert run("exit 7").returncode == 7
    assert run("kill -PIPE $$").returncode == -signal.SIGPIPE
    env = {"LC_ALL": None, "LANG": "C", "LD_PRELOAD": "libm.so.6"}
    library = build_library().shared("flightrec-threads")
    assert run('echo "$LC_CTYPE|$LD_PRELOAD"', env=env).stdout == f"|{library}:libm.so.6\n"


COUNTING = """
    #include <pthread.h>
    #include <stdio.h>
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static int count;
    static void *work(void *unused) {
        pthread_mutex_lock(&mutex); count++; pthread_mutex_unlock(&mutex);
        return unused;
    }
    int main(void) {
        pthread_t threads[4];
        for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, NULL);
        for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
        printf("%d\\n", count);
    }"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_thread_sanitizer_in_a_library_of_its_own_is_traced(lab, compiler):
    flags = []
    if compiler == "clang":
        name = f"libclang_rt.tsan-{os.uname().machine}.so"
        (runtime,) = lab.run(tool("clang"), f"-print-file-name={name}").lines
        flags = ["-shared-libsan", f"-Wl,-rpath,{os.path.dirname(runtime)}"]
    program = lab.compile(COUNTING, link=None, compiler=compiler, sanitize="thread", flags=flags)
    result, (ring,) = traced(lab, program)
    assert (result.stdout, result.stderr) == ("4\n", "")
    assert operations(ring).count(("thread", "start")) == 4


def test_a_thread_sanitizer_in_the_program_is_refused_and_as_a_child_is_unharmed(lab):
    program = lab.compile(COUNTING, link=None, compiler="clang", sanitize="thread")
    refused = lab.flightrec("run", "--threads", program, check=False)
    assert (refused.returncode, refused.stdout, refused.stderr.count("\n")) == (1, "", 1)
    assert "-shared-libsan" in refused.stderr
    result, rings = traced(lab, "env", program)
    assert result.stdout == "4\n" and result.stderr.count("\n") == 1
    assert sum(operations(ring).count(("mutex", "lock")) for ring in rings) == 4


def test_programs_that_cannot_be_traced_get_one_line(lab):
    source = "int main(void) { return 0; }"
    static, set_id = lab.compile(source, link=None, flags=["-static"]), lab.compile(source)
    os.chmod(set_id, 0o4755)
    for_musl = lab.compile(source, link=None, flags=["-Wl,-I,/lib/ld-musl-x86_64.so.1"])
    (lab.directory / "file").touch()
    for args, words in (
        ([static], "statically linked"),
        ([set_id], "set-id"),
        ([lab.compile(source, link=None, arch="i686")], "another kind of processor"),
        ([for_musl], "another C library"),
        (["no-such-program"], "there is no program"),
        (["./file"], "not an executable file"),
        (["--keep", "file", "true"], "cannot keep ring files"),
    ):
        result = lab.flightrec("run", "--threads", *args, check=False)
        assert (result.returncode, result.stderr.count("\n")) == (1, 1)
        assert words in result.stderr
    assert "-finstrument-functions" in lab.flightrec("run", "--functions", "true").stderr
