"""A recorder states its room for strings, and `list` says when that room is what limits it."""

import json

import pytest

import flightrec
from flightrec.base.values import Lost

PROGRAM = r"""
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include "flightrec.h"
RECORDER(tight, 256, "");
RECORDER(huge, 16384, "");
RECORDER(stated, 256, "");
FLIGHTREC_STRING_ROOM(stated, 256 * 128);
RECORDER(late, 256, "");
RECORDER(busy, 256, "");
static int stop;

static void fill(recorder_info *recorder, int first, int count)
{
    char text[101];
    for (int number = first; number < first + count; number++) {
        snprintf(text, sizeof text, "%0100d", number);
        flightrec_record(recorder, "%d %s", number, text);
    }
}

static void *keep_busy(void *unused)
{
    while (!__atomic_load_n(&stop, __ATOMIC_SEQ_CST))
        fill(RECORDER_INFO(busy), 0, 10);
    fill(RECORDER_INFO(busy), 0, 256);
    return unused;
}

int main(void)
{
    assert(flightrec_prepare_thread() == 0); // so every recorder has both kinds of lane already
    fill(RECORDER_INFO(tight), 0, 1000);
    fill(RECORDER_INFO(huge), 0, 20000);
    fill(RECORDER_INFO(stated), 0, 1000);

    fill(RECORDER_INFO(late), 0, 20);
    assert(flightrec_reserve_strings(RECORDER_INFO(late), 256 * 128) == 0);
    assert(flightrec_reserve_strings(RECORDER_INFO(late), 1) == 0);
    assert(flightrec_reserve_strings(RECORDER_INFO(late), SIZE_MAX) == EINVAL);
    assert(flightrec_reserve_strings(NULL, 1) == EINVAL);
#ifndef EMULATED
    struct rlimit limit;
    getrlimit(RLIMIT_AS, &limit);
    setrlimit(RLIMIT_AS, &(struct rlimit){1 << 29, limit.rlim_max});
    assert(flightrec_reserve_strings(RECORDER_INFO(late), 1 << 30) == ENOMEM);
    setrlimit(RLIMIT_AS, &limit);
#endif
    fill(RECORDER_INFO(late), 20, 230);

    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, keep_busy, NULL);
    for (size_t bytes = 1 << 13; bytes <= 1 << 20; bytes *= 2) {
        fill(RECORDER_INFO(busy), 0, 2000);
        assert(flightrec_reserve_strings(RECORDER_INFO(busy), bytes) == 0);
    }
    fill(RECORDER_INFO(busy), 0, 256);
    __atomic_store_n(&stop, 1, __ATOMIC_SEQ_CST);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);

    for (int i = 0; i < 40; i++) { // the later ones get the memory of the earlier ones
        recorder_info *made = flightrec_create("made", 256, "", FLIGHTREC_DEFAULT);
        fill(made, 0, 5);
        assert(flightrec_reserve_strings(made, 256 * 128) == 0);
        fill(made, 5, 245);
        flightrec_destroy(made);
    }
    recorder_dump_for("late");
    return flightrec_save("saved");
}
"""


@pytest.fixture(scope="module")
def program(module_lab):
    return module_lab.compile(PROGRAM)


@pytest.mark.parametrize("scheme", ["adaptive", "shared", "per-cpu", "per-thread"])
def test_stated_room_keeps_every_string_and_earlier_records_stay(module_lab, program, scheme):
    ran = module_lab.run(program, env={"FLIGHTREC_SCHEME": scheme})
    with flightrec.open(module_lab.directory / "saved") as recording:
        kept = {}
        for record in recording.records("stated|late|busy|made"):
            kept.setdefault(record.recorder, []).append(record.args)
    whole = [(number, f"{number:0100}") for number in range(1000)]
    assert kept["stated"] == whole[-256:]
    assert kept["late"] == whole[:250]
    assert kept["made"] == whole[:250] * 17
    assert set(kept["busy"][-256:]) <= set(whole)
    assert [line.split(": ")[1] for line in ran.stderr.splitlines()] == [
        f"{number} {text}" for number, text in whole[:250]
    ]


def test_list_names_the_recorders_that_their_room_limits(module_lab, program, shell):
    module_lab.run(program)
    saved = module_lab.directory / "saved"
    with flightrec.open(saved) as recording:
        lost = {
            name: sum(isinstance(each.args[1], Lost) for each in recording.records(name))
            for name in ("huge", "stated", "tight")
        }
    assert lost["tight"] > 128 and lost["huge"] > 8192 and not lost["stated"]
    listed = map(json.loads, shell("list", saved, *lost, "--format", "json").lines)
    assert {each["name"]: each["strings_overwritten"] for each in listed} == lost
    assert shell("list", saved, "stated|tight").lines[3:] == [
        "",
        f"tight is limited by its room for strings: {lost['tight']} of its 256 records have lost "
        "theirs. FLIGHTREC_STRING_ROOM gives it more.",
    ]
