"""Incidents: what their snapshots hold, and what limits them."""

import json
import os
import signal
import sys
from itertools import pairwise

import pytest

import flightrec
from support import ROOT, wait_until

SETTINGS = {
    "FLIGHTREC_INCIDENTS": "saved",
    "FLIGHTREC_SAVE_ON": "critical, error,al.{1,4}s ,requests > 0.3s,requests>1h",
    "FLIGHTREC_INCIDENTS_INTERVAL": "1h",
}
AT_ONCE = {**SETTINGS, "FLIGHTREC_INCIDENTS_INTERVAL": "0s"}


@pytest.fixture(scope="module")
def program(module_lab):
    return module_lab.compile("incidents.c")


def files(lab):
    return sorted((lab.directory / "saved").iterdir())


def only_snapshot(lab, program, *args, **env):
    assert lab.run(program, *args, env={**SETTINGS, **env}).stderr == ""
    (path,) = files(lab)
    assert path.stat().st_mode & 0o777 == 0o600
    return flightrec.open(path)


def steps_of(recording, *, full=True):
    """Their numbers, once it is sure that each is whole."""
    records = list(recording.records("steps"))
    steps = [record for record in records if record.format.startswith("step")]
    assert all(record.message.split()[1:3] == [str(record.args[0])] * 2 for record in steps)
    assert sum(1 + (len(record.args) > 4) for record in records) >= 4096 * full
    assert not recording.notes
    return [record.args[0] for record in steps]


def status(lab, source):
    return json.loads(lab.flightrec("status", source, "--format", "json").stdout)


@pytest.mark.parametrize("scheme", ["adaptive", "shared", "per-cpu", "per-thread"])
@pytest.mark.parametrize(
    ("scene", "rule", "last"),
    [
        ("call", None, "incident: the queue is stuck"),
        ("in_handler", None, "incident: the queue is stuck"),
        ("log_error", "error", "disk 2 is gone"),
        ("ring_alarm", "al.{1,4}s", "alarm 7"),
    ],
)
def test_the_history_ends_at_the_cause_however_soon_it_is_lapped(
    lab, program, scheme, scene, rule, last
):
    recording = only_snapshot(lab, program, scene, FLIGHTREC_SCHEME=scheme)
    steps, newest = steps_of(recording), next(reversed(recording))
    assert steps == list(range(10000 - len(steps), 10000))
    assert (newest.message, os.path.basename(newest.file)) == (last, "incidents.c")
    assert recording.process.incident == (newest.order, rule, None, None)
    assert recording.tally("steps|alarms|recorder_marks").written == newest.order


@pytest.mark.parametrize(
    "env",
    [{}, {"FLIGHTREC_SCHEME": "shared"}, {"FLIGHTREC_ORDER": "clock"}, {"FLIGHTREC_DIR": "rings"}],
    ids=str,
)
@pytest.mark.parametrize("scene", ["call", "call_in_a_lull"])
def test_other_threads_go_on_recording_and_spoil_nothing(lab, program, env, scene):
    """What they write during the very statement takes the place of the oldest records."""
    recording = only_snapshot(lab, program, scene, "amid floods", **env)
    steps = steps_of(recording, full=scene == "call_in_a_lull")
    assert len(set(steps)) == len(steps)
    assert next(reversed(recording)).message == "incident: the queue is stuck"


def test_a_slow_span_keeps_its_beginning_and_is_one_incident_with_the_span_around_it(lab, program):
    recording = only_snapshot(lab, program, "slow_query", "amid floods")
    own = list(recording.records("requests", thread=recording.process.pid))
    assert [each.message for each in own] == ["request 42", "query", "no index", "end", "end"]
    order, rule, began, duration_ns = recording.process.incident
    assert (order, rule, began) == (own[-1].order, "requests > 0.3s", own[0].order)
    assert duration_ns == pytest.approx(own[-1].elapsed_ns - own[0].elapsed_ns, rel=0.01)
    assert recording.process.incidents.skipped == 0


@pytest.mark.parametrize(
    ("scene", "began", "said"),
    [
        ("slow_marks", 10001, "requests: by hand"),
        ("moved_task", 10001, "requests: task 1"),
        ("slow_task", 10002, "its beginning is gone"),
    ],
)
def test_spans_by_hand_and_spans_that_do_not_nest_are_timed(lab, program, scene, began, said):
    incident = only_snapshot(lab, program, scene).process.incident
    assert (incident.began, incident.duration_ns > 399e6) == (began, True)
    assert said in status(lab, *files(lab))["incident"]["reason"]


def test_a_slow_span_that_laps_its_own_ring_is_still_the_slowest(lab, program):
    incident = only_snapshot(lab, program, "slow_and_busy").process.incident
    listed = lab.flightrec("stats", "saved", "--slowest", 1, "--format", "json")
    (slowest,) = json.loads(listed.stdout)["slowest"]
    assert (slowest["order"], slowest["end_order"]) == (10001, incident.order)
    assert slowest["duration_ns"] > 399e6 and "incidents.c" in slowest["message"]
    assert "explain" not in lab.flightrec("stats", "saved", "--slowest", 1).stdout
    assert "row 199" in lab.flightrec("dump", "saved", "--slower-than", "300ms").stdout
    assert "row" not in lab.flightrec("dump", "saved", "--slower-than", "1h").stdout


def test_a_recorder_that_is_destroyed_and_used_again_keeps_its_cause(lab, program):
    recording = only_snapshot(lab, program, "short_session")
    *_, before, cause = recording
    assert [(each.recorder, each.message) for each in (before, cause)] == [
        (f"session{n}", f"hello from session{n}") for n in (29, 30)
    ]


def test_status_says_why_and_so_does_a_copy(lab, program):
    only_snapshot(lab, program, "log_error")
    lab.flightrec("save", "saved", "copy.frec")
    for source in (*files(lab), "copy.frec"):
        text = " ".join(lab.flightrec("status", source).stdout.split())
        assert "Saved for: error: record 10004 (steps: disk 2 is gone)" in text
        assert f"Incidents: 1 saved in {lab.directory}/saved, 0 skipped" in text


def test_nothing_is_saved_or_started_unasked(lab, program):
    running = lab.start(program, "on_request")
    running.send("why\n")
    running.wait_for("done")
    assert len(os.listdir(f"/proc/{running.pid}/task")) == 1
    assert next(reversed(flightrec.open(running.pid))).message == "incident: why"
    assert status(lab, running.pid)["incidents"] is None
    assert lab.run(program, "nothing", env=SETTINGS).stderr == "" and not files(lab)


def test_a_storm_leaves_one_snapshot_and_the_rest_are_counted(lab, program):
    ran = lab.run(program, "storm", env={**SETTINGS, "FLIGHTREC_DIR": "rings"})
    (path,) = files(lab)
    assert next(reversed(flightrec.open(path))).message == "failure 0"
    counts = status(lab, "rings")["incidents"]
    assert (counts["saved"], counts["too_soon"], counts["skipped"]) == (1, 999, 999)
    in_file = flightrec.open(path).process.incidents.skipped
    assert ran.stderr == ("flightrec: 999 incidents were skipped in all\n" if in_file < 999 else "")


def counts_when(running, condition):
    def look():
        with flightrec.open(running.pid) as recording:
            counts = recording.process.incidents
        return counts and condition(counts) and counts

    return wait_until(look, "those counts of incidents")


def start_repeating(lab, program, **env):
    return lab.start(program, "repeat", env={**AT_ONCE, **env})


def test_the_pause_between_snapshots_grows_while_a_storm_lasts(lab, program):
    running = start_repeating(lab, program, FLIGHTREC_INCIDENTS_INTERVAL="100ms")
    assert counts_when(running, lambda counts: counts.saved >= 4).too_soon
    running.kill()
    times = sorted(next(reversed(flightrec.open(path))).elapsed_ns for path in files(lab))
    pauses = [later - earlier for earlier, later in pairwise(times)]
    assert min(pauses) > 100e6 and max(pauses) > 200e6


def test_processes_share_the_limit_on_the_directory(lab, program):
    both = [start_repeating(lab, program, FLIGHTREC_INCIDENTS_LIMIT="1.5M") for _ in range(2)]
    saved = sum(counts_when(each, lambda counts: counts.no_room > 1).saved for each in both)
    sizes = [path.stat().st_size for path in files(lab)]
    assert len(sizes) == saved and 1 << 20 < sum(sizes) <= 3 << 19
    assert all(each.stderr.count("FLIGHTREC_INCIDENTS_LIMIT") == 1 for each in both)


def test_a_killed_process_leaves_only_whole_files(lab, program):
    running = start_repeating(lab, program)

    def is_writing():
        running.signal(signal.SIGSTOP)
        os.waitid(os.P_PID, running.pid, os.WSTOPPED)
        descriptors = os.scandir(f"/proc/{running.pid}/fd")
        found = files(lab) and any("/saved/" in os.readlink(each) for each in descriptors)
        running.signal(signal.SIGKILL if found else signal.SIGCONT)
        return found

    wait_until(is_writing, "a snapshot that is half written")
    running.wait()
    assert all(next(reversed(flightrec.open(path))).message == "again" for path in files(lab))


def test_a_missing_directory_is_reported_once_and_used_when_it_comes(lab, program):
    running = start_repeating(lab, program, FLIGHTREC_INCIDENTS="later/saved")
    assert counts_when(running, lambda counts: counts.failed > 1).saved == 0
    assert "could not be written: No such file" in lab.flightrec("status", running.pid).stdout
    (lab.directory / "later/saved").mkdir(parents=True)
    counts_when(running, lambda counts: counts.saved)
    (line,) = running.stderr.splitlines()
    assert "later/saved" in line and "create the directory" in line


@pytest.mark.parametrize(
    ("setup", "said"),
    [("ulimit -f 100", "ulimit -f"), ("mount -t tmpfs -o size=64k none saved", "disk is full")],
)
def test_a_file_that_does_not_fit_harms_nothing(lab, program, setup, said):
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.getuid() else [])]
    words = unshare if "mount" in setup else []
    if lab.run(*words, "true", check=False).failed:
        pytest.skip("this machine allows no mount namespace")
    script = f'mkdir saved && {setup} && "$@" call && ls -A saved'
    ran = lab.run(*words, "sh", "-c", script, "sh", *lab.command(program), env=SETTINGS)
    assert ran.stdout == "" and said in ran.stderr and "1 incident was skipped" in ran.stderr


@pytest.mark.parametrize("env", [{}, {"FLIGHTREC_DIR": "rings"}], ids=str)
def test_each_child_of_fork_saves_its_own(lab, program, env):
    assert lab.run(program, "in_children", env={**SETTINGS, **env}).stderr == ""
    recordings = [flightrec.open(path) for path in files(lab)]
    ends = sorted([each.message for each in recording][-2:] for recording in recordings)
    child = ["step 20009 20009", "incident: child"]
    assert ends == [child, child, ["step 9999 9999", "incident: parent"]]
    assert status(lab, "saved")["incidents"]["saved"] == 3


@pytest.mark.parametrize(
    ("scene", "end"),
    [
        ("then_abort", -signal.SIGABRT),
        ("then_fault", -signal.SIGSEGV),
        ("dump_and_abort", -signal.SIGABRT),
        ("leave_main", 0),
        ("leave_main_without_proc", 0),
        ("hardened", 0),
    ],
)
def test_the_program_ends_as_it_would_but_after_the_saving(lab, program, scene, end):
    status = lab.run(program, scene, env=SETTINGS, check=False).returncode
    if status == 77:
        pytest.skip("only root can call chroot")
    assert status == end
    assert flightrec.open(*files(lab)).process.incident.order == 10001


def test_its_own_crash_handler_writes_the_tail_of_a_crash_inside_a_record(lab, program):
    ran = lab.run(program, "own_crash_handler", check=False)
    assert ran.returncode == -signal.SIGSEGV
    tail = [line.partition("] ")[2] for line in ran.lines]
    assert tail == ["steps: step 9999 9999", "alarms: alarm 7"]


@pytest.mark.parametrize(
    ("name", "value", "said", "saved"),
    [
        ("SAVE_ON", "error,requests>10", "'requests>10' has no time", 0),
        ("SAVE_ON", "error,(", "'(' names no recorder", 0),
        ("SAVE_ON", ">1s", "'>1s' names no recorder", 0),
        ("SAVE_ON", "error," * 32, "one too many", 0),
        ("SAVE_ON", "eror", "'eror' in FLIGHTREC_SAVE_ON is no level", 0),
        ("INCIDENTS", "", "until FLIGHTREC_INCIDENTS", 0),
        ("INCIDENTS", "x" * 5000, "no incident will be saved", 0),
        ("INCIDENTS_LIMIT", "-1", "not a size", 1),
        ("INCIDENTS_LIMIT", "9" * 30, "not a size", 1),
        ("INCIDENTS_INTERVAL", "soon", "not a time", 1),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_bad_setting_gets_one_line(lab, program, name, value, said, saved):
    ran = lab.run(program, "log_error", env={**SETTINGS, f"FLIGHTREC_{name}": value})
    (line,) = ran.stderr.splitlines()
    assert said in line and len(list(lab.directory.glob("saved/*"))) == saved


def test_a_file_in_place_of_the_directory_is_reported_before_it_is_needed(lab, program):
    (lab.directory / "saved").touch()
    (line,) = lab.run(program, "nothing", env=SETTINGS).stderr.splitlines()
    assert "no incident can be saved" in line


def test_settings_may_be_typed_loosely(lab, program):
    loose = {
        "FLIGHTREC_SAVE_ON": " ERROR\t,\n requests\t> .3 Sec\n",
        "FLIGHTREC_INCIDENTS_LIMIT": " 200  MB\r",
    }
    process = only_snapshot(lab, program, "slow_marks", **loose).process
    assert (process.incident.began, process.incidents.limit) == (10001, 200 << 20)


def test_a_set_id_program_ignores_it_all(lab, program):
    copy = lab.directory / "set-id"
    copy.write_bytes(program.read_bytes())
    groups = [65534] if not os.getuid() else [g for g in os.getgroups() if g != os.getgid()]
    if not groups or os.statvfs(copy).f_flag & os.ST_NOSUID:
        pytest.skip("no set-id program can be made here")
    os.chown(copy, -1, groups[0])
    copy.chmod(0o2755)
    assert lab.run(copy, "log_error", env=SETTINGS).stderr == ""
    assert not (lab.directory / "saved").exists()


def test_the_saver_moves_on_when_its_plugin_is_unloaded(lab, build):
    plugin = """RECORDER(alarms, 8, ""); RECORDER(requests, 8, "");
        void fail(const char *who) { record(alarms, "%s", who); }"""
    first = build(plugin, plugin=True, name="first.so")
    second = lab.directory / "second.so"
    second.write_bytes(first.read_bytes())
    host = build(
        """static void fail_and_unload(void *plugin, const char *who) {
            ((void (*)(const char *))dlsym(plugin, "fail"))(who);
            assert(!dlclose(plugin));
        }
        int main(int argc, char **argv) {
            assert(argc == 3);
            void *first = dlopen(argv[1], RTLD_NOW), *second = dlopen(argv[2], RTLD_NOW);
            fail_and_unload(first, "first");
            fail_and_unload(second, "second");
            fail_and_unload(dlopen(argv[1], RTLD_NOW), "first again");
            usleep(50000); // a thread without its code would crash now
            assert(signal(SIGABRT, SIG_DFL) == SIG_DFL); // and so would a handler, later
        }""",
        link=None,
    )
    assert lab.run(host, first, second, env=SETTINGS).stderr == ""
    causes = [next(reversed(flightrec.open(path))).message for path in files(lab)]
    assert causes == ["first", "second", "first again"]


def test_cpp_levels_with_the_shared_library(lab):
    program = lab.compile(
        """#include <flightrec.hpp>
        RECORDER(net, 8, "");
        int main() {
            for (int i = 0; i < 100; i++)
                if (i == 50) FLIGHTREC_CRITICAL(net, "lost {}", i);
                else FLIGHTREC_WARNING(net, "late {}", i);
        }""",
        cxx=True,
        link="shared",
    )
    recording = only_snapshot(lab, program, FLIGHTREC_SAVE_ON="Error")
    assert [each.message for each in recording.records("net")][-2:] == ["late 49", "lost 50"]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("logging.error('no %s', 'disk')", "no disk"),
        ("flightrec.incident('é' * 200, wait=True); os._exit(0)", "incident: " + "é" * 200),
    ],
    ids=["logging", "call"],
)
def test_python_programs(lab, program, statement, message):
    script = "import flightrec, logging, os\nlogging.root.addHandler(flightrec.Handler())\n"
    script += f"logging.warning('before')\n{statement}\nlogging.warning('after')"
    env = {"FLIGHTREC_SAVE_ON": "error", "PYTHONPATH": ROOT / "py"}
    *_, before, cause = only_snapshot(lab, sys.executable, "-c", script, **env)
    assert (before.message, cause.message, cause.line) == ("before", message, 4)


def test_one_slow_request_in_a_busy_server_is_explained_by_its_one_snapshot(lab):
    server = lab.compile(ROOT / "examples" / "store.c")
    recording = only_snapshot(lab, server, FLIGHTREC_SAVE_ON="requests>700ms")
    assert recording.tally("requests").overwritten
    server.unlink()
    (path,) = files(lab)
    listed = lab.flightrec("stats", path, "--slowest", 1, "--format", "json")
    (slowest,) = json.loads(listed.stdout)["slowest"]
    assert slowest["order"] == recording.process.incident.began and slowest["duration_ns"] > 799e6
    reached = json.loads(lab.flightrec("goto", path, slowest["order"], "--format", "json").stdout)
    assert (reached["function"], reached["message"]) == ("serve", slowest["message"])
    inside = lab.flightrec("dump", path, "--slower-than", "700ms", "--format", "json")
    assert [json.loads(line)["format"] for line in inside.lines] == [
        ">request %ld",
        "key %ld is not cached",
        ">read from the archive",
        *["<end"] * 2,
    ]


def test_thread_sanitizer_finds_nothing(lab):
    program = lab.compile("incidents.c", sanitize="thread")
    assert steps_of(only_snapshot(lab, program, "call_in_a_lull", "amid floods"))
