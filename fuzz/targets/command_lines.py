"""The words of a command, for each verb. None is run."""

from contextlib import suppress

from flightrec.commands import table
from flightrec.commands.parser import HelpWanted, parse
from flightrec.commands.words import split_words

_VERBS = [table.load(name) for name in table.names()]


def check(data):
    verb = _VERBS[sum(data[:1]) % len(_VERBS)]
    with suppress(HelpWanted):
        parse(verb, split_words(data[1:].decode(errors="surrogateescape")))
