"""Adds flightrec's commands to LLDB: `command script import` this file.

LLDB puts this directory on sys.path, which is why nothing else is in it.
"""

import os
import sys
from importlib import import_module, util


def __lldb_init_module(debugger: object, _: object) -> None:
    extension = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
    in_checkout = os.path.join(os.path.dirname(extension), "py", "flightrec")
    package = in_checkout if os.path.isdir(in_checkout) else os.path.dirname(extension)
    for name, directory in (("flightrec", package), ("flightrec.lldbext", extension)):
        if name not in sys.modules:
            spec = util.spec_from_file_location(name, os.path.join(directory, "__init__.py"))
            assert spec and spec.loader
            sys.modules[name] = util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
    import_module("flightrec.lldbext.commands").register(debugger, sys.modules[__name__])
