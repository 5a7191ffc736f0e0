"""A channel file, as `plot` and the scope read it."""

from flightrec.stores.channels.file import ChannelFile
from fuzz import commands
from fuzz.damage import DamagedFile


def _read(path, data):
    commands.run(path, ("plot", ".*"))
    with ChannelFile(path) as file:
        for channel in 2 * file.channels:
            file.read(channel)
        file.refresh()
        file.is_current()


check = DamagedFile("channels", _read).check
