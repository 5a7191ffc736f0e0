"""Tab completion of flags and recorder names.

A command that takes its text raw, as ours must, cannot be asked for completions: it can only
name one of LLDB's own lists. The one list that takes any word is that of type categories, so each
word becomes an empty category, which formats nothing. All verbs share the one list.
"""

from __future__ import annotations

import lldb

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

COMPLETION_TYPE = "type-category-name"
_MOST_WORDS = 500


def can_complete() -> bool:
    """LLDB 17 was the first to let a script's command name a list."""
    return hasattr(lldb, "eTypeCategoryNameCompletion")


class Vocabulary:
    """Words that Tab offers. A category that is not ours is never touched."""

    def __init__(self, debugger: lldb.SBDebugger) -> None:
        self._debugger = debugger
        self._offered: set[str] = set()

    def replace(self, words: Iterable[str]) -> None:
        if not can_complete():
            return
        wanted = set(sorted(word for word in words if word and word.isprintable())[:_MOST_WORDS])
        for word in self._offered - wanted:
            if self._is_empty(self._debugger.GetCategory(word)):
                self._debugger.DeleteCategory(word)
        self._offered &= wanted
        for word in sorted(wanted - self._offered):
            if not self._debugger.GetCategory(word).IsValid():
                # Else Tab would list a recorder as "disabled".
                self._debugger.CreateCategory(word).SetEnabled(True)
                self._offered.add(word)

    @staticmethod
    def _is_empty(category: lldb.SBTypeCategory) -> bool:
        return not (
            category.GetNumFormats()
            or category.GetNumSummaries()
            or category.GetNumFilters()
            or category.GetNumSynthetics()
        )
