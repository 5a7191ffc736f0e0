"""Output files appear whole or not at all."""

from __future__ import annotations

import os
import signal
import stat
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from flightrec.base.errors import FlightrecError

_TERMINATING = signal.SIGTERM, signal.SIGHUP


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
        directory, name = os.path.split(target)
        temporary = os.path.join(directory, f".{os.urandom(8).hex()}.{name[-50:]}")
        with unwinding_on_termination():
            try:
                _create_like(temporary, target)
                yield temporary
                os.replace(temporary, target)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(temporary)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FlightrecError(f"cannot write {path}: {error.strerror or error}") from None


def check_replaceable(path: str, inputs: Iterable[str] = ()) -> None:
    """Fail before long work, if `replacing` could not write this file again and again."""
    path = os.path.expanduser(path)
    _check_target(path, inputs)
    directory = os.path.dirname(os.path.realpath(path))
    if _is_stream(path) and path != os.devnull:
        raise FlightrecError(f"{path} is a stream, which cannot be written twice: name a file")
    if not (_is_stream(path) or (os.path.isdir(directory) and os.access(directory, os.W_OK))):
        raise FlightrecError(f"cannot write {path}: {directory} is missing or read-only")
    if _is_stream(path):
        return
    try:  # permissions do not tell it all, least of all to root
        probe = os.path.join(directory, f".{os.urandom(8).hex()}")
        _create_like(probe, path)
        os.unlink(probe)
    except OSError as error:
        raise FlightrecError(f"cannot write {path}: {error.strerror or error}") from None


def spare_inputs(path: str, inputs: Iterable[str]) -> None:
    """Fail if `path` is one of these files, or exists in one of these directories."""
    if not os.path.exists(path := os.path.expanduser(path)):
        return
    directory = os.path.dirname(os.path.realpath(path))
    for source in filter(os.path.exists, inputs):
        if os.path.samefile(source, path) or os.path.samefile(source, directory):
            raise FlightrecError(f"{path} is being read, and would be lost: choose another name")


class _Terminated(BaseException):
    pass


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """A signal that would end the process does so only after the block has removed its drafts.

    Signals that have a handler, as in a debugger, are left to that.
    """
    received: list[int] = []

    def receive(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise _Terminated

    wanted = _TERMINATING if threading.current_thread() is threading.main_thread() else ()
    fatal = [number for number in wanted if signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, receive)
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
            raise SystemExit(128 + received[0])  # a container's first process is spared signals


def _check_target(path: str, inputs: Iterable[str]) -> None:
    if not path or path.endswith("/") or os.path.isdir(path):
        raise FlightrecError(f"cannot write '{path}': give the name of a file, not of a directory")
    spare_inputs(path, inputs)
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise FlightrecError(f"cannot write {path}: it is read-only")


def _is_stream(path: str) -> bool:
    if os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/")):
        return True
    return os.path.exists(path) and not os.path.isfile(path)


def _create_like(temporary: str, target: str) -> None:
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
    with suppress(OSError):
        os.fchmod(descriptor, stat.S_IMODE(os.stat(target).st_mode))
    os.close(descriptor)
