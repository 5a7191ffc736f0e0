"""An X server of the test's own."""

import contextlib
import os
import subprocess

from support.processes import tool


@contextlib.contextmanager
def virtual_display():
    """Yields the value for DISPLAY."""
    ours, theirs = os.pipe()
    command = [tool("Xvfb"), "-displayfd", str(theirs), "-screen", "0", "1280x1024x24", "-noreset"]
    with subprocess.Popen([*command, "-nolisten", "tcp"], pass_fds=[theirs]) as server:
        os.close(theirs)
        try:
            with open(ours) as numbers:
                number = numbers.readline().strip()
            assert number, "Xvfb did not start"
            yield f":{number}"
        finally:
            server.terminate()
