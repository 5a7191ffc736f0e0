"""Tab completion in bash."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence

from flightrec.commands import table
from flightrec.commands.completion import complete, source_among
from flightrec.commands.words import split_words
from flightrec.shell.host import ShellHost

SCRIPT = """\
_flightrec() {
    mapfile -t COMPREPLY < <("$1" --complete "${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null)
    [[ ${COMPREPLY[0]} != */ ]] || compopt -o nospace 2>/dev/null || true
}
complete -F _flightrec flightrec
"""


def answer(host: ShellHost, request: Sequence[str]) -> str:
    """One candidate a line, given the line up to the cursor and the part that bash replaces."""
    line, replaced = [*request, "", ""][:2]
    *before, word = _words(line)[1:] or [""]
    # Bash also ends a word at = and :, and wants only what follows them.
    kept = max(0, len(word) - len(replaced.replace("\\", "")))
    found = [candidate[kept:] for candidate in _candidates(host, before, word)]
    in_quotes = line[: len(line) - len(replaced)].endswith(("'", '"'))
    return "".join(
        (text if in_quotes else re.sub(r"[^\w./~+,@%=:-]", r"\\\g<0>", text)) + "\n"
        for text in found
        if text.isprintable()
    )


def _words(line: str) -> list[str]:
    """The last is the one being typed, perhaps empty or inside an open quote."""
    for closing in ("''", "'", '"'):
        try:
            return shlex.split(line + closing)
        except ValueError:
            continue
    return split_words(line)


def _candidates(host: ShellHost, before: list[str], word: str) -> list[str]:
    verbs = [entry.name for entry in table.entries(host.name)]
    before = before[1:] if before[:1] == ["--no-pager"] else before
    if before in ([], ["help"]):
        names = (
            ["--completion", "--help", "--no-pager", "--version"] if word.startswith("-") else verbs
        )
        return [name for name in names if name.startswith(word)]
    if before[0] not in verbs:
        return []
    source = source_among(before[0], before[1:])
    host.begin(source and os.path.expanduser(source), None, None)
    return complete(host, before[0], before[1:], word)
