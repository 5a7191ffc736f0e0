"""Which tests `make quick` runs: `pytest --quick -m quick`. No test is marked by hand."""

import pytest

from support.debuggers import DEBUGGERS
from support.lab import Lab
from support.library import Toolchain
from support.processes import ROOT

#: A minute has room for only these among the tests that have a program.
_CHEAP_PROGRAMS = (
    ROOT / "tests/native/slow_path/test_records.py",
    ROOT / "tests/py/verbs/test_list_dump_status.py",
)
_LABS = {"lab", "module_lab", "story"}


def is_quick(item):
    return _LABS.isdisjoint(item.fixturenames) or item.path in _CHEAP_PROGRAMS


def names_a_debugger(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return any(parameters.get(name) in DEBUGGERS for name in ("debugger", "front_end"))


class QuickLab(Lab):
    """Skips a test when it turns out to need a debugger, or another build of the library."""

    def _toolchain(self, *choices):
        toolchain = super()._toolchain(*choices)
        if toolchain != Toolchain():
            pytest.skip("it needs another toolchain")
        return toolchain

    def debug(self, *_, **__):
        pytest.skip("it needs a debugger")
