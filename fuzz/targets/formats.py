"""printf formats with arguments of any kind. A column renders as its records do one by one."""

import atheris

from flightrec.base.escaping import escape
from flightrec.base.printf import parse_format
from flightrec.base.values import Blob, CutText, Lost, Pointer, Text


def _text(source, size):
    return source.ConsumeBytes(size).decode(errors="surrogateescape")


_VALUES = [
    lambda source: source.ConsumeInt(1),
    lambda source: source.ConsumeInt(8),
    lambda source: source.ConsumeUInt(8),
    lambda source: source.ConsumeFloat(),
    lambda source: Pointer(source.ConsumeUInt(8)),
    lambda source: Text(_text(source, 4)),
    lambda source: CutText(_text(source, 4)),
    lambda source: Blob("int", source.ConsumeBytes(4)),
    lambda source: Lost("overwritten"),
]


def check(data):
    text, _, rest = data.partition(b"\0")
    source = atheris.FuzzedDataProvider(rest)
    args = [source.PickValueInList(_VALUES)(source) for _ in range(source.ConsumeIntInRange(1, 6))]
    word_size, error = source.PickValueInList([8, 4]), source.ConsumeIntInRange(0, 200)
    prepared = parse_format(text.decode(errors="surrogateescape"), word_size, "Et")
    template, fields = prepared.template([[value] for value in args], escape, errors=[error])
    assert template % tuple(field[0] for field in fields) == escape(prepared.render(args, error))
