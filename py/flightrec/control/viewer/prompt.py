"""The line in which the user types.

Textual's Input gets its keys later than the application does, so keys typed ahead would go astray.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence


class Prompt:
    def __init__(
        self,
        label: str,
        accept: Callable[[str], object],
        earlier: list[str],
        choices: Sequence[str] = (),
        hint: str = "",
    ) -> None:
        """`earlier` are the answers that Up recalls, and gets this one."""
        self.label, self.hint = label, hint
        #: To each side of the caret.
        self.before = self.after = ""
        self._accept, self._earlier, self._choices = accept, earlier, choices
        self._recalled = len(earlier)

    @property
    def candidates(self) -> list[str]:
        """What the word before the caret may become."""
        word = self.before.rpartition(" ")[2].lower()
        return [each for each in self._choices if each.lower().startswith(word)]

    def accept(self) -> None:
        text = self.before + self.after
        if text:
            self._earlier.append(text)
        self._accept(text)

    def press(self, key: str, character: str | None) -> None:
        before, after = self.before, self.after
        if key in ("up", "down") and self._earlier:
            step = 1 if key == "down" else -1
            self._recalled = min(max(self._recalled + step, 0), len(self._earlier))
            self.before, self.after = [*self._earlier, ""][self._recalled], ""
        elif key == "tab" and (found := self.candidates):
            start = before[: before.rfind(" ") + 1]
            self.before = max(before, start + os.path.commonprefix(found), key=len)
            self.before = start + found[0] if len(found) == 1 else self.before
        elif character and character.isprintable():
            self.before += character
        else:
            self.before, self.after = {
                "backspace": (before[:-1], after),
                "delete": (before, after[1:]),
                "left": (before[:-1], before[-1:] + after),
                "right": (before + after[:1], after[1:]),
                **dict.fromkeys(("home", "ctrl+a"), ("", before + after)),
                **dict.fromkeys(("end", "ctrl+e"), (before + after, "")),
                "ctrl+u": ("", after),
                "ctrl+k": (before, ""),
                "ctrl+w": (before[: before.rstrip().rfind(" ") + 1], after),
            }.get(key, (before, after))
