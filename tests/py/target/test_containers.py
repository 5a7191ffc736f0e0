"""A process with its own root and pid namespace, and its cores, read from the host."""

import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from flightrec.report.symbols import Symbolizer
from flightrec.sources import open_source
from flightrec.target.places import under_root
from flightrec.target.thread_ids import Descriptor, match_threads
from support import wait_until
from support.lab import kernel_writes_cores_here

UNSHARE = ["unshare", "--user", "--map-root-user", "--pid", "--mount", "--kill-child"]
#: After the program, two commands of the shell, and the thread that has gone.
CULPRIT = 5


@pytest.fixture(scope="module")
def program(module_lab):
    if module_lab.arch or module_lab.run(*UNSHARE, "true", check=False).failed:
        pytest.skip("this machine cannot run the program in namespaces")
    return module_lab.compile("contained.c", flags=["-static"])


@pytest.fixture
def contain(lab, program):
    """The program is /srv/shop, by way of an absolute link, in a root that only it has."""
    root = lab.directory / "root"
    (root / "opt").mkdir(parents=True)
    (root / "srv").symlink_to("/opt")
    shutil.copy(program, root / "opt/shop")

    def start(**env):
        script = f"mount --bind {root} {root}; cd {root}; /sbin/pivot_root . .; exec /srv/shop"
        running = lab.start(*UNSHARE, "sh", "-c", f"ulimit -c unlimited; {script}", env=env)
        pid = int(Path(f"/proc/{running.pid}/task/{running.pid}/children").read_text())
        tasks = Path(f"/proc/{pid}/task").iterdir()
        ids = {(task / "comm").read_text().strip(): int(task.name) for task in tasks}
        return SimpleNamespace(running=running, pid=pid, ids=ids, root=root)

    return start


def assert_matched(status, container):
    facts, ids = json.loads(status.stdout), container.ids
    assert (facts["pid"], facts["host_pid"]) == (1, container.pid)
    pairs = {each["thread"]: each["host_thread"] for each in facts["host_threads"]}
    assert pairs == {1: container.pid, CULPRIT: ids["culprit"], CULPRIT + 1: ids["bystander"]}
    return facts


def assert_fault(status, container):
    fault = assert_matched(status, container)["fault"]
    assert (fault["thread"], fault["host_thread"]) == (CULPRIT, container.ids["culprit"])
    assert (fault["thread_name"], fault["signal_name"]) == ("culprit", "SIGSEGV")


def test_a_running_process(lab, shell, contain):
    container = contain()
    assert_matched(shell("status", container.pid, "--format", "json"), container)
    assert f"1, which is {container.pid} on the host" in shell("status", container.pid).stdout
    for thread in (CULPRIT, container.ids["culprit"]):
        dumped = shell("dump", container.pid, "app", "--thread", thread)
        assert [line.split(": ")[1] for line in dumped.lines if "app: " in line] == [
            "culprit is here"
        ]
    shell("save", container.pid, lab.directory / "saved")
    assert_matched(shell("status", lab.directory / "saved", "--format", "json"), container)

    (container.root / "opt/shop").unlink()  # as an upgrade does
    history = open_source(str(container.pid))
    symbols = lab.run("nm", f"/proc/{container.pid}/exe").lines
    (address,) = (int(line.split()[0], 16) for line in symbols if line.endswith(" linger"))
    assert Symbolizer(history.process).function_name(address) == "linger"


def test_a_fault_under_a_debugger_and_the_core_that_it_takes(lab, shell, contain, program):
    container, core = contain(), lab.directory / "taken"
    # GDB lets the thread go on by a newline of its own, so that it is there for the fault.
    newline = f"shell echo > /proc/{container.pid}/fd/0"
    commands = newline, "continue", "fr-status --format json", f"gcore {core}"
    assert_fault(lab.gdb(*commands, pid=container.pid, program=program)[2], container)
    for front_end in ("shell", "gdb", "lldb"):
        status = lab.verb(front_end, "status", "--format", "json", core=core, program=program)
        assert_fault(status, container)


def test_a_fault_under_lldb(lab, contain, program, fails_before_lldb):
    container = contain()
    fails_before_lldb(16, "LLDB cannot attach to the process")
    newline = f"script open('/proc/{container.pid}/fd/0', 'wb', 0).write(b'x')"
    commands = newline, "continue", "fr-status --format json"
    assert_fault(lab.lldb(*commands, pid=container.pid, program=program)[2], container)


def test_files_are_found_under_the_root(lab, shell, contain):
    container = contain(FLIGHTREC_DIR="/srv/rings")
    (ring,) = (container.root / "opt/rings").iterdir()
    assert_matched(shell("status", ring, "--format", "json"), container)
    core = lab.gcore(container)
    assert "culprit is here" in shell("dump", core).stdout  # as the container still runs
    container.running.kill()
    wait_until(lambda: not os.path.exists(f"/proc/{container.pid}/root"))
    assert "--sysroot" in shell("dump", core, check=False).stderr
    assert "culprit is here" in shell("dump", core, "--sysroot", container.root).stdout
    assert "culprit is here" in shell("dump", ring).stdout


def test_the_kernels_core(shell, contain):
    if not kernel_writes_cores_here():
        pytest.skip("the kernel sends cores elsewhere")
    container = contain()
    container.running.send("\n")
    container.running.wait()
    (core,) = container.root.glob("core*")
    assert f"SIGSEGV at 0x0 in thread {CULPRIT} (culprit)" in shell("status", core).stdout
    assert "culprit is here" in shell("dump", core).stdout


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([(1, 1), (1, 9), (1, 4)], {1: 70, 9: 71, 4: 72}),
        ([(1, 1), (2, 9), (3, 4)], {1: 70}),  # two readings
        ([(1, 1), (0, 9), (0, 9)], {1: 70}),
    ],
)
def test_ids_are_taken_from_descriptors_only_if_that_is_certain(words, expected):
    data = b"".join(word.to_bytes(4, "big") for pair in words for word in pair)
    descriptors = {70 + index: Descriptor(8 * index, 8) for index in range(3)}
    assert match_threads(lambda at, size: data[at : at + size], ">", descriptors, 70, 1) == expected


def test_no_link_leads_out_of_the_root(tmp_path):
    (tmp_path / "up").symlink_to("../../..")
    (tmp_path / "top").symlink_to("/")
    (tmp_path / "loop").symlink_to("loop")
    for path in ("/up/etc", "/top/../top/./etc", "../etc"):
        assert under_root(str(tmp_path), path) == f"{tmp_path}/etc"
    assert under_root(str(tmp_path), "/loop") == f"{tmp_path}/loop"
