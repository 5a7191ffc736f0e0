"""Adds flightrec's commands to GDB: `source` this file.

It runs in the namespace that all of GDB's scripts share, and leaves nothing there or on sys.path.
Every Python must be able to parse it, to be told that it is too old.
"""


def _load_flightrec():  # type: () -> None
    import os
    import sys

    import gdb

    if tuple(sys.version_info) < (3, 9):
        gdb.write(
            "flightrec: this GDB has Python " + sys.version.split()[0] + ", and the commands "
            "need 3.9: use the shell's `flightrec dump CORE` or `flightrec dump PID`\n",
            gdb.STDERR,
        )
        return

    from importlib import import_module, util

    extension = os.path.dirname(os.path.realpath(__file__))
    in_checkout = os.path.join(os.path.dirname(extension), "py", "flightrec")
    package = in_checkout if os.path.isdir(in_checkout) else os.path.dirname(extension)
    for name, directory in (("flightrec", package), ("flightrec.gdbext", extension)):
        if name not in sys.modules:
            spec = util.spec_from_file_location(name, os.path.join(directory, "__init__.py"))
            assert spec and spec.loader
            sys.modules[name] = util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
    import_module("flightrec.gdbext.commands").register()


_load_flightrec()
del _load_flightrec
