"""Arguments of every kind, made from a fuzzer's bytes."""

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


def take_values(source):
    return [source.PickValueInList(_VALUES)(source) for _ in range(source.ConsumeIntInRange(1, 6))]
