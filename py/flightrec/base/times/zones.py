"""Time zones by IANA name, offset or abbreviation."""

from __future__ import annotations

import os
import re
from datetime import timedelta, timezone, tzinfo
from functools import cache

from flightrec.base.errors import FlightrecError

#: Hours east of UTC. Where a name has several meanings, the history decides among them.
ABBREVIATIONS: dict[str, tuple[float, ...]] = {
    "UTC": (0,), "UT": (0,), "GMT": (0,), "Z": (0,),
    "WET": (0,), "WEST": (1,), "BST": (1,), "CET": (1,), "CEST": (2,), "MET": (1,), "MEST": (2,),
    "MEZ": (1,), "MESZ": (2,), "EET": (2,), "EEST": (3,), "MSK": (3,),
    "WAT": (1,), "CAT": (2,), "SAST": (2,), "EAT": (3,),
    "IST": (5.5, 2, 1), "IDT": (3,), "PKT": (5,), "WIB": (7,), "WITA": (8,), "WIT": (9,),
    "HKT": (8,), "SGT": (8,), "JST": (9,), "KST": (9,),
    "AWST": (8,), "ACST": (9.5,), "ACDT": (10.5,), "AEST": (10,), "AEDT": (11,),
    "NZST": (12,), "NZDT": (13,), "SST": (-11,),
    "HST": (-10,), "HDT": (-9,), "AKST": (-9,), "AKDT": (-8,), "PST": (-8, 8), "PDT": (-7,),
    "MST": (-7,), "MDT": (-6,), "CST": (-6, 8, -5), "CDT": (-5, -4), "EST": (-5,), "EDT": (-4,),
    "AST": (-4, 3), "ADT": (-3,), "NST": (-3.5,), "NDT": (-2.5,), "BRT": (-3,),
}  # fmt: skip

OFFSET = r"(?:UTC|GMT|UT)?(?P<sign>[-+])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?"


def zone_named(name: str | None) -> tzinfo:
    """The zone that a user named. None means FLIGHTREC_TIMEZONE, else UTC."""
    if name is not None:
        return _known_zone(name, "")
    return _known_zone(os.environ.get("FLIGHTREC_TIMEZONE") or "UTC", " in FLIGHTREC_TIMEZONE")


def zone_label(zone: tzinfo) -> str:
    """A name that `zone_named` takes back."""
    return str(zone)


def describe_default(name: str | None) -> str:
    return f"The default time zone is {zone_label(zone_named(name))}."


@cache
def zone_names() -> tuple[str, ...]:
    """The IANA names that this machine knows."""
    import zoneinfo

    return tuple(sorted(zoneinfo.available_timezones()))


def offset_zone(match: re.Match[str]) -> tzinfo | None:
    """The zone of a match of OFFSET; None if no place is that far from UTC."""
    offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
    if offset > timedelta(hours=18):
        return None
    return timezone(-offset if match["sign"] == "-" else offset)


def abbreviated_zones(word: str) -> tuple[tzinfo, ...]:
    return tuple(timezone(timedelta(hours=east)) for east in ABBREVIATIONS.get(word.upper(), ()))


def iana_zone(name: str) -> tzinfo | None:
    """The zone of that name, in any letter case."""
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        wanted = name.lower().replace(" ", "_")
        found = next((known for known in zone_names() if known.lower() == wanted), None)
        return zoneinfo.ZoneInfo(found) if found else None


def _known_zone(name: str, origin: str) -> tzinfo:
    name = name.strip().strip("'\"").replace("\N{MINUS SIGN}", "-")
    zone = _zone(name)
    if zone is None:
        raise FlightrecError(f"unknown time zone {name!r}{origin}: {_advice(name)}")
    return zone


def _zone(name: str) -> tzinfo | None:
    if name.upper() in ("UTC", "Z"):
        return timezone.utc
    if name.lower() == "local":
        return _local_zone()
    if match := re.fullmatch(OFFSET, name, re.IGNORECASE | re.ASCII):
        return offset_zone(match)
    meanings = abbreviated_zones(name)
    return iana_zone(name) or (meanings[0] if len(meanings) == 1 else None)


def _local_zone() -> tzinfo | None:
    from datetime import datetime

    setting = os.environ.get("TZ", "").lstrip(":") or os.path.realpath("/etc/localtime")
    named = iana_zone(setting.rpartition("zoneinfo/")[2])
    return named or timezone(datetime.now().astimezone().utcoffset() or timedelta())


def _advice(name: str) -> str:
    import difflib

    if not zone_names():
        return "this machine has no zone database; install tzdata, or give an offset such as +01:00"
    by_spelling = {known.lower(): known for known in zone_names()}
    by_spelling.update({known.rpartition("/")[2].lower(): known for known in zone_names()})
    near = difflib.get_close_matches(name.lower(), by_spelling, n=1, cutoff=0.8)
    if near and name.upper() not in ABBREVIATIONS:
        return f"did you mean {by_spelling[near[0]]}?"
    return "give an IANA name such as Europe/Paris, an offset such as +01:00, or `local`"
