"""Adds flightrec's commands to LLDB: `command script import` this file.

LLDB puts this directory on sys.path, which is why nothing else is in it.
Every Python must be able to parse it, to be told that it is too old.
"""

import os
import sys


def _decline(cause):  # type: (str) -> None
    way_out = "use the shell's `flightrec dump CORE` or `flightrec dump PID`"
    sys.stderr.write("flightrec: " + cause + ": " + way_out + "\n")


def __lldb_init_module(debugger, session):  # type: (object, dict[str, object]) -> None
    if tuple(sys.version_info) < (3, 9):
        _decline("this LLDB has Python " + sys.version.split()[0] + ", and the commands need 3.9")
        return

    from importlib import import_module, util

    extension = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
    in_checkout = os.path.join(os.path.dirname(extension), "py", "flightrec")
    package = in_checkout if os.path.isdir(in_checkout) else os.path.dirname(extension)
    for name, directory in (("flightrec", package), ("flightrec.lldbext", extension)):
        if name not in sys.modules:
            spec = util.spec_from_file_location(name, os.path.join(directory, "__init__.py"))
            assert spec and spec.loader
            sys.modules[name] = util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
    debugger = import_module("flightrec.lldbext.bindings").settle(debugger, session)
    if debugger is None:
        _decline("this LLDB does not find its Python module, which is in the package python3-lldb")
    elif not import_module("flightrec.lldbext.commands").register(debugger, sys.modules[__name__]):
        _decline("the commands need LLDB 14 or later")
