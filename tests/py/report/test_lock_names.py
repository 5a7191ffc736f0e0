"""What `locks` calls a lock, and where it says that the longest waits and holds began."""

import json
import re

import pytest

from flightrec.report.symbols.lock_statements import operands
from support import build_library
from support.lab import PROGRAMS


def core_of(lab, program):
    return lab.core(program, env={"LD_PRELOAD": build_library().shared("flightrec-threads")})


def report(shell, source):
    return json.loads(shell("locks", source, "--format", "json", "--top", 0).stdout)


def held(found):
    return [lock["name"] and re.sub(r"\)0x\w+", ")P", lock["name"]) for lock in found["locks"]]


@pytest.fixture(autouse=True)
def _errors_are_raised(monkeypatch):
    monkeypatch.setenv("FLIGHTREC_DEBUG", "1")


@pytest.mark.parametrize(
    ("compiler", "flags"), [("gcc", ["-O0"]), ("gcc", ["-Os", "-gdwarf-4"]), ("clang", ["-O2"])]
)
def test_fields_elements_and_the_heap(lab, shell, compiler, flags):
    program = lab.compile("named_locks.c", link=None, compiler=compiler, flags=flags)
    found = report(shell, core_of(lab, program))
    *names, shard, job = held(found)
    assert [name and name.removeprefix("main.") for name in names] == [
        "table.lock",
        "table.shards[1][2].lock",
        "table+0x148",
        "table.config",
        "pool+0x40",
        "counter.lock",
        "server->cache->lock",
        "buckets[5].lock",
        None,
        "((job *)P)->own.lock",
    ]
    right = ["((struct shard *)P)->lock", "((job *)P)->own.lock"]
    assert [shard, job] == right or (flags != ["-O0"] and [shard, job] == [None, None])
    lock = found["locks"][9]
    assert int(re.search(r"0x\w+", lock["name"])[0], 16) == int(lock["address"], 16) - 32
    # `reused` points to where the first of these was, but that lock is gone.
    assert {hold["name"] for hold in found["longest_holds"]} == {"table.lock", None}


def test_the_longest_waits_and_holds_in_every_front_end(lab, shell):
    program = lab.compile("named_locks.c", link=None)
    core = core_of(lab, program)
    found, text = report(shell, core), shell("locks", core).stdout
    lines = (PROGRAMS / "named_locks.c").read_text().splitlines()
    (wait,) = found["longest_waits"]
    hold = next(each for each in found["longest_holds"] if each["name"] == "table.lock")
    assert [lines[each["line"] - 1].split("// ")[1] for each in (wait, hold)] == ["waits", "holds"]
    assert wait["order"] == found["contended"][0]["longest_order"] > hold["order"]
    assert f"wait_for_table at named_locks.c:{wait['line']}\n" in text
    for debugger in ("gdb", "lldb"):
        assert lab.verb(debugger, "locks", core=core, program=program).stdout == text
    shell("save", core, lab.directory / "saved")
    opening = f"fr-open {core}", "fr-locks", "fr-open saved", "fr-locks"
    assert lab.gdb(*opening[:2])[1].stdout == text
    # The debugger's own memory says nothing about what has been opened.
    beside = lab.gdb(*opening[2:], core=core, program=program)[1].stdout
    assert beside == shell("locks", lab.directory / "saved").stdout
    assert held(report(shell, lab.directory / "saved"))[5:10] == [
        *("counter.lock", None, None, None),
        "((job *)P)->own.lock",
    ]


def test_a_dangling_pointer_does_not_name_a_lock_that_was_made_as_another(lab, shell):
    source = """#include <pthread.h>
        #include <stdlib.h>
        struct link { int fd; pthread_mutex_t busy; } *dangling;
        struct file { int fd; pthread_mutex_t guard; } *current;
        static void take(void *lock) { pthread_mutex_lock(lock); }
        int main(void) {
            struct file *file = malloc(sizeof *file);
            dangling = (void *)file;
            pthread_mutex_init(&file->guard, NULL);
            take(&file->guard);
            current = malloc(sizeof *current);
            pthread_mutex_init(&current->guard, NULL);
            take(&current->guard);
            abort();
        }"""
    core = core_of(lab, lab.compile(source, link=None, flags=["-O0"]))
    assert held(report(shell, core)) == [None, "current->guard"]


def test_without_debug_information(lab, shell):
    core = core_of(lab, lab.compile("named_locks.c", link=None, flags=["-g0"]))
    names = held(report(shell, core))
    assert (names[:2], set(names[6:])) == (["table", "table+0x120"], {None})


def test_classes(lab, shell):
    source = """#include <array>
        #include <cstdlib>
        #include <memory>
        #include <mutex>
        #include <vector>
        namespace shop {
        struct Base { long id; std::mutex guard; };
        struct Cart : Base {
            std::recursive_mutex mutex_;
            __attribute__((noinline)) void pay() {
                std::lock_guard<std::recursive_mutex> hold(mutex_);
                abort();
            }
        };
        std::array<Cart, 3> carts;
        std::unique_ptr<Cart> current;
        std::vector<Base> stock(4);
        }
        int main() {
            shop::current = std::make_unique<shop::Cart>();
            shop::carts[2].guard.lock();
            shop::current->guard.lock();
            shop::stock[3].guard.lock();
            (new shop::Cart)->pay();
        }"""
    assert held(report(shell, core_of(lab, lab.compile(source, cxx=True, link=None)))) == [
        "shop::carts[2].guard",
        "shop::current->guard",
        "shop::stock[3].guard",
        "((shop::Cart *)P)->mutex_",
    ]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("if (pthread_mutex_trylock(&a->m) != 0) { // why", ["&a->m"]),
        ("pthread_cond_wait(&q->ready, &q->lock);", ["&q->ready", "&q->lock"]),
        ("std::scoped_lock both{a.m, b.m};", ["a.m", "b.m"]),
        ("pthread_mutex_lock(&a->m); take(b);", []),
        ("pthread_mutex_lock(x ? &a->m : &b->n);", []),
        ("pthread_mutex_lock(&find(key)->m);", []),
        ("my_lock(&a->m);", []),
    ],
)
def test_only_a_line_that_does_nothing_else_counts(line, expected):
    assert operands(line) == expected
