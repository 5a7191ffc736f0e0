"""Copes with an LLDB that does not find its own module `lldb`: see `misplaced_lldb_bindings`."""

from __future__ import annotations

import os
import sys
from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def settle(debugger: Any, session: dict[str, object]) -> Any:
    """The debugger, as an object of bindings that work. None if there are none."""
    users = os.environ.pop("FLIGHTREC_USERS_PYTHONPATH", None)
    if users is not None:
        # The launcher's addition has done its work, and is not for the debugged program.
        os.environ.pop("PYTHONPATH", None)
        os.environ.update({"PYTHONPATH": users} if users else {})
    if hasattr(sys.modules.get("lldb"), "SBDebugger"):
        return debugger

    from flightrec.base.installation import misplaced_lldb_bindings

    directories = misplaced_lldb_bindings("/proc/self/exe")
    if not directories:
        return None
    sys.path[:0] = directories
    sys.modules.pop("lldb", None)
    lldb, prompt = import_module("lldb"), import_module("lldb.embedded_interpreter")
    # What LLDB would have done as it started.
    for names in (vars(sys.modules["__main__"]), session):
        names.update(lldb=lldb, os=os, sys=sys, run_one_line=prompt.run_one_line)
        names.update(run_python_interpreter=prompt.run_python_interpreter)
    return lldb.SBDebugger(debugger)
