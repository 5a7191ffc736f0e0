"""Show a program's channels in a window, as they are recorded.

Each PATTERN makes a graph of the channels that it matches; with none, each channel gets one. The
switches -t, -m, -a and -n toggle a view for the graphs after them. The channels are those in
RECORDER_SHARE, whose program may start later or start again; or those of FILE, which is a channel
file, a core or a snapshot.

Keys, for the graph with the focus (a click, or Up and Down): t, m, a and n toggle its views, and in
capitals all graphs'; i saves an image, c a CSV file, and space both; p pauses; the wheel, + and -
zoom; a drag, Left and Right pan; Esc goes back; q quits.
"""

from __future__ import annotations

import os
from importlib import import_module
from types import SimpleNamespace
from typing import TYPE_CHECKING

from flightrec.base.errors import FlightrecError, UsageError
from flightrec.base.installation import missing_extra
from flightrec.commands.host import Host
from flightrec.commands.parser import SOURCE_FLAGS, accepted_flags
from flightrec.commands.selecting import NAMES_FLAG, selection_from
from flightrec.commands.verb import Completes, Flag, Operands, Verb, Where

if TYPE_CHECKING:
    from flightrec.report.scope.feeds import Feed
    from flightrec.report.scope.options import Options

_PACKAGES = ("numpy", "PySide6.QtWidgets", "pyqtgraph")


def run(host: Host, arguments: SimpleNamespace) -> int:
    from flightrec.report.scope.options import options_from

    valued = [name for name, flag in accepted_flags(VERB).items() if flag.metavar]
    options = options_from(arguments, valued)
    _import_packages()
    from flightrec.report.scope.application import check_display, show

    feed = _open_feed(host, arguments, options)
    check_display()
    return show(feed, options, host.note)


def _import_packages() -> None:
    try:
        for package in _PACKAGES:
            import_module(package)
    except ModuleNotFoundError as error:
        raise missing_extra("scope", f"the scope needs {error.name}") from None
    except ImportError as error:
        raise FlightrecError(f"Qt does not load ({error}): install that system library") from None


def _open_feed(host: Host, arguments: SimpleNamespace, options: Options) -> Feed:
    from flightrec.report.scope.feeds import FileFeed, HistoryFeed
    from flightrec.stores.channels.file import is_channel_file, share_path

    source = options.source
    if source is None or is_channel_file(source) or _may_become_channel_file(source):
        if arguments.names:
            raise UsageError("--names is for a core or snapshot: for a running program, use -c")
        return FileFeed(source or share_path(), options)
    if options.commands or options.sliders:
        raise UsageError(f"{source} takes no commands: -c and sliders need a channel file")
    host.begin(source, arguments.exe, arguments.sysroot)
    history = host.history()
    feed = HistoryFeed(source, history, selection_from(host, history, arguments), options)
    host.show_notes()
    return feed


def _may_become_channel_file(path: str) -> bool:
    if not os.path.exists(path):
        return not path.isdecimal()
    return os.path.isfile(path) and not os.path.getsize(path)


VERB = Verb(
    run,
    Operands("[FILE] [PATTERN...]", 0, None, Completes.FILES),
    (
        Flag(("-c", "--config"), "send this trace specification", "SPEC", repeats=True),
        Flag(
            ("-s", "--slider"),
            "a slider for a tweak; without '=', the same as -b",
            "NAME=START:MIN:MAX",
            repeats=True,
        ),
        Flag(("-d", "--delay"), "show the last SECONDS", "SECONDS", float, default=0.0),
        Flag(("-w", "--width"), "show the last N samples (0: one a pixel)", "N", int, default=0),
        Flag(("-t",), "toggle timing: the microseconds between samples, on the right"),
        Flag(("-m",), "toggle the rolling minimum and maximum"),
        Flag(("-a",), "toggle the rolling average"),
        Flag(("-n",), "toggle the values themselves"),
        Flag(
            ("-r", "--ratio"), "weight of the past in -a and -m (99)", "PERCENT", float, default=99
        ),
        Flag(("-b", "--basename"), "start of saved files' names (recorder_scope_data-)", "NAME"),
        Flag(("-g", "--geometry"), "the window's size and place", "WxH[@XxY]"),
        Flag(("--file",), "FILE, if it looks like a pattern", "FILE", completes=Completes.FILES),
        NAMES_FLAG,
        *SOURCE_FLAGS,
    ),
    examples=(
        ("iter duration", "two graphs of a running program"),
        ("-c SpeedTest=tid,value,mod,delay -t mod -m -a -t delay", "start an export, with views"),
        ("-s sleep_time=0:0:100000 -d 5 delay", "a slider, and the last five seconds"),
        ("./core SpeedTest.2", "an argument in a core"),
    ),
    where=Where.SHELL,
)
