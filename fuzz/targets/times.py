"""Times, order numbers and log lines, as the verbs take them."""

from fuzz import commands

_ZONES = ("UTC", "America/New_York", "Australia/Lord_Howe", "-12:00")


def check(data):
    text = data.decode(errors="surrogateescape") or "12:00"
    zone = f"--timezone={_ZONES[len(data) % len(_ZONES)]}"
    commands.run(
        "samples/snapshot",
        ("wallclock", zone, "--", text),
        ("goto", zone, "--", text),
        ("dump", zone, f"--since={text}", "--head", "1"),
    )
