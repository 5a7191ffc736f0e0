"""Trace specifications, and the patterns in them."""

from flightrec.control.tracing.plan import Action, Names, plan, unknown_name

_NAMES = Names(("MAIN", "net", "net_io", "dump", "a" * 90), ("knob", "recorder_indent"))


def check(data):
    for step in plan(data.decode(errors="surrogateescape"), _NAMES):
        if step.action is Action.UNKNOWN:
            raise unknown_name(step, _NAMES, "")
        (again,) = plan(step.request, _NAMES)
        assert again[1:] == step[1:], f"the library would be asked for {step.request!r}"
