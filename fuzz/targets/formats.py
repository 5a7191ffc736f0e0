"""printf formats with arguments of any kind. A column renders as its records do one by one."""

import atheris

from flightrec.base.escaping import escape
from flightrec.base.printf import parse_format
from fuzz.values import take_values


def check(data):
    text, _, rest = data.partition(b"\0")
    source = atheris.FuzzedDataProvider(rest)
    args = take_values(source)
    word_size, error = source.PickValueInList([8, 4]), source.ConsumeIntInRange(0, 200)
    prepared = parse_format(text.decode(errors="surrogateescape"), word_size, "Et")
    template, fields = prepared.template([[value] for value in args], escape, errors=[error])
    assert template % tuple(field[0] for field in fields) == escape(prepared.render(args, error))
