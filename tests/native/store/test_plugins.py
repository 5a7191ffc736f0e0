"""Many copies of the library in one process, each in a module of its own."""

import gzip
import platform
import shutil

import pytest

import flightrec
from flightrec.sources import open_source
from flightrec.stores.layout.anchors import find_anchors, scan_for_anchors
from support import ROOT, Toolchain, build_library

PLUGIN = """RECORDER(PLUGIN, 8, "");
    __thread char scratch[4096];
    void work(long round) { record(PLUGIN, "%ld %d", round, gettid()); }
    char *own_data(void) { return scratch; }"""
HOST = """
    static void (*works[64])(long);
    static int count;
    static __thread int forbidden;
    void *malloc(size_t size) {
        extern void *__libc_malloc(size_t);
        assert(!forbidden);
        return __libc_malloc(size);
    }
    static void *visit(void *round) {
        forbidden = 1;
        for (int i = 0; i < count; i++) works[i]((long)round), works[i]((long)round);
        forbidden = 0;
        return NULL;
    }
    static pthread_barrier_t gate;
    static void *early(void *key) {
        pthread_setspecific(*(pthread_key_t *)key, &count);
        pthread_barrier_wait(&gate);
        pthread_barrier_wait(&gate);
        return visit((void *)1);
    }
    int main(int argc, char **argv) {
        pthread_key_t key;
        pthread_t thread;
        pthread_key_create(&key, NULL);
        pthread_barrier_init(&gate, NULL, 2);
        pthread_create(&thread, NULL, early, &key);
        pthread_barrier_wait(&gate);
        pthread_key_delete(key); // its value stays behind in the early thread
        for (int i = 0; i < atoi(argv[1]); i++) pthread_key_create(&key, NULL);
        for (; count + 2 < argc; count++) {
            void *plugin = dlopen(argv[count + 2], RTLD_NOW);
            if (!plugin) return puts(dlerror());
            works[count] = dlsym(plugin, "work");
        }
        visit((void *)0);
        pthread_barrier_wait(&gate);
        pthread_join(thread, NULL);
        for (long round = 2; round < 4; round++) { // on the stack of the one before
            pthread_create(&thread, NULL, visit, (void *)round);
            pthread_join(thread, NULL);
        }
        READY();
    }"""


@pytest.mark.parametrize("keys_taken", [0, 40], ids=["with-a-key", "without-a-key"])
def test_forty_plugins_with_thread_local_data_share_a_history(lab, build, recorded, keys_taken):
    plugin = build(PLUGIN, plugin=True, name="plugin.so")
    copies = [shutil.copy(plugin, lab.directory / f"copy{i}.so") for i in range(40)]
    records = list(recorded(HOST, keys_taken, *copies, link=None).records("PLUGIN"))
    assert [record.order for record in records] == list(range(1, 321))
    assert [record.args[0] for record in records] == sorted([0, 1, 2, 3] * 80)
    assert all(record.thread == record.args[1] for record in records)
    assert len({record.thread for record in records}) == 4


def test_a_record_at_the_very_end_of_a_thread_leaves_nothing_to_the_next(build, recorded):
    plugin = build(PLUGIN, plugin=True, name="plugin.so")
    recording = recorded(
        """static void (*work)(long);
        static __thread int ending;
        void free(void *memory) { // libc frees the text of strerror after it has emptied the keys
            extern void __libc_free(void *);
            if (ending && memory) work(-1);
            __libc_free(memory);
        }
        static void *live(void *t) { work(0); ending = !!strerror(-5); return t; }
        int main(int argc, char **argv) {
            work = dlsym(dlopen(argv[argc - 1], RTLD_NOW), "work");
            for (int i = 0; i < 3; i++) IN_THREADS(1, live);
            READY();
        }""",
        plugin,
        link=None,
    )
    records = list(recording.records("PLUGIN"))
    assert any(record.args[0] == -1 for record in records)
    assert all(record.thread == record.args[1] for record in records)


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
@pytest.mark.parametrize("first", ["library", "archive"])
def test_a_program_and_its_library_both_link_the_static_library(
    lab, build, recorded, linker, first
):
    flags = [f"-fuse-ld={linker}", "-Wl,--gc-sections"]
    library = build(PLUGIN, plugin=True, name="libwork.so", flags=flags)
    archive = build_library(Toolchain(arch=lab.arch)).static()
    recording = recorded(
        """RECORDER(MAIN, 8, ""); void work(long);
        int main(void) {
            flightrec_record_stacks(RECORDER_INFO(MAIN), 2); // no library has needed this part
            record(MAIN, "main"), work(1), record(MAIN, "main");
            READY();
        }""",
        flags=flags,
        link=None,
        libraries=[library, archive] if first == "library" else [archive, library],
    )
    records = recording.records("MAIN|PLUGIN")
    assert [(r.order, r.recorder) for r in records] == [(1, "MAIN"), (2, "PLUGIN"), (3, "MAIN")]


def released(lab, name):
    """A binary that was built with the first release, from tests/samples/released.c."""
    if lab.arch or platform.machine() != "x86_64":
        pytest.skip("the samples are for x86-64")
    path = lab.directory / name
    path.write_bytes(gzip.decompress((ROOT / "tests" / "samples" / f"{name}.gz").read_bytes()))
    return path


@pytest.mark.parametrize("order", ["exact", "clock"])
@pytest.mark.parametrize("old", ["object", "plugin", "plugin-first"])
def test_code_of_the_first_release_shares_the_history(lab, build, old, order):
    own = build(
        """RECORDER(MAIN, 1 << 15, "");
        static void (*released_work)(recorder_info *, long, long);
        static void *work(void *t) {
            for (long i = 0; i < 4000; i += 2) {
                if (i % 1000 == 0) usleep(11000);
                record(MAIN, "%ld %ld %s", (long)t, i, "new");
                released_work(RECORDER_INFO(MAIN), (long)t, i + 1);
            }
            return t;
        }
        void run(void *entry) { released_work = entry; IN_THREADS(3, work); READY(); }""",
        *([released(lab, "object-1-x86_64.o")] if old == "object" else []),
        plugin=True,
        name="new.so",
    )
    host = build(
        """int main(int argc, char **argv) {
            void *entry = NULL, (*run)(void *) = NULL;
            for (int i = 1; i < argc; i++) {
                void *plugin = dlopen(argv[i], RTLD_NOW);
                entry = entry ? entry : dlsym(plugin, "released_work");
                run = run ? run : dlsym(plugin, "run");
            }
            run(entry);
        }""",
        link=None,
    )
    plugins = [own] if old == "object" else [own, released(lab, "plugin-1-x86_64.so")]
    plugins = plugins[::-1] if old == "plugin-first" else plugins
    recording = flightrec.open(lab.start(host, *plugins, env={"FLIGHTREC_ORDER": order}).pid)
    records = list(recording.records("MAIN"))
    assert len({record.order for record in records}) == 12000
    assert recording.tally("RELEASED").written == 6000
    for thread in range(3):
        own_records = [record for record in records if record.args[0] == thread]
        assert [r.args[1:] for r in own_records] == [
            (i, "old" if i % 2 else "new") for i in range(4000)
        ]
        assert len({record.thread for record in own_records}) == 1


def test_the_first_release_joins_a_history_whose_instances_are_gone(lab, build):
    host = """int main(int argc, char **argv) {
            void *plugin = dlopen(argv[1], RTLD_NOW);
            ((void (*)(long))dlsym(plugin, "work"))(1);
            dlclose(plugin);
            assert(!dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD));
            plugin = dlopen(argv[argc - 1], RTLD_NOW);
            ((void (*)(void *, long, long))dlsym(plugin, "released_work"))(NULL, 0, 2);
            READY();
        }"""
    plugins = build(PLUGIN, plugin=True, name="new.so"), released(lab, "plugin-1-x86_64.so")
    recording = flightrec.open(lab.start(build(host, link=None), *plugins).pid)
    records = recording.records("PLUGIN", "RELEASED")
    assert [(r.order, r.recorder) for r in records] == [(1, "PLUGIN"), (2, "RELEASED")]


def test_a_ring_file_of_the_first_release_takes_the_version_of_an_instance_that_joins(lab, build):
    host = build(
        """int main(int argc, char **argv) {
            for (int i = 1; i < argc; i++) assert(dlopen(argv[i], RTLD_NOW));
        }""",
        link=None,
    )
    plugins = released(lab, "plugin-1-x86_64.so"), build(PLUGIN, plugin=True, name="new.so")
    for version in (1, 2):
        lab.run(host, *plugins[:version], env={"FLIGHTREC_DIR": f"rings{version}"})
        (ring_file,) = lab.directory.glob(f"rings{version}/*")
        with open_source(str(ring_file)) as history:
            assert history.memory.image.version == version
            assert history.process.layout == f"flightrec {version}"


def test_readers_find_no_anchor_that_the_first_releases_would_accept(lab, build):
    with open_source(str(lab.core(build("int main(void) { recorder_dump(); abort(); }")))) as core:
        assert [anchor.version for anchor in find_anchors(core.memory)] == [2, 2]
        assert {anchor.version for anchor in scan_for_anchors(core.memory)} == {2}


def test_instances_that_cannot_find_each_other_are_merged_by_time(lab, build):
    plugin = build(PLUGIN, plugin=True, name="plugin.so")
    host = """#include <sys/resource.h>
        RECORDER(HOST, 8, "");
        int main(int argc, char **argv) {
            int spare = dup(0); // enough for the loader, but a search across namespaces needs two
            close(spare);
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){spare + 1, spare + 1});
            void (*work)(long) = dlsym(dlmopen(LM_ID_NEWLM, argv[1], RTLD_NOW), "work");
            for (long step = 0; step < 6; step++, usleep(2000)) {
                if (step % 3) work(step);
                else record(HOST, "%ld", step);
            }
            READY();
        }"""
    recording = flightrec.open(lab.start(build(host), plugin).pid)
    records = list(recording.records("HOST", "PLUGIN"))
    assert [record.args[0] for record in records] == list(range(6))
    assert [record.order for record in records] == [1, 1, 1, 2, 2, 2]
    assert recording.tally("PLUGIN").kept == 4
    assert any("2 instances of the library" in note for note in recording.notes)


def test_what_the_first_release_overwrites_after_an_incident_is_lost_but_never_shown(lab, build):
    program = build("""RECORDER(MAIN, 256, "");
        int main(int argc, char **argv) {
            void (*released_work)(recorder_info *, long, long) =
                dlsym(dlopen(argv[argc - 1], RTLD_NOW), "released_work");
            for (long i = 0; i < 1000; i++) record(MAIN, "0 %ld %s", i, "new");
            flightrec_incident("now");
            record(MAIN, "later");
            for (long i = 0; i < 100; i++) released_work(RECORDER_INFO(MAIN), 0, i);
        }""")
    lab.run(program, released(lab, "plugin-1-x86_64.so"), env={"FLIGHTREC_INCIDENTS": "saved"})
    messages = [r.message for r in flightrec.open(lab.directory / "saved").records("MAIN")]
    assert len(messages) >= 155
    assert messages == [f"0 {i} new" for i in range(1000 - len(messages), 1000)]
