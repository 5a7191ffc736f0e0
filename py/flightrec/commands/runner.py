"""Runs one command, the same way in every front end."""

from __future__ import annotations

import os
from collections.abc import Sequence
from types import SimpleNamespace

from flightrec.base.errors import FlightrecError, UsageError
from flightrec.commands import table
from flightrec.commands.host import Host
from flightrec.commands.parser import HelpWanted, parse, takes_source
from flightrec.commands.progress import Progress
from flightrec.commands.verb import Verb
from flightrec.stores.logs.hints import LogHints
from flightrec.target import debuginfod


def run_verb(host: Host, name: str, words: Sequence[str]) -> int:
    """Return the exit status. Each failure is a FlightrecError of one printable line."""
    try:
        return _run(host, name, words)
    except BrokenPipeError:
        raise
    except Exception as error:
        if os.environ.get("FLIGHTREC_DEBUG"):
            raise
        kind = UsageError if isinstance(error, UsageError) else FlightrecError
        raise kind(one_line(explain_error(host, error))) from None
    finally:
        host.clear_progress()


def one_line(text: str) -> str:
    """Messages quote names from the target, which must not reach a terminal raw."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _run(host: Host, name: str, words: Sequence[str]) -> int:
    verb = table.load(name, host.name)
    try:
        arguments = parse(verb, words, with_source=takes_source(verb, host.name))
    except HelpWanted:
        from flightrec.commands.help import verb_help

        with host.paging(declined="--no-pager" in words):
            host.write(verb_help(host.name, name))
        return 0
    except UsageError as error:
        raise UsageError(f"{error}; see `{host.spell(name)} --help`") from None
    _check_common_flags(arguments)
    arguments.timezone = arguments.timezone or host.session.timezone
    debuginfod.watch = lambda: Progress(host, "fetching from debuginfod", unit="bytes").update
    given = vars(arguments).get
    host.logs = LogHints(given("log_zone", ()), given("log_date", ()), arguments.timezone)
    host.begin(arguments.source, arguments.exe, arguments.sysroot)
    if not verb.is_paged or given("output"):
        return _run_and_report(host, verb, arguments)
    with host.paging(declined=given("no_pager", False)):
        return _run_and_report(host, verb, arguments)


def _run_and_report(host: Host, verb: Verb, arguments: SimpleNamespace) -> int:
    try:
        status = verb.run(host, arguments) or 0
    except FlightrecError as error:
        # What is wrong with the source is often why the command failed.
        if not isinstance(error, UsageError):
            host.show_notes()
        raise
    host.show_notes()
    return status


def _check_common_flags(arguments: SimpleNamespace) -> None:
    if arguments.timezone:
        from flightrec.base.times.zones import zone_named

        zone_named(arguments.timezone)
    if arguments.exe:
        arguments.exe = os.path.expanduser(arguments.exe)
        if not os.path.isfile(arguments.exe):
            raise FlightrecError(f"--exe: there is no file {arguments.exe}")
    if arguments.sysroot:
        arguments.sysroot = os.path.expanduser(arguments.sysroot)
        if not os.path.isdir(arguments.sysroot):
            raise FlightrecError(f"--sysroot: there is no directory {arguments.sysroot}")


def explain_error(host: Host, error: Exception) -> str:
    if isinstance(error, FlightrecError) or host.is_own_error(error):
        return " ".join(str(error).splitlines())
    if isinstance(error, OSError):
        reason = error.strerror or str(error)
        return f"{error.filename}: {reason}" if error.filename else reason
    if isinstance(error, MemoryError):
        return "out of memory: select fewer records"
    return (
        f"internal error ({type(error).__name__}: {error}); "
        "set FLIGHTREC_DEBUG=1 for a traceback to report"
    )
