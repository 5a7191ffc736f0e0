"""Help pages, made from what the verbs declare."""

from __future__ import annotations

from flightrec.base.errors import UsageError
from flightrec.commands import table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from flightrec.commands.verb import Flag, Verb

_WIDTH = 79
_WIDEST_TERM = 32
BACKTICK_WARNING = (
    "LLDB runs text in backticks as an expression, even inside quotes.\n"
    "Pass an operand that you did not write yourself as --base64 TEXT."
)
_SOURCE = (
    "SOURCE is a core, snapshot, ring file, spool, text log or process id.\n"
    "`last` is the newest core that this system has kept, and `last:PROGRAM` that of one program."
)


def overview(front_end: str) -> str:
    """The list of verbs."""
    rows = [(entry.name, entry.summary) for entry in table.entries(front_end)]
    if front_end != "shell":
        return _page(
            _section("Commands", [(table.spell(front_end, name), does) for name, does in rows]),
            f"`{table.spell(front_end, 'help')} VERB` shows a command's flags and examples.",
        )
    return _page(
        "usage: flightrec VERB [SOURCE] [ARGS]",
        "Reads the flight recorder of a C or C++ program, and runs none of its code.\n" + _SOURCE,
        _section("Verbs", rows),
        _section(
            "Examples",
            [
                ("flightrec demo", "see it work"),
                ("flightrec dump core --tail 20", "the last records before a crash"),
                ("flightrec dump core --no-pager", "without PAGER, which takes long output"),
                ("flightrec help dump", "a verb's flags and examples"),
                ('eval "$(flightrec --completion)"', "Tab completion in bash"),
            ],
        ),
    )


def unknown_verb(front_end: str, name: str) -> UsageError:
    from difflib import get_close_matches

    near = get_close_matches(name, table.names(), 1)
    hint = f" (did you mean {near[0]}?)" if near else ""
    return UsageError(f"unknown verb '{name}'{hint}; see `{table.spell(front_end, 'help')}`")


def verb_help(front_end: str, name: str) -> str:
    """A verb's whole page."""
    from flightrec.commands.parser import listed_flags, takes_source

    verb = table.load(name, front_end)
    return _page(
        "usage: " + usage(front_end, name, verb),
        _filled(table.Entry(name).doc),
        _SOURCE if takes_source(verb, front_end) else "",
        _section("Flags", [(flag_usage(flag), flag.help) for flag in listed_flags(verb)]),
        _section("Examples", examples(front_end, name, verb)),
        BACKTICK_WARNING if front_end == "lldb" else "",
    )


def start_up_help(front_end: str, entry: table.Entry) -> str:
    """As much of a page as can be had without importing the verb: GDB wants it at once."""
    command = table.spell(front_end, entry.name)
    return _page(
        entry.summary,
        _filled(entry.doc[len(entry.summary) :]),
        _section("Examples", _typed_after(command, entry.examples())),
        f"`{command} --help` lists the operands and flags.",
    ).rstrip()


def usage(front_end: str, name: str, verb: Verb) -> str:
    from flightrec.commands.parser import listed_flags, takes_source

    source = "SOURCE" if takes_source(verb, front_end) else ""
    flags = "[FLAGS]" if listed_flags(verb) else ""
    operands = verb.operands.usage
    rest = (flags, operands) if verb.operands.passed_on else (operands, flags)
    return " ".join(filter(None, (table.spell(front_end, name), source, *rest)))


def flag_usage(flag: Flag) -> str:
    from flightrec.commands.parser import value_name

    return f"{', '.join(flag.names)} {value_name(flag)}".rstrip()


def examples(front_end: str, name: str, verb: Verb) -> list[tuple[str, str]]:
    """The examples that work in this front end, as whole commands, and what they do."""
    from flightrec.commands.parser import takes_source

    command = table.spell(front_end, name)
    if takes_source(verb, front_end):
        command += " 4711" if verb.examples_are_live else " core"
    refused = {f.names[-1] for f in verb.flags if f.needs_debugger and front_end == "shell"}
    return _typed_after(
        command, [row for row in verb.examples if refused.isdisjoint(row[0].split())]
    )


def _typed_after(command: str, rows: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(f"{command} {words}".rstrip(), does) for words, does in rows]


def _page(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _filled(text: str) -> str:
    """Docstrings are wider than terminals. Paragraphs with indented lines keep their shape."""
    return "\n\n".join(
        paragraph if "\n " in "\n" + paragraph else _wrapped("", paragraph)
        for paragraph in text.strip("\n").split("\n\n")
    )


def _section(title: str, rows: list[tuple[str, str]]) -> str:
    if not rows:
        return ""
    column = max((len(term) for term, _ in rows if len(term) <= _WIDEST_TERM), default=4) + 4
    lines = [title + ":"]
    for term, meaning in rows:
        if len(term) > _WIDEST_TERM:
            lines += ["  " + term, _wrapped(" " * column, meaning)]
        else:
            lines.append(_wrapped(f"  {term}".ljust(column), meaning))
    return "\n".join(lines)


def _wrapped(start: str, text: str) -> str:
    """textwrap would do, but GDB's start-up would pay for its import."""
    lines = [start]
    for word in text.split():
        if len(lines[-1]) == len(start):
            lines[-1] += word
        elif len(lines[-1]) + len(word) < _WIDTH:
            lines[-1] += " " + word
        else:
            lines.append(" " * len(start) + word)
    return "\n".join(lines)
