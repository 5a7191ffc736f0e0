"""{} formats with any types and arguments. A column renders as its records do one by one."""

import atheris

from flightrec.base.escaping import escape
from flightrec.history.model import Site
from fuzz.values import take_values

_TYPES = ["i,", "u,", "b,", "c,", "f,", "d,", "p,", "s,", "x,", "ims,", "ds,", "?,", ",", "i"]


def check(data):
    text, _, rest = data.partition(b"\0")
    source = atheris.FuzzedDataProvider(rest)
    args = take_values(source)
    types = "".join(source.PickValueInList(_TYPES) for _ in range(source.ConsumeIntInRange(1, 7)))
    prepared = Site("").with_braces(text.decode(errors="surrogateescape"), types).parsed
    template, fields = prepared.template([[value] for value in args], escape)
    assert template % tuple(field[0] for field in fields) == escape(prepared.render(args))
    assert prepared.padding(lambda: [[value] for value in args]) >= 0
