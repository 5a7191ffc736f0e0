"""Fixtures for all tests. `support.lab` says what a Lab can do."""

from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from support import DEBUGGERS, FRONT_ENDS, Lab
from support.debuggers import lldb_version
from support.foreign import ARCHITECTURES, ForeignLab, why_left_out
from support.processes import Result
from support.quick import QuickLab, is_quick, names_a_debugger

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--arch", choices=ARCHITECTURES, help="build for that one, and run in qemu")
    parser.addoption("--quick", action="store_true", help="no debuggers, and one toolchain")


@pytest.hookimpl(tryfirst=True)  # before -m looks at the markers
def pytest_collection_modifyitems(config, items):
    for item in items:
        if is_quick(item):
            item.add_marker(pytest.mark.quick)
        if config.getoption("quick") and names_a_debugger(item):
            item.add_marker(pytest.mark.skip(reason="it needs a debugger"))
        if reason := why_left_out(item.nodeid, config.getoption("arch")):
            item.add_marker(pytest.mark.skip(reason=reason))


def _new_lab(config, directory):
    if arch := config.getoption("arch"):
        return ForeignLab(directory, arch)
    return QuickLab(directory) if config.getoption("quick") else Lab(directory)


@pytest.fixture
def lab(pytestconfig, tmp_path):
    """A Lab in the test's own directory."""
    with _new_lab(pytestconfig, tmp_path) as made:
        yield made


@pytest.fixture(scope="module")
def module_lab(pytestconfig, tmp_path_factory):
    """A Lab for module fixtures: a program or a core that several tests share."""
    with _new_lab(pytestconfig, tmp_path_factory.mktemp("module")) as made:
        yield made


@pytest.fixture(params=DEBUGGERS)
def debugger(request):
    """Runs the test for "gdb" and for "lldb"."""
    return request.param


@pytest.fixture(params=FRONT_ENDS)
def front_end(request):
    """Runs the test for "gdb", "lldb" and "shell"."""
    return request.param


@pytest.fixture
def fails_before_lldb(request):
    """Call it to make the test's LLDB case an expected failure in older versions."""

    def expect(version, reason):
        if "lldb" in request.node.name and lldb_version() < version:
            mark = pytest.mark.xfail(strict=True, raises=AssertionError, reason=reason)
            request.applymarker(mark)

    return expect


@pytest.fixture(scope="session")
def story(pytestconfig, tmp_path_factory):
    """tests/programs/story.c, its core, and the lines of its own recorder_dump()."""
    with _new_lab(pytestconfig, tmp_path_factory.mktemp("story")) as lab:
        program = lab.compile("story.c", name="story")
        core, died = lab.crash(program, "crash")
        yield SimpleNamespace(program=program, core=core, own_lines=died.stderr.splitlines())


@pytest.fixture
def shell(capfd, monkeypatch):
    """Runs the `flightrec` command in this process, which is much quicker than starting it."""
    from flightrec.shell.main import main

    monkeypatch.delenv("FLIGHTREC_TIMEZONE", raising=False)

    def run(*words, check=True):
        capfd.readouterr()
        status = main([str(word) for word in words])
        result = Result(*capfd.readouterr(), status, str(words))
        return result.check() if check else result

    return run


@pytest.fixture
def share(lab):
    """Where this test's programs export to."""
    return lab.directory / "share"


@pytest.fixture(scope="module")
def pump(module_lab):
    return module_lab.compile("pump.c")
