"""A Pygments lexer for dump lines."""

from __future__ import annotations

from typing import Any, ClassVar

from pygments.console import codes
from pygments.lexer import RegexLexer, bygroups, default
from pygments.token import Comment, Generic, Literal, Name, Number, Punctuation, String, Text

_HEAD = (
    r"( *[^\s:\[\]{}][^:\[\]\n]*:\d+: *)?"  # location
    r"( *[^\s:\[\]]+ *:(?=\S))?"  # function
    r"(?:(\[)(\d+(?:\.\d+)?(?= |\]))?([-+:.?TZ\d ]*)(\] ))?"  # order and times
    r"(\{[\d?][^}\n]*\} )?"  # thread
    r"(\(\d+\))?( *)"  # indentation
    r"(?:((?i:\w*error\w*))|((?i:\w*warn\w*))|([^\s:][^:\n]*))(: )"
    r"(?:((?:error|critical): )|(warning: )|((?:trace|debug): )|(info: ))?"  # level
)


class FlightrecLexer(RegexLexer):
    """`[ORDER SECONDS] NAME: message`, with any of the optional fields."""

    name = "flightrec"
    aliases: ClassVar[list[str]] = ["flightrec"]
    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [
            (
                _HEAD,
                bygroups(  # type: ignore[no-untyped-call]
                    Name.Namespace,
                    Name.Function,
                    Punctuation,
                    Name.Label,
                    Literal.Date,
                    Punctuation,
                    Name.Variable,
                    Comment,
                    Text,
                    Generic.Error,
                    Generic.Strong,
                    Name.Tag,
                    Punctuation,
                    Generic.Error,
                    Generic.Strong,
                    Comment,
                    Name.Label,
                ),
                "message",
            ),
            default("message"),
        ],
        "message": [
            (r"(?:[^\W\d]\w*|[^\w\n\\<\"])+", Text),
            (r"\n", Text, "#pop"),
            (r"0[xX][0-9a-fA-F]+\b|\d+(?:\.\d+)?(?:[eE][-+]?\d+)?", Number),
            (r"\\(?:[nrt]|x[0-9a-f]{2}|u[0-9a-f]{4})", String.Escape),
            (r"<(?:missing|NULL|overwritten|redacted)>", Comment.Special),
            (r'"[^"\n]*"', String),
            (r".", Text),
        ],
    }


_COLOURS = {
    Name.Namespace: codes["magenta"],
    Name.Function: codes["yellow"],
    Name.Label: codes["green"],
    Literal.Date: codes["faint"],
    Name.Variable: codes["magenta"],
    Comment: codes["faint"],
    Generic.Error: codes["bold"] + codes["red"],
    Generic.Strong: codes["bold"] + codes["yellow"],
    Name.Tag: codes["bold"] + codes["blue"],
    Number: codes["cyan"],
    String: codes["green"],
    String.Escape: codes["yellow"],
    Comment.Special: codes["red"],
}
_LEXER = FlightrecLexer()


def paint(text: str) -> str:
    """Like Pygments' terminal formatter, but quicker, and it leaves newlines alone."""
    colours, reset = _COLOURS, codes["reset"]
    return "".join(
        [
            f"{colours[token]}{value}{reset}" if token in colours else value
            for _, token, value in _LEXER.get_tokens_unprocessed(text)
        ]
    )
