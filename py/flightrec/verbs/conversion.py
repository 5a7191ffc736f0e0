"""Say how a custom conversion, such as %t, is shown.

The program's own callback cannot be run, so such a conversion shows an address. With a TYPE, the
debugger's printers show the object that is at that address now, or the number or enumerator.
With --python, a function of one argument, the recorded word, gives the text.
Alone, it lists the letters that have been set.
"""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING

from flightrec.base.errors import FlightrecError, UsageError
from flightrec.commands.host import Host
from flightrec.commands.verb import Flag, Operands, Verb, Where

if TYPE_CHECKING:
    from flightrec.base.printf.custom import Formatter


def run(host: Host, arguments: SimpleNamespace) -> None:
    from flightrec.base.printf import custom
    from flightrec.control.tracing.conversions import bind_type

    letter, *type_words = arguments.operands or [""]
    letter = letter.removeprefix("%")
    choices = bool(type_words) + bool(arguments.python) + arguments.delete
    if not arguments.operands and not choices:
        host.write(_listing())
        return
    if not letter or choices != 1:
        raise UsageError("give a LETTER, and one of a TYPE, --python FUNCTION and --delete")
    if type_words:
        bind_type(letter, " ".join(type_words))
    elif arguments.python:
        custom.register_formatter(letter, _evaluate(host, arguments.python))
    elif custom.register_formatter(letter, None) is None:
        raise FlightrecError(f"%{letter} has not been set")
    host.forget()  # a new letter changes how formats are parsed


def _evaluate(host: Host, expression: str) -> Formatter:
    """In the namespace of the debugger's own `python` or `script` command."""
    from flightrec.control.tracing.conversions import TypePrinter

    names = host.service(TypePrinter).script_names()
    try:
        formatter: Formatter = eval(expression, names)
    except Exception as error:
        raise FlightrecError(f"--python: {type(error).__name__}: {error}") from None
    if not callable(formatter):
        raise FlightrecError(f"--python: '{expression}' is not a function")
    return formatter


def _listing() -> str:
    from flightrec.base.printf import custom
    from flightrec.report.output.columns import aligned

    rows = []
    for letter in sorted(custom.letters()):
        formatter = custom.formatter_of(letter)
        function = f"Python {getattr(formatter, '__name__', 'function')}"
        rows.append((f"%{letter}", getattr(formatter, "type_name", function)))
    return aligned(rows) or "No conversion has been set.\n"


VERB = Verb(
    run,
    Operands("[LETTER [TYPE]]", most=None),
    flags=(
        Flag(("--python",), "show the word through this Python function", "FUNCTION"),
        Flag(("--delete",), "show the address again"),
    ),
    examples=(
        ("P struct person", "show %P as the person that it points to"),
        ("M enum mood", "show %M as an enumerator"),
        ("v --python 'lambda word: f\"v{word >> 8}.{word & 255}\"'", "show %v through Python"),
        ("P --delete", "show %P as an address again"),
    ),
    where=Where.DEBUGGERS,
)
