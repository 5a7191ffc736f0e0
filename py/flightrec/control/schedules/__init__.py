"""The order in which a run's threads went: reading it, and running a program under one."""

from flightrec.control.schedules.model import Schedule, Thread, Turn, Verdict, Why
from flightrec.control.schedules.reading import read_schedule

__all__ = ["Schedule", "Thread", "Turn", "Verdict", "Why", "read_schedule"]
