"""A real terminal."""

import re
import shlex

from support.processes import tool, wait_until


class Tmux:
    """A command under a tmux server of its own."""

    def __init__(self, lab, command, env=None, size=(200, 60)):
        self._lab = lab
        width, height = size
        words = shlex.join(map(str, command))
        self.tmux("new-session", "-d", f"-x{width}", f"-y{height}", words, env=env)

    def tmux(self, *words, **options):
        return self._lab.run(
            tool("tmux"), "-S", "tmux", "-f", "/dev/null", *words, **options
        ).stdout

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def wait_for(self, pattern):
        """The screen, with its colours, once its text shows the pattern."""
        wait_until(lambda: re.search(pattern, self.tmux("capture-pane", "-p")), pattern, 30)
        return self.tmux("capture-pane", "-p", "-e")
