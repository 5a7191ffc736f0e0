"""The table of verbs, read from the files in `verbs` without running them.

Debuggers read it at start-up, so it imports next to nothing.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from flightrec.commands.verb import Verb

#: An empty line in a debugger runs these again, and no others.
REPEATED_BY_RETURN = ("next", "prev")

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_DIRECTORY = os.path.join(_PACKAGE, "verbs")
_SHARED_FLAG_FILES = (
    "commands/parser.py",
    "commands/printing.py",
    "commands/selecting.py",
    "control/cursor/flags.py",
)
_DECLARATION = "\nVERB"
#: A verb of the shell declares this after VERB, if the debuggers give it other operands and flags.
_SECOND_FORM = "\nIN_DEBUGGERS"


class Entry:
    """What a verb's source text tells about it."""

    def __init__(self, name: str) -> None:
        self.name = name
        with open(os.path.join(_DIRECTORY, name + ".py"), encoding="utf-8") as file:
            source = file.read()
        self.takes_file = "Completes.FILES" in source.rpartition("Operands(")[2].partition("\n")[0]
        self.doc = source.split('"""', 2)[1].replace("\\\\", "\\").strip()
        self.summary = self.doc.partition("\n")[0]
        first, keyword, second = source[source.rfind(_DECLARATION) :].partition(_SECOND_FORM)
        self._declaration = keyword + second or first
        self.in_debuggers = "Where.SHELL" not in self._declaration
        self.in_shell = "Where.DEBUGGERS" not in first

    def examples(self) -> list[tuple[str, str]]:
        """The examples, if they are written out as literals."""
        import _ast

        tree = compile(self._declaration, self.name, "exec", _ast.PyCF_ONLY_AST)
        for keyword in tree.body[0].value.keywords:  # type: ignore[attr-defined]
            if keyword.arg == "examples":
                try:
                    return [(row.elts[0].value, row.elts[1].value) for row in keyword.value.elts]
                except AttributeError:
                    break
        return []


def names() -> list[str]:
    files = os.listdir(_DIRECTORY)
    return sorted(file[:-3] for file in files if file.endswith(".py") and file[0].isalpha())


def entries(front_end: str) -> list[Entry]:
    """The verbs that "gdb", "lldb" or "shell" has."""
    found = [Entry(name) for name in names()]
    return [e for e in found if (e.in_shell if front_end == "shell" else e.in_debuggers)]


def flag_names(verbs: list[Entry]) -> set[str]:
    """The long flags that these verbs' files, and the shared lists of flags, spell out."""
    paths = [os.path.join(_PACKAGE, file) for file in _SHARED_FLAG_FILES]
    found = set()
    for path in paths + [os.path.join(_DIRECTORY, entry.name + ".py") for entry in verbs]:
        with open(path, encoding="utf-8") as file:
            for declaration in file.read().split("Flag(")[1:]:
                found.update(declaration.partition(")")[0].split('"')[1::2])
    return {"--help", *(name for name in found if name.startswith("--"))}


def load(name: str, front_end: str = "gdb") -> Verb:
    from importlib import import_module

    module = import_module(f"flightrec.verbs.{name}")
    verb: Verb = (
        module.VERB if front_end == "shell" else getattr(module, "IN_DEBUGGERS", module.VERB)
    )
    return verb


def spell(front_end: str, verb: str) -> str:
    return {"gdb": "fr-", "lldb": "fr ", "shell": "flightrec "}[front_end] + verb
