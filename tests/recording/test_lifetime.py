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
    assert ["copy 2" in record.origin.description for record in records[:2]].count(True) == 1
