"""Before main, after exit, across fork and around dlclose."""

import pytest

import flightrec

PLUGIN = """RECORDER(PLUGIN, 64, "");
    void work(int round) { record(PLUGIN, "round %d of %s", round, "the plugin"); }"""
LOAD_AND_UNLOAD = """
    static void visit(const char *path, int round) {
        void *plugin = dlopen(path, RTLD_NOW);
        assert(plugin);
        ((void (*)(int))dlsym(plugin, "work"))(round);
        assert(!dlclose(plugin) && !dlopen(path, RTLD_NOW | RTLD_NOLOAD));
    }"""


def test_records_before_constructors_and_after_destructors(recorded):
    recording = recorded("""RECORDER(MAIN, 8, "");
        static void earliest(void) { record(MAIN, "preinit"); }
        __attribute__((section(".preinit_array"), used)) static void (*hook)(void) = earliest;
        static void at_exit(void) { record(MAIN, "atexit"); }
        __attribute__((destructor(101))) static void last(void) { record(MAIN, "last"); READY(); }
        int main(void) { atexit(at_exit); record(MAIN, "main"); }""")
    assert [r.message for r in recording.records("MAIN")] == ["preinit", "main", "atexit", "last"]


def test_a_child_inherits_the_history_and_says_whose_it_is(recorded, lab):
    recording = recorded("""RECORDER(MAIN, 1000, ""); RECORDER(NOISE, 8, "");
        static void *noise(void *t) { for (;;) record(NOISE, "%s", "busy"); return t; }
        int main(void) {
            pthread_t thread;
            record(MAIN, "before");
            pthread_create(&thread, NULL, noise, NULL);
            for (int i = 0; i < 50; i++) {
                if (!fork()) {
                    for (int j = 0; j < 20; j++) record(NOISE, "%d", j);
                    record(MAIN, "child");
                    _exit(flightrec_save("child.snapshot"));
                }
                int status;
                assert(wait(&status) > 0 && status == 0);
            }
            READY();
        }""")
    child = flightrec.open(lab.directory / "child.snapshot")
    inherited, own = child.records("MAIN")
    assert (inherited.pid, inherited.thread) == (recording.process.pid,) * 2
    assert own.pid == own.thread == child.process.pid != recording.process.pid
    assert inherited.thread_name == own.thread_name is not None
    assert [record.message for record in child.records("NOISE")] == list(map(str, range(12, 20)))
    assert any("forked from" in record.message for record in child.records("recorder_process"))
    assert [record.message for record in recording.records("MAIN")] == ["before"]


@pytest.mark.parametrize("host_link", ["static", "shared"])
@pytest.mark.parametrize("plugin_link", ["static", "shared"])
def test_copies_share_one_order_and_reloading_costs_nothing(
    recorded, build, host_link, plugin_link
):
    plugin = build(PLUGIN, plugin=True, link=plugin_link, name="plugin.so")
    recording = recorded(
        f"""RECORDER(MAIN, 64, ""); {LOAD_AND_UNLOAD}
        int main(int argc, char **argv) {{
            long before = 0;
            for (int round = 0; round < 300; round++) {{
                record(MAIN, "round %d", round);
                visit(argv[argc - 1], round);
                before = round == 5 ? mapped_kb() : before;
            }}
            printf("%ld\\n", mapped_kb() - before);
            recorder_dump_for("PLUGIN");
            READY();
        }}""",
        plugin,
        link=host_link,
    )
    newest = [(r.order, r.message) for r in recording.records("MAIN|PLUGIN")][-2:]
    assert newest == [(599, "round 299"), (600, "round 299 of the plugin")]
    assert recording.tally("PLUGIN") == (300, 64, 0, 0)
    assert "round 299 of the plugin" in recording.errors
    assert int(recording.output.split()[0]) < 512
    assert len({record.thread for record in recording.records("MAIN|PLUGIN")}) == 1
    assert any(
        module.path == str(plugin) and module.build_id for module in recording.process.modules
    )


def test_the_history_outlives_the_only_copy_of_the_library(lab, build):
    plugin = build(PLUGIN, plugin=True, name="plugin.so")
    program = build(
        f"""{LOAD_AND_UNLOAD}
        int main(int argc, char **argv) {{
            for (int round = 0; round < 3; round++) visit(argv[argc - 1], round);
            abort();
        }}""",
        link=None,
    )
    recording = flightrec.open(lab.core(program, plugin))
    assert [(r.order, r.args[0]) for r in recording.records("PLUGIN")] == [(1, 0), (2, 1), (3, 2)]


def test_a_copy_that_cannot_join_is_labelled_and_merged_by_time(lab, build):
    plugin = build(PLUGIN, plugin=True, name="plugin.so")
    program = build("""RECORDER(MAIN, 8, "");
        int main(int argc, char **argv) {
            void *plugin = dlopen(argv[argc - 1], RTLD_NOW);
            for (int round = 0; round < 2; round++) {
                record(MAIN, "main %d", round);
                usleep(500);
                ((void (*)(int))dlsym(plugin, "work"))(round);
                usleep(500);
            }
            READY();
        }""")
    program.write_bytes(
        program.read_bytes().replace(b"\1\0\0\0flightrec\0", b"\1\0\0\0not found\0")
    )
    records = list(flightrec.open(lab.start(program, plugin).pid).records("MAIN|PLUGIN"))
    assert [(r.recorder, r.args[0]) for r in records] == [
        (name, round_) for round_ in range(2) for name in ("MAIN", "PLUGIN")
    ]
    assert ["instance 2" in record.origin.description for record in records[:2]].count(True) == 1


CONNECTIONS = """
    static recorder_info *open_ones[20000];
    static void serve(int count, int at_once) {
        for (int i = 0; i < count + at_once; i++) {
            char name[32];
            snprintf(name, sizeof name, "peer%d", i);
            recorder_info **peer = &open_ones[i % at_once];
            flightrec_destroy(*peer);
            *peer = i < count ? flightrec_create(name, 8, "", FLIGHTREC_DEFAULT) : NULL;
            flightrec_record(*peer, "%d", i);
        }
    }
    __attribute__((unused)) static int listed(void) {
        int count = 0;
        for (recorder_info *each = recorder_list(); each; each = each->next)
            count += !strncmp(each->name, "peer", 4);
        return count;
    }
"""


@pytest.mark.parametrize(("spec", "count"), [("", 300000), ("peer.*=value", 2000)])
def test_recorders_that_come_and_go_take_no_more_memory(lab, build, spec, count):
    program = build(
        CONNECTIONS
        + """int main(int argc, char **argv) {
            recorder_trace_set("recorder_export_size=16");
            recorder_trace_set(argv[argc - 2]);
            serve(500, 100);
            long before = mapped_kb();
            serve(atoi(argv[argc - 1]), 100);
            printf("%ld %d\\n", mapped_kb() - before, listed());
        }"""
    )
    grown, left = lab.run(program, spec, str(count), env={"RECORDER_SHARE": "share"}).stdout.split()
    assert int(grown) < 100 and left == "0"


def test_destroying_the_oldest_recorder_does_not_visit_the_others(lab, build):
    program = build(
        "#include <sys/mman.h>\n"
        + CONNECTIONS
        + """int main(void) {
            serve(0, 1);
            for (int i = 0; i < 5000; i++)
                open_ones[i] = flightrec_create("peer", 8, "", FLIGHTREC_DEFAULT);
            uintptr_t page = (uintptr_t)getpagesize();
            void *between = (void *)((uintptr_t)open_ones[2500] / page * page);
            assert(mprotect(between, page, PROT_NONE) == 0);
            for (int i = 0; i < 1000; i++) flightrec_destroy(open_ones[i]);
            mprotect(between, page, PROT_READ | PROT_WRITE);
            srand(1);
            for (int i = 0; i < 50000; i++) flightrec_destroy(open_ones[rand() % 4000]);
            printf("%d\\n", listed());
        }"""
    )
    assert lab.run(program).lines == ["1000"]


def test_a_dump_takes_no_records_from_a_recorder_that_is_made_meanwhile(lab, build):
    source = """#include "self_dump/history.h"
        static bool replace_it(const struct frec_recorder *chosen, void *old) {
            if (chosen != ((recorder_info *)old)->flightrec_entry) return false;
            recorder_info *made;
            while ((made = flightrec_create("new", 8, "", FLIGHTREC_DEFAULT)) != old)
                flightrec_destroy(made);
            flightrec_record(made, "not yet printed");
            return true;
        }
        int main(void) {
            recorder_info *old = flightrec_create("old", 8, "", FLIGHTREC_DEFAULT);
            flightrec_destroy(old);
            frec_history_close(frec_history_open(replace_it, old, true));
            recorder_dump_for("new");
        }"""
    assert "not yet printed" in lab.run(build(source)).stderr


def test_a_real_time_thread_does_not_starve_one_that_is_destroying(lab, build):
    program = build("""
        static void *churn(void *urgent) {
            struct sched_param one = {1};
            if (urgent && pthread_setschedparam(pthread_self(), SCHED_FIFO, &one)) exit(77);
            for (int i = 0; !urgent || i < 1000; i++) {
                if (urgent) usleep(50);
                flightrec_destroy(flightrec_create("peer", 8, "", FLIGHTREC_DEFAULT));
            }
            struct timespec used;
            clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
            exit(used.tv_sec > 0);
        }
        int main(void) {
            cpu_set_t here;
            CPU_ZERO(&here);
            CPU_SET(sched_getcpu(), &here);
            sched_setaffinity(0, sizeof here, &here);
            alarm(20);
            IN_THREADS(2, churn);
        }""")
    status = lab.run(program, check=False).returncode
    if status == 77:
        pytest.skip("no real-time priority here")
    assert status == 0
