"""Other programs' logs: the input is a few lines, alone or after the start of a sound one."""

from pathlib import Path

from fuzz import commands

_STARTS = (
    b"",
    b"2026-10-25 02:59:58",
    b"Dec 31 23:59:59",
    b"[23:59:59.5]",
    b"01/02/03 04:05 PM",
    b"1777479806.5",
    b"W0229 16:23:26.897992",
    b'{"time":"2026-04-29T16:23:26Z",',
    b'{"__REALTIME_TIMESTAMP":"1777479806000001",',
)
_COMMANDS = (
    *(("dump", "--format", each) for each in ("text", "json", "csv")),
    ("dump", "--tail", "1", "--log-zone", "Europe/Paris"),
    ("dump", "--since", "2", "--log-date", "2024"),
    ("merge", "samples/snapshot"),
    *((verb,) for verb in ("status", "stats", "list")),
    ("explain", "2"),
    ("save", "saved"),
    ("export", "--format", "perfetto", "-o", "exported"),
)


def check(data):
    form, command = data[:2].ljust(2, b"\0")
    start, text = _STARTS[form % len(_STARTS)], data[2:]
    Path("app.log").write_bytes(start + text + b"\n" + start + b"\n" + text)
    commands.run("app.log", _COMMANDS[command % len(_COMMANDS)])
