"""Fixtures for all tests. `support.lab` says what a Lab can do."""

import pytest
from hypothesis import HealthCheck, settings

from support import DEBUGGERS, FRONT_ENDS, Lab
from support.foreign import ARCHITECTURES, ForeignLab, why_left_out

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


def pytest_collection_modifyitems(config, items):
    for item in items:
        if reason := why_left_out(item.name, config.getoption("arch")):
            item.add_marker(pytest.mark.skip(reason=reason))


def _new_lab(config, directory):
    arch = config.getoption("arch")
    return ForeignLab(directory, arch) if arch else Lab(directory)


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
