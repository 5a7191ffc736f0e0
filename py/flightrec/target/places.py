"""Where a process's files may be now: under its container's root, or filed by build id.

These are guesses. Whoever opens one checks the build id, or the identity of the run.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator

_MOST_LINKS = 40
#: A build id becomes part of a path and of a URL, and comes from the target.
BUILD_ID = re.compile(r"(?:[0-9a-f]{2}){2,64}")


def under_root(root: str, path: str) -> str:
    """As the process would find it: the kernel would follow an absolute link out of `root`."""
    done: list[str] = []
    rest, links = path.split("/")[::-1], 0
    while rest:
        part = rest.pop()
        if part == "..":
            del done[-1:]
        elif part not in ("", "."):
            place = os.path.join(root, *done, part)
            if links < _MOST_LINKS and os.path.islink(place):
                links += 1
                target = os.readlink(place)
                done = [] if target.startswith("/") else done
                rest += target.split("/")[::-1]
            else:
                done.append(part)
    return os.path.join(root, *done)


def directories_above(path: str) -> list[str]:
    """A core or ring file that is written in a container lies somewhere under its root."""
    parts = os.path.abspath(path).split("/")
    return ["/".join(parts[:count]) for count in range(len(parts) - 1, 1, -1)]


def container_roots() -> Iterator[str]:
    """The root of each other view of the file system that a running process has."""
    seen = {_view_of("self"), None}
    for name in os.listdir("/proc") if os.path.isdir("/proc") else ():
        if name.isdigit() and (view := _view_of(name)) not in seen:
            seen.add(view)
            yield f"/proc/{name}/root"


def _view_of(process: str) -> tuple[str, int, int] | None:
    try:
        root = os.stat(f"/proc/{process}/root")
        return os.readlink(f"/proc/{process}/ns/mnt"), root.st_dev, root.st_ino
    except OSError:
        return None


def by_build_id(build_id: str, roots: Iterable[str], *, debug: bool) -> Iterator[str]:
    """Where distributions and perf file a binary, or its debug file."""
    if not BUILD_ID.fullmatch(build_id):
        return
    name = f".build-id/{build_id[:2]}/{build_id[2:]}"
    for root in (*roots, "/"):
        for directory in ("usr/lib/debug", "usr/lib"):
            yield under_root(root, f"{directory}/{name}{'.debug' * debug}")
    yield os.path.expanduser(f"~/.debug/{name}/{'debug' if debug else 'elf'}")
