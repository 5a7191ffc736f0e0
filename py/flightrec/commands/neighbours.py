"""Lets our code in a debugger import the pure-Python packages installed beside it.

The debugger's Python is not the one that we were installed with. Adding our site-packages to its
`sys.path` would change what other extensions import, so a finder of last resort serves only us.
What the compiled ones unpack comes through the installed command.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FrameType, ModuleType


class _NeighbourFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if path is not None or not _we_are_importing():
            return None
        spec = PathFinder.find_spec(name, _site_directories())
        return spec if spec and _is_pure(spec) else None


_FINDER = _NeighbourFinder()


def reach_neighbours() -> None:
    if _FINDER not in sys.meta_path:
        from flightrec.target import unpacker

        sys.meta_path.append(_FINDER)
        unpacker.installed = _installed


def _installed() -> tuple[list[str], dict[str, str]]:
    from flightrec.commands.handoff import installed_command, installed_environment

    return installed_command(), installed_environment()


def _site_directories() -> list[str]:
    from flightrec.base.installation import PACKAGE, checkout

    top = checkout()
    if top is None:
        return [str(PACKAGE.parent)]
    python = os.environ.get("FLIGHTREC_PYTHON")  # `flightrec gdb` leaves word of its own
    prefix = Path(python).parent.parent if python else top / ".venv"
    return [str(directory) for directory in prefix.glob("lib/python*/site-packages")]


def _we_are_importing() -> bool:
    frame: FrameType | None = sys._getframe(2)
    while frame and not str(frame.f_globals.get("__name__")).startswith("flightrec."):
        frame = frame.f_back
    return frame is not None


def _is_pure(spec: ModuleSpec) -> bool:
    """Compiled modules are for another Python, and may crash this one."""
    if not (spec.origin or "").endswith(".py"):
        return False
    directories = spec.submodule_search_locations or ()
    return not any(any(Path(directory).rglob("*.so")) for directory in directories)
