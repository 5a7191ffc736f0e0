"""The failures that users see, each as one line that names the cause and the way out."""


class FlightrecError(Exception):
    """What was asked could not be done. The shell exits 1."""


class UsageError(FlightrecError):
    """The command was written wrongly. The shell exits 2."""


class UnreadableError(FlightrecError):
    """Target memory is absent or damaged; a reader may go on without that part."""
