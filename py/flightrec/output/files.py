"""Output files appear whole or not at all."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from flightrec.errors import FlightrecError


@contextmanager
def replacing(path: str, inputs: Iterable[str] = ()) -> Iterator[str]:
    """Yield a path to write, which takes the place of `path` if the block succeeds.

    It has the same extension. A device or pipe is written directly, and none of `inputs` ever.
    """
    path = os.path.expanduser(path)
    try:
        _check_target(path, inputs)
        if _is_stream(path):
            yield path
            return
        target = os.path.realpath(path)
        temporary = _create_beside(target)
        try:
            yield temporary
            os.replace(temporary, target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(temporary)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FlightrecError(f"cannot write {path}: {error.strerror or error}") from None


def _check_target(path: str, inputs: Iterable[str]) -> None:
    if not path or path.endswith("/") or os.path.isdir(path):
        raise FlightrecError(f"cannot write '{path}': give the name of a file, not of a directory")
    if not os.path.exists(path):
        return
    directory = os.path.dirname(os.path.realpath(path))
    for source in filter(os.path.exists, inputs):
        if os.path.samefile(source, path) or os.path.samefile(source, directory):
            raise FlightrecError(f"{path} is being read, and would be lost: choose another name")
    if not os.access(path, os.W_OK):
        raise FlightrecError(f"cannot write {path}: it is read-only")


def _is_stream(path: str) -> bool:
    if os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/")):
        return True
    return os.path.exists(path) and not os.path.isfile(path)


def _create_beside(target: str) -> str:
    directory, name = os.path.split(target)
    temporary = os.path.join(directory, f".{os.urandom(4).hex()}.{name[-50:]}")
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
    with suppress(OSError):
        os.fchmod(descriptor, stat.S_IMODE(os.stat(target).st_mode))
    os.close(descriptor)
    return temporary
