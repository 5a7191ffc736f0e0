"""Fixtures for all tests. `support.lab` says what a Lab can do."""

import pytest
from hypothesis import HealthCheck, settings

from support import DEBUGGERS, FRONT_ENDS, Lab

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def lab(tmp_path):
    """A Lab in the test's own directory."""
    with Lab(tmp_path) as made:
        yield made


@pytest.fixture(scope="module")
def module_lab(tmp_path_factory):
    """A Lab for module fixtures: a program or a core that several tests share."""
    with Lab(tmp_path_factory.mktemp("module")) as made:
        yield made


@pytest.fixture(params=DEBUGGERS)
def debugger(request):
    """Runs the test for "gdb" and for "lldb"."""
    return request.param


@pytest.fixture(params=FRONT_ENDS)
def front_end(request):
    """Runs the test for "gdb", "lldb" and "shell"."""
    return request.param
