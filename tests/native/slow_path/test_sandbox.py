"""A prepared thread's records make no system call."""

import pytest

SANDBOX = """
    #include <linux/filter.h>
    #include <linux/seccomp.h>
    #include <stddef.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    #define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), \\
                        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
    static void forbid_system_calls(void) {
        struct sock_filter rules[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
            ALLOW(SYS_clock_nanosleep), ALLOW(SYS_rt_sigreturn),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
        assert(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
        assert(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                      &(struct sock_fprog){sizeof rules / sizeof *rules, rules}));
    }
    RECORDER(FIRST, 64, ""); RECORDER(MAIN, 5000, ""); RECORDER(SITES, 1000, "");
    RECORDER(HANDLER, 64, "");
    static int ready, done;
    static recorder_info *late;
    static void on_signal(int number) { record(HANDLER, "%d", number); }
    static void await(int *count, int least) {
        while (__atomic_load_n(count, __ATOMIC_ACQUIRE) < least) usleep(500);
    }
    #define TEN(x) x x x x x x x x x x
    static void *work(void *t) {
        PREPARE;
        forbid_system_calls();
        __atomic_fetch_add(&ready, 1, __ATOMIC_RELEASE);
        await(&ready, THREADS + 1);
        SITES_HERE
        for (int i = 0; i < 100000; i++) {
            if (i % 25000 == 0) usleep(12000);
            record(MAIN, "%d %s", i, "copied");
        }
        flightrec_record(late, "%d %d %d %d %d", 1, 2, 3, 4, 5);
        __atomic_fetch_add(&done, 1, __ATOMIC_RELEASE);
        for (;;) sleep(60);
        return t;
    }
    int main(void) {
        pthread_t threads[THREADS];
        signal(SIGURG, on_signal);
        for (int t = 0; t < THREADS; t++) pthread_create(&threads[t], NULL, work, NULL);
        await(&ready, THREADS);
        late = flightrec_create("LATE", 2000, "", FLIGHTREC_DEFAULT);
        ready++;
        for (; SIGNALS && done < THREADS; usleep(100)) pthread_kill(threads[0], SIGURG);
        await(&done, THREADS);
        READY();
    }"""


def sandboxed(recorded, *, prepare, threads, sites, signals, env, statements=None):
    statements = statements or "".join(f'record(SITES, "statement {n}");' for n in range(sites))
    source = SANDBOX.replace("SITES_HERE", statements)
    flags = [f"-DPREPARE={prepare}", f"-DTHREADS={threads}", f"-DSIGNALS={int(signals)}", "-O0"]
    recording = recorded(source, flags=flags, env=env)
    for name, each in {"MAIN": 100000, "SITES": sites, "LATE": 1}.items():
        tally = recording.tally(name)
        assert (tally.written, tally.dropped) == (threads * each, 0)


SETTINGS = {
    **{
        name: {"FLIGHTREC_SCHEME": name} for name in ("adaptive", "shared", "per-cpu", "per-thread")
    },
    "ring-file": {"FLIGHTREC_DIR": "rings"},
    "clock-order": {"FLIGHTREC_ORDER": "clock"},
    "monotonic": {"FLIGHTREC_CLOCK": "monotonic"},
}


@pytest.fixture(autouse=True)
def _native_only(lab):
    if lab.arch:
        pytest.skip("an emulator takes no filter")


@pytest.mark.parametrize("setting", SETTINGS)
def test_prepared_threads_collide_and_are_interrupted_in_a_sandbox(recorded, setting):
    prepare = "assert(!flightrec_prepare_thread())"
    sandboxed(recorded, prepare=prepare, threads=6, sites=900, signals=True, env=SETTINGS[setting])


@pytest.mark.parametrize("setting", ["adaptive", "shared", "per-thread", "ring-file"])
def test_one_record_prepares_a_thread(recorded, setting):
    prepare = 'record(FIRST, "first")'
    sandboxed(recorded, prepare=prepare, threads=1, sites=300, signals=False, env=SETTINGS[setting])


@pytest.mark.parametrize("setting", ["adaptive", "ring-file"])
def test_log_functions_make_no_system_call_up_to_their_limits_and_beyond(recorded, setting):
    statements = """
        char made[600] = "%s %m %d";
        for (int i = 0; i < 10000; i++) {
            sprintf(made + 8, "%500d", i);
            errno = i % 200;
            flightrec_logf(RECORDER_INFO(SITES), FLIGHTREC_LEVEL_INFO, made, i, made, made, i);
            assert(errno == i % 200);
            flightrec_logf(RECORDER_INFO(SITES), FLIGHTREC_LEVEL_INFO, "", 1, "%4000Lf", 1.0L);
        }"""
    sandboxed(
        recorded,
        prepare="assert(!flightrec_prepare_thread())",
        threads=2,
        sites=20000,
        signals=False,
        env=SETTINGS[setting],
        statements=statements,
    )


def test_a_child_that_prepares_itself_has_made_its_ring_file(lab, build):
    source = SANDBOX.replace("SITES_HERE", "").replace("int main(void)", "int unused(void)")
    program = build(
        source
        + """ int main(void) {
            int status;
            if (fork()) return wait(&status) < 0 || WTERMSIG(status) != SIGILL;
            flightrec_prepare_thread();
            forbid_system_calls();
            record(MAIN, "in the child");
            __builtin_trap();
        }""",
        flags=["-DPREPARE=", "-DTHREADS=1", "-DSIGNALS=0"],
    )
    lab.run(program, env={"FLIGHTREC_DIR": "rings"})
    assert "in the child" in lab.flightrec("dump", "rings", "MAIN").stdout
