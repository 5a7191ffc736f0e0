"""Ctrl-C while a command waits for the program.

LLDB gives it to the loop that forwards the program's input, which does not run until the command
has returned. So for that time the signal is ours.
"""

from __future__ import annotations

import ctypes
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_ROOM_FOR_SIGACTION = 512


@contextmanager
def on_ctrl_c(action: Callable[[], object]) -> Iterator[None]:
    """Call `action` in another thread at each SIGINT."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    watcher = threading.Thread(target=_watch, args=(reader, action), daemon=True)
    watcher.start()
    with ExitStack() as undo:
        undo.callback(watcher.join)
        undo.callback(os.close, writer)
        # Python cannot put back a handler that is not its own.
        sigaction, saved = (
            ctypes.CDLL(None).sigaction,
            ctypes.create_string_buffer(_ROOM_FOR_SIGACTION),
        )
        sigaction(signal.SIGINT, None, saved)
        try:
            earlier = signal.signal(signal.SIGINT, lambda *_: None)
        except ValueError:  # not the main thread: what embeds LLDB has its own way to interrupt
            pass
        else:
            undo.callback(sigaction, signal.SIGINT, saved, None)
            undo.callback(signal.signal, signal.SIGINT, earlier or signal.SIG_IGN)
            undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer))
        yield


def _watch(reader: int, action: Callable[[], object]) -> None:
    with open(reader, "rb", buffering=0) as signals:
        while number := signals.read(1):
            if number[0] == signal.SIGINT:
                action()
