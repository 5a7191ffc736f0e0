"""Programs that unload code, hold the library twice, imitate it, or trample on it."""

import random
import re

import pytest

from flightrec.base.errors import FlightrecError
from flightrec.sources import open_source

HEAD = """
    #include <dlfcn.h>
    #include <pthread.h>
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/wait.h>
    #include <unistd.h>
    #include "flightrec.h"
    #include "store/layout.h"
    extern struct frec_anchor flightrec_anchor;
"""
PLUGIN = """
    #include "recorder.h"
    RECORDER(twin, 8, "The plugin's");
    __attribute__((visibility("default"))) void speak(void) { record(twin, "plugin %s", "text"); }
"""
VISIT = """
    static void visit(const char *path) {
        void *plugin = dlopen(path, RTLD_NOW);
        ((void (*)(void))dlsym(plugin, "speak"))();
        dlclose(plugin);
    }
"""


def messages(result):
    return [line.partition("] ")[2] for line in result.lines]


def test_an_unloaded_copy_of_the_library_with_a_recorder_of_the_same_name(lab, front_end):
    plugin = lab.compile(PLUGIN, plugin=True)
    main = """
        RECORDER(twin, 8, "The program's");
        int main(int count, char **words) {
            record(twin, "before");
            visit(words[count - 1]);
            record(twin, "after");
            abort();
        }"""
    program = lab.compile(HEAD + VISIT + main)
    core = lab.core(program, plugin)
    plugin.unlink()
    dumped = lab.verb(front_end, "dump", "twin", core=core, program=program)
    assert messages(dumped) == ["twin: before", "twin: plugin text", "twin: after"]
    listed = lab.verb(front_end, "list", "twin", core=core, program=program).stdout
    assert "The program's\n" in listed and "The plugin's (unloaded)\n" in listed


def test_history_outlives_the_only_copy_of_the_library(lab, front_end):
    main = "int main(int n, char **words) { visit(words[n - 1]); visit(words[n - 1]); abort(); }"
    program = lab.compile("#include <dlfcn.h>\n#include <stdlib.h>\n" + VISIT + main, link=None)
    core = lab.core(program, lab.compile(PLUGIN, plugin=True))
    dumped = lab.verb(front_end, "dump", "twin", core=core, program=program)
    assert messages(dumped) == ["twin: plugin text"] * 2


def test_stray_magic_fools_nothing(lab):
    strays = """
        struct frec_anchor *strays = aligned_alloc(4096, 4096);
        for (int i = 0; i < 4; i++)
            strays[i] = (struct frec_anchor){FREC_MAGIC, FREC_BYTE_ORDER, 1 + i / 3, 8,
                                             .self = i % 3 ? &strays[i] : 0,
                                             .control = i == 1 ? (void *)8 : (void *)strays};
        __asm__ volatile("" :: "r"(strays) : "memory");
    """
    recording = 'RECORDER(MAIN, 8, ""); int main(void) { record(MAIN, "real"); '
    core = lab.core(lab.compile(HEAD + recording + strays + "abort(); }", flags=["-s"]))
    dumped = lab.flightrec("dump", core, "MAIN")
    assert (messages(dumped), dumped.stderr) == (["MAIN: real"], "")

    core = lab.core(lab.compile(HEAD + "int main(void) {" + strays + "abort(); }", link=None))
    refused = lab.flightrec("dump", core, check=False)
    assert refused.returncode == 1 and refused.stderr.count("\n") == 1
    assert "internal error" not in refused.stderr and "version" not in refused.stderr


DAMAGE = {
    "a cycle of recorders": "victim->next = store->recorders",
    "a wild recorder": "victim->next = (void *)0x1234560",
    "a wild name": "victim->name = (void *)8",
    "an absurd size": "victim->size = -1",
    "a cycle of lanes": "lane->next = lane",
    "an absurd capacity": "lane->capacity = 1ULL << 40",
    "no capacity": "lane->capacity = lane->byte_capacity = 0",
    "an absurd head": "lane->head = -1",
    "wild slots": "lane->slots = (void *)0x7000",
    "an absurd byte ring": "lane->byte_capacity = 1ULL << 62",
    "a wild site": "lane->slots[0].site = 99999",
    "a cycle of tweaks": "store->tweaks->next = store->tweaks",
    "a cycle of modules": "store->modules->next = store->modules",
    "absurd counts": "store->thread_count = store->ancestor_count = store->site_count = -1",
    "an absurd clock": "store->clock[0].count = store->clock[0].capacity = 1ULL << 50",
}


@pytest.fixture(scope="module")
def vandal(module_lab):
    cases = "".join(f"case {n}: {code}; break;\n" for n, code in enumerate(DAMAGE.values()))
    return module_lab.compile(
        HEAD
        + """
        RECORDER(older, 8, ""); RECORDER(victim, 8, ""); RECORDER(newer, 8, "");
        int main(int count, char **words) {
            record(older, "sound %s", "a"); record(victim, "%s", "b"); record(newer, "sound");
            struct frec_store *store = flightrec_anchor.control->store;
            struct frec_recorder *victim = store->recorders;
            while (strcmp(victim->name, "victim")) victim = victim->next;
            struct frec_lane *lane = victim->lanes ? victim->lanes : victim->shared_lane;
            switch (atoi(words[count - 1])) {"""
        + cases
        + "} abort(); }"
    )


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_spoils_one_recorder_at_most(lab, vandal, damage):
    core = lab.core(vandal, list(DAMAGE).index(damage))
    dumped = messages(lab.flightrec("dump", core, timeout=30))
    assert "newer: sound" in dumped and "older: sound a" in dumped


def test_a_ring_file_with_random_damage_is_read_or_refused(lab):
    lab.run(lab.compile("last_words.c"), env={"FLIGHTREC_DIR": "rings"}, check=False)
    (path,) = (lab.directory / "rings").iterdir()
    whole, chance, read = path.read_bytes(), random.Random(5), 0
    words = [at for at in range(0, len(whole), 8) if any(whole[at : at + 8])]
    for _ in range(150):
        data = bytearray(whole)
        for at in chance.sample(words, 4):
            other = chance.choice(words)
            choices = [bytes(8), b"\xff" * 8, chance.randbytes(8), whole[other : other + 8]]
            data[at : at + 8] = chance.choice(choices)
        path.write_bytes(data)
        try:
            with open_source(str(path)) as history:
                read += any([record.message for record in history])  # noqa: C419 - render all
                assert all(history.tally(recorder).kept >= 0 for recorder in history.recorders)
        except FlightrecError:
            continue
    assert read > 100


@pytest.mark.parametrize("arch", ["aarch64", "i686", "s390x"])
def test_the_library_on_other_machines(lab, arch):
    """Threads, a signal handler and a fork, with order numbers that pass 32 bits."""
    main = """
        RECORDER(BUSY, 64, ""); RECORDER(MAIN, 16, "");
        static void *work(void *name) {
            for (long long n = 1LL << 40; n < (1LL << 40) + 20000; n++)
                record(BUSY, "%s %lld %lld %g %lld %lld", (char *)name, n, -n, 0.25, n, n);
            return 0;
        }
        static void on_signal(int number) { record(MAIN, "signal %d", number); }
        int main(void) {
            pthread_t threads[2];
            flightrec_anchor.control->next_order = (1ULL << 32) - 2;
            record(MAIN, "%5.2f|%-4hhd|%#llx|%c|%p|%Lg", 2.5, 300, ~0ULL, 'c', (void *)16, 0.5L);
            signal(SIGUSR1, on_signal), raise(SIGUSR1);
            for (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, work, i ? "one" : "other");
            for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);
            if (!fork()) record(MAIN, "the child's"), _exit(0);
            wait(0);
            record(MAIN, "last");
            if (flightrec_save("saved")) return 1;
            recorder_dump_for("BUSY|MAIN");
        }"""
    ran = lab.run(lab.compile(HEAD + main, arch=arch))
    dumped = lab.flightrec("dump", "saved", "BUSY|MAIN")
    assert dumped.stdout == ran.stderr
    first, signalled, *busy, last = messages(dumped)
    assert first == "MAIN:  2.50|44  |0xffffffffffffffff|c|0x10|0.5"
    assert (signalled, last) == ("MAIN: signal 10", "MAIN: last")
    assert dumped.lines[-1].startswith(f"[{2**32 + 40000} ")
    assert len(busy) == 32
    assert all(re.fullmatch(r"BUSY: (one|other) (\d{13}) -\2 0.25 \2 \2", line) for line in busy)
