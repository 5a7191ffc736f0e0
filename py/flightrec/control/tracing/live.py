"""Changes a live process by memory writes: numbers at once, the rest through its mailbox."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from flightrec.control.tracing.mailbox import Mailbox, exclusive
from flightrec.control.tracing.plan import Action, Step, refuse_all_but_exports
from flightrec.control.tracing.spec import parse_spec
from flightrec.history.model import RecorderInfo, Tweak
from flightrec.stores.layout.anchors import find_anchors
from flightrec.stores.layout.own import structs

if TYPE_CHECKING:
    from flightrec.history.base import History
    from flightrec.target import Memory


class Change(NamedTuple):
    subject: RecorderInfo | Tweak
    old: int
    new: int


class Outcome(NamedTuple):
    changes: list[Change]
    #: What the library has been asked to do.
    queued: list[Step]
    #: Exports that the library cannot be asked for, and that only name arguments.
    named: list[Step]


def apply(memory: Memory, history: History, steps: list[Step]) -> Outcome:
    changes = _changes(history, steps)
    helped = [step for step in steps if step.action is not Action.SET]
    controls = _controls(memory)
    if not controls:
        refuse_all_but_exports(
            helped,
            "the library's help, and the original library takes only numbers from outside: "
            "link the program with flightrec",
        )
        _write(memory, history, changes)
        return Outcome(changes, [], helped)

    control, mailbox = controls[0]
    with exclusive(memory):
        request = _request(mailbox, steps)
        if request:
            mailbox.post(request)
        # Before the numbers, so that a running process has opened its output when it traces;
        # and after them, so that it copies them into its ring file.
        _call_attention(memory, control)
        _write(memory, history, changes)
        _call_attention(memory, control)
    return Outcome(changes, helped, [])


def pending(memory: Memory) -> list[str]:
    return [text for _, mailbox in _controls(memory) for text in mailbox.pending()]


def _controls(memory: Memory) -> list[tuple[int, Mailbox]]:
    """Each control block, the executable's first. The original library has none."""
    offset = structs.CONTROL.offsets["mailbox.written"]
    endians = {
        anchor.control: anchor.abi.endian
        for anchor in find_anchors(memory, scan=False)
        if anchor.control and anchor.version in structs.READABLE_VERSIONS
    }
    return [(at, Mailbox(memory, at + offset, endian)) for at, endian in endians.items()]


def _call_attention(memory: Memory, control: int) -> None:
    memory.write(control + structs.CONTROL.offsets["attention.mailbox"], b"\1")


def _changes(history: History, steps: list[Step]) -> list[Change]:
    changes: dict[RecorderInfo | Tweak, Change] = {}
    for step in steps:
        number = step.item.number
        if step.action is not Action.SET or number is None:
            continue
        for recorder in history.recorders:
            if recorder.name in step.recorders and recorder.value_address:
                changes[recorder] = Change(recorder, recorder.trace, number)
        for tweak in history.tweaks:
            if tweak.name in step.tweaks and tweak.value_address:
                changes[tweak] = Change(tweak, tweak.value, number)
    return list(changes.values())


def _request(mailbox: Mailbox, steps: list[Step]) -> str:
    """The items for the library. A number that follows an export or an unknown name goes there
    too, since the library would otherwise apply the two in the wrong order."""
    earlier = parse_spec(":".join(mailbox.pending()))
    overtaking = any(not item.is_command for item in earlier)
    items = []
    for step in steps:
        overtaking |= step.action in (Action.EXPORT, Action.UNKNOWN)
        if overtaking or step.action is Action.COMMAND:
            items.append(step.request)
    return ":".join(items)


def _write(memory: Memory, history: History, changes: list[Change]) -> None:
    size, big = history.process.word_size, history.process.byte_order == "big"
    for change in changes:
        assert change.subject.value_address
        word = change.new.to_bytes(size, "big" if big else "little", signed=True)
        memory.write(change.subject.value_address, word)
