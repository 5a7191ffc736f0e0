"""What a program's environment needs so that it runs under the scheduler."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence

from flightrec.base.errors import FlightrecError
from flightrec.control.preloading import find_program, own_environment, preload_tracers
from flightrec.control.program_file import build_id_of, may_be_elf
from flightrec.control.schedules.model import Schedule
from flightrec.control.schedules.plans import pack_plan
from flightrec.history.base import History

VARIABLE = "FLIGHTREC_SCHEDULE"
_WRAPPERS = ("sh", "bash", "dash", "make", "ctest", "ninja", "meson")


def environment(program: str, base: Mapping[str, str] | None = None) -> dict[str, str]:
    """`base`, or our own, with the scheduler preloaded. VARIABLE then says what that does."""
    variables = own_environment() if base is None else dict(base)
    variables.pop("FLIGHTREC_ORDER", None)  # a schedule is made of exact order numbers
    preload_tracers(variables, program, ["schedule"])
    return variables


def keep(size: int | None = None) -> str:
    """VARIABLE's value for a run at full concurrency, with so many bytes for its schedule."""
    return "keep" if size is None else f"keep:{size}"


def explore(seed: int) -> str:
    return f"seed:{seed % 2**64}"


def follow(
    schedule: Schedule,
    file: str | os.PathLike[str],
    history: History | None = None,
    command: Sequence[str] | None = None,
    lenient: bool = False,
) -> str:
    """Writes `file`, which must last until the program has started, and gives VARIABLE's value."""
    plan = pack_plan(schedule, _follower(schedule, command), history)
    try:
        with open(file, "wb") as output:
            output.write(plan)
    except OSError as error:
        raise FlightrecError(f"cannot write the schedule to {file}: {error.strerror}") from None
    return f"{'guide' if lenient else 'follow'}:{os.path.abspath(file)}"


def differences(history: History, schedule: Schedule, command: Sequence[str]) -> list[str]:
    """Warnings about what makes this command another run than the saved one."""
    place = _place_in(command, schedule)
    if place is None:
        return []
    warnings = []
    path = find_program(command[place])
    saved = next((each for each in history.process.modules if each.build_id), None)
    saved = next((each for each in history.process.modules if each.path == schedule.program), saved)
    if saved and saved.build_id and saved.build_id != build_id_of(path):
        warnings.append(
            f"{command[place]} is another build than the saved run's {saved.path}, "
            "so it may leave the schedule"
        )
    if schedule.arguments is not None and tuple(command[place + 1 :]) != schedule.arguments[1:]:
        had = shlex.join(schedule.arguments[1:])
        warnings.append(
            f"the saved run had {'the arguments ' + had if had else 'no arguments'}, "
            "so this one may leave the schedule"
        )
    return warnings


def _name(path: str) -> str:
    """As the library knows a program: links are followed."""
    return os.path.basename(os.path.realpath(path))


def _place_in(command: Sequence[str], schedule: Schedule) -> int | None:
    """Which word is the scheduled program. None if it is left to a script or wrapper to start."""
    saved = os.path.basename(schedule.program or "")
    for place, word in enumerate(command):
        try:
            if _name(find_program(word)) == saved:
                return place
        except FlightrecError:
            continue
    is_wrapper = any(saved in word for word in command[1:]) or _name(command[0]) in _WRAPPERS
    return None if is_wrapper or not may_be_elf(find_program(command[0])) else 0


def _follower(schedule: Schedule, command: Sequence[str] | None) -> str:
    place = _place_in(command, schedule) if command else None
    if command is None or place is None:
        return os.path.basename(schedule.program or "")
    return _name(find_program(command[place]))
