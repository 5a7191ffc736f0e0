"""Prints the command reference, which is docs/reference/commands.md."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator

from flightrec.commands import table
from flightrec.commands.help import examples, flag_usage, usage
from flightrec.commands.parser import SOURCE_FLAGS, TIMEZONE_FLAG, listed_flags
from flightrec.commands.printing import OUTPUT_FLAGS
from flightrec.commands.selecting import SELECTING_FLAGS
from flightrec.commands.verb import Flag

_SHARED_FLAGS = {
    "selecting": SELECTING_FLAGS,
    "output": OUTPUT_FLAGS,
    "common": (TIMEZONE_FLAG, *SOURCE_FLAGS),
}

_PAGE = """\
<!-- Generated: python -m flightrec.commands.reference > docs/reference/commands.md -->
# Commands

A command is `fr-VERB ARGS` in GDB, `fr VERB ARGS` in LLDB, and `flightrec VERB SOURCE ARGS` in the
shell, with the same output in all three. The examples here are GDB's where it has the verb, and
`--help` shows your own. `fr 1` in GDB, and `fr v` or `fr s 1` in LLDB, still mean `frame`.

{index}

## Writing a command

- **SOURCE** is a core, snapshot, ring file, spool directory, apport report or text log, told apart
  by content, or a process id (all digits, and no such file). `last` or `last:PROGRAM` is the newest
  core that is kept.
- **PATTERN** is a POSIX extended regular expression, matched against a recorder's whole name in any
  letter case. Several are a union; none, or `all`, is everything. One that matches nothing is an
  error. Back references are not supported.
- **Quotes** group words. In a debugger, backslashes and unmatched quotes are literal.
- **Flags** are never abbreviated. `--flag=VALUE` works, and `--` ends the flags. For a verb whose
  operand is free text (`trace`, `goto`, `wallclock`), whatever is not a known flag is the operand.
- **Backticks**: LLDB runs text in backticks as an expression, even inside quotes. Tools pass an
  operand as `--base64 TEXT`.
- **Tab** completes verbs, flags, recorders and tweaks. In bash, add
  `eval "$(flightrec --completion)"` to `~/.bashrc`. LLDB offers one list for all verbs, which has
  the program's names after the first `fr` command on a target; its words appear as empty categories
  in `type category list`.

### Selecting flags

Filters intersect, and `--tail` applies last. An empty selection is a success. For `--since` and
`--until`, a bare integer is an order number.

{selecting}

### Output flags

{output}

### Common flags

Every verb of the debuggers takes `--timezone`.

{common}

## Output

Text is one [line](lines.md#the-line) for each record. Colour appears only on a terminal, and
honours `NO_COLOR` and the debugger's own setting. The file of `-o` never replaces the SOURCE.

`--format json` prints one strict JSON object a line, with `null` for what is unknown:

| Key | Value |
|---|---|
| `order`, `suborder` | The order number; `suborder` is the k of `N.k`, else 0 |
| `time`, `uncertainty_ns` | RFC 3339 in UTC with nine decimals, and how far off it may be |
| `elapsed` | Seconds since the program started |
| `recorder`, `host`, `pid`, `thread` | Who recorded it; `thread` is the kernel's id |
| `file`, `line`, `function`, `format` | The record statement |
| `args` | Pointers and blobs are hex strings; `"nan"`, `"inf"` and `"-inf"` are strings |
| `fields` | The arguments that have names, by name |
| `message` | The text without escapes; invalid UTF-8 becomes U+FFFD |
| `level` | `trace`, `debug`, `info`, `warning`, `error` or `critical`, or `null` |

`--format csv` has the same columns, with JSON in `args` and `fields`. Text that a spreadsheet would
run as a formula gets an apostrophe in front; numbers do not.

Notes, such as how many records were overwritten, go to the error stream. The shell exits 0 on
success, 1 when it could not do what was asked, 2 on wrong usage and 130 after Ctrl-C. In a debugger
a failure is that debugger's own kind of error, so scripts stop. `FLIGHTREC_DEBUG=1` turns a failure
into a traceback.

{verbs}
"""


def page() -> str:
    entries = [table.Entry(name) for name in table.names()]
    return _PAGE.format(
        index=_index(entries),
        verbs="\n\n".join(map(_section, entries)),
        **{group: _flag_table(flags) for group, flags in _SHARED_FLAGS.items()},
    )


def _index(entries: Iterable[table.Entry]) -> str:
    links: dict[str, list[str]] = {"Everywhere": [], "In the debuggers": [], "In the shell": []}
    for entry in entries:
        links[_where(entry)].append(f"[`{entry.name}`](#{entry.name})")
    return _table(("Where", "Verbs"), [(where, ", ".join(some)) for where, some in links.items()])


def _where(entry: table.Entry) -> str:
    if entry.in_shell:
        return "Everywhere" if entry.in_debuggers else "In the shell"
    return "In the debuggers"


def _section(entry: table.Entry) -> str:
    front_ends = ["gdb"] * entry.in_debuggers + ["shell"] * entry.in_shell
    forms = {front_end: table.load(entry.name, front_end) for front_end in front_ends}
    verb = forms[front_ends[0]]
    flags = list(dict.fromkeys(flag for form in forms.values() for flag in listed_flags(form)))
    own = [flag for flag in flags if not any(flag in its for its in _SHARED_FLAGS.values())]
    links = ", ".join(_shared_links(flags))
    parts = (
        f"## {entry.name}",
        "\n".join("    " + usage(front_end, entry.name, forms[front_end]) for front_end in forms),
        "\n\n".join(map(_paragraph, entry.doc.split("\n\n"))),
        own and _flag_table(own),
        links and f"Shared flags: {links}.",
        _example_block(examples(front_ends[0], entry.name, verb)),
    )
    return "\n\n".join(part for part in parts if part)


def _shared_links(flags: Collection[Flag]) -> Iterator[str]:
    """A whole group by its name, and the members of any other one by one."""
    for group, members in _SHARED_FLAGS.items():
        if all(flag in flags for flag in members):
            yield f"[{group}](#{group}-flags)"
        else:
            taken = [flag for flag in members if flag in flags and flag != TIMEZONE_FLAG]
            yield from (f"[`{flag.names[-1]}`](#{group}-flags)" for flag in taken)


def _example_block(rows: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"    {command}  # {does}" for command, does in rows)


def _paragraph(text: str) -> str:
    return f"```\n{text}\n```" if "\n " in "\n" + text else _prose(text)


def _prose(text: str) -> str:
    """Help text is plain: outside backticks, nothing in it is meant as Markdown."""
    return re.sub(r"(`[^`]*`)|[*<]", lambda found: found[1] or "\\" + found[0], text)


def _code(text: str) -> str:
    return f"`{text}`"


def _flag_table(flags: Iterable[Flag]) -> str:
    return _table(("Flag", "Does"), [(_code(flag_usage(f)), _prose(f.help)) for f in flags])


def _table(heading: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [
        "| " + " | ".join(c.replace("|", "\\|") for c in row) + " |" for row in (heading, *rows)
    ]
    return "\n".join([lines[0], "|---" * len(heading) + "|", *lines[1:]])


if __name__ == "__main__":
    print(page(), end="")
