"""under_atheris TARGET GUIDED [libFuzzer's options]: runs one Python target.

It goes on after an exception, and leaves ../fault-FILE-LINE.txt for each place that raised one.
"""

import os
import resource
import signal
import sys
import traceback
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path

import atheris

from fuzz import MOST_MEGABYTES, SECONDS_PER_INPUT


class TooSlow(BaseException):
    """No `except` of the reader's catches this."""


def interrupt(*_):
    raise TooSlow


def keep_fault(error, data):
    frames = traceback.extract_tb(error.__traceback__)
    place = next((each for each in reversed(frames) if "/flightrec/" in each.filename), frames[-1])
    report = Path(f"../fault-{Path(place.filename).stem}-{place.lineno}.txt")
    if not report.exists():
        shown = traceback.format_exception(type(error), error, error.__traceback__, limit=-4)
        report.write_text(f"{data!r}\n{''.join(shown)[-1500:]}\n", errors="backslashreplace")
        report.with_suffix(".input").write_bytes(data)


def main():
    name, guided, *options = sys.argv[1:]
    os.environ["FLIGHTREC_DEBUG"] = "1"
    with ExitStack() as stack:
        if int(guided):
            stack.enter_context(atheris.instrument_imports(include=["flightrec"]))
        target = import_module(f"fuzz.targets.{name}")
        from flightrec.base.errors import FlightrecError

        with suppress(FlightrecError):
            target.check(b"")  # flightrec imports most modules at their first use
    # Over the cap, Python raises MemoryError where it asked, which says more than being killed.
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEGABYTES << 20,) * 2)
    signal.signal(signal.SIGPROF, interrupt)

    @atheris.instrument_func
    def check(data):
        signal.setitimer(signal.ITIMER_PROF, SECONDS_PER_INPUT)
        try:
            target.check(data)
        except FlightrecError:
            pass
        except (Exception, TooSlow) as error:
            keep_fault(error, data)
        signal.setitimer(signal.ITIMER_PROF, 0)

    damage = sys.modules.get("fuzz.damage")  # for the targets whose input is a list of edits
    mutator = {"custom_mutator": damage.mutate} if damage else {}
    atheris.Setup([sys.argv[0], *options], check, **mutator)
    atheris.Fuzz()


main()
