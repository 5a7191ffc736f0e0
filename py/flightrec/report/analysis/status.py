"""A history's program, and how complete the history is."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import tzinfo

from flightrec.base.phrases import signal_name, thread_label
from flightrec.base.times.units import format_time
from flightrec.history.base import History
from flightrec.history.losses import complete_from, describe_losses
from flightrec.history.model import TEXT_LOG, Module, Process
from flightrec.report.analysis.incidents import incident_facts, incident_rows
from flightrec.report.analysis.last_switches import LastSwitches
from flightrec.report.output.columns import aligned
from flightrec.report.output.json_lines import Plain, rfc3339


class Status:
    def __init__(self, history: History) -> None:
        self._process, self._kernel = history.process, LastSwitches.of(history)
        #: What `status --format json` prints.
        self.facts = {**_facts(history), "kernel": self._kernel and self._kernel.facts()}

    def text(self, zone: tzinfo) -> str:
        rows = _rows(self._process, self.facts, self._kernel, zone)
        return aligned([(label, text) for label, text in rows if text])


def _facts(history: History) -> Plain:
    process = history.process
    tallies = [history.tally(recorder) for recorder in history.recorders]
    oldest, newest = history.oldest(), history.newest()
    losses = describe_losses(history, history.recorders)
    others = dict.fromkeys(r.process for r in history.recorders if r.process is not process)
    return {
        "program": process.program,
        "pid": process.pid,
        "host_pid": process.host_ids.get(process.pid or 0),
        "host_threads": [
            {"thread": own, "host_thread": outer, "name": process.thread_names.get(own)}
            for own, outer in sorted(process.host_ids.items())
        ],
        "host": process.host,
        "system": process.system,
        "start_time": None if process.start_ns is None else rfc3339(process.start_ns),
        "clock": process.clock or None,
        "exact_order": process.exact_order,
        "format": process.layout,
        "word_size": process.word_size,
        "byte_order": process.byte_order,
        "ring_file": process.ring_file,
        "forked_from": [{"pid": a.pid, "order": a.fork_order} for a in process.ancestors],
        "other_processes": [
            {"pid": p.pid, "host": p.host, "program": p.program, **_fault_facts(p)} for p in others
        ],
        **_fault_facts(process),
        **incident_facts(history),
        "recorders": len(tallies),
        **{
            count: sum(getattr(tally, count) for tally in tallies)
            for count in ("written", "kept", "overwritten", "dropped", "unfinished")
        },
        "first_order": oldest and oldest.order,
        "last_order": newest and newest.order,
        "complete_from": complete_from(history),
        "missing": [*([losses] if losses else []), *history.notes],
        "modules": [_module_facts(module) for module in process.modules],
    }


def _module_facts(module: Module) -> Plain:
    addresses = {"start": hex(module.start), "end": hex(module.end), "bias": hex(module.bias)}
    return {**module._asdict(), **addresses}


def _fault_facts(process: Process) -> Plain:
    fault = _fault(process)
    return {"fault": fault, "fault_known": bool(fault) or process.fault_known}


def _fault(process: Process) -> Plain | None:
    if process.fault_thread is None and process.fault_signal is None:
        return None
    return {
        "thread": process.fault_thread,
        "thread_name": process.thread_names.get(process.fault_thread or 0),
        "host_thread": process.host_ids.get(process.fault_thread or 0),
        "signal": process.fault_signal,
        "signal_name": signal_name(process.fault_signal),
        "address": None if process.fault_address is None else hex(process.fault_address),
    }


def _rows(
    process: Process, facts: Plain, kernel: LastSwitches | None, zone: tzinfo
) -> Iterator[tuple[str, str]]:
    yield "Program:", process.program or "unknown"
    yield "Pid:", str(process.pid or "unknown") + _on_host(facts["host_pid"])
    if len(facts["host_threads"]) > 1:
        yield from _listed("Threads:", [_thread_text(each) for each in facts["host_threads"]])
    for ancestor in process.ancestors:
        yield "Forked from:", f"process {ancestor.pid}, before order {ancestor.fork_order}"
    yield "Host:", (process.host or "unknown") + (f" ({process.system})" if process.system else "")
    yield "Started:", "unknown" if process.start_ns is None else format_time(process.start_ns, zone)
    for other in facts["other_processes"]:
        yield "Also:", f"{other['program']}, process {other['pid']} on {other['host']}"
    is_log = process.layout == TEXT_LOG
    ordering = "" if process.exact_order or is_log else "; order numbers come from it"
    yield "Clock:", (process.clock or "unknown") + ordering
    machine = f"{8 * process.word_size}-bit, {process.byte_order}-endian"
    yield "Format:", f"{process.layout}, {'numbered by line' if is_log else machine}"
    yield "Ring file:", process.ring_file or ""
    yield from _listed("Fault:", _fault_texts([facts, *facts["other_processes"]]))
    yield from incident_rows(facts)
    yield "Records:", _records_text(facts)
    if facts["complete_from"] is not None:
        gaps = " and ".join(fate for fate in ("dropped", "unfinished") if facts[fate])
        reserve = f", but for the {gaps} records" if gaps else ""
        yield "Complete:", f"from order {facts['complete_from']}{reserve}"
    if kernel:
        yield from _listed("Kernel:", list(kernel.coverage(zone)))
        yield from _listed("States:", list(kernel.states(zone)))
    yield from _listed("Missing:", facts["missing"] or ["nothing"])
    yield from _listed("Modules:", [_module_text(module) for module in process.modules])


def _listed(label: str, texts: list[str]) -> Iterator[tuple[str, str]]:
    return (("" if index else label, text) for index, text in enumerate(texts))


def _fault_texts(processes: list[Plain]) -> list[str]:
    is_one = len(processes) == 1
    texts = [
        _fault_text(each["fault"]) + ("" if is_one else f" of process {each['pid']}")
        for each in processes
        if each["fault"]
    ]
    if unknown := sum(not each["fault_known"] for each in processes):
        which = "" if is_one else f" for {unknown:,} of {len(processes):,} processes"
        texts.append(f"unknown{which}: this source does not show whether the program crashed")
    return texts or ["none"]


def _fault_text(fault: Plain) -> str:
    thread = thread_label(fault["thread"], fault["thread_name"])
    return (
        (fault["signal_name"] or f"signal {fault['signal']}")
        + (f" at {fault['address']}" if fault["address"] else "")
        + (f" in thread {thread}" if fault["thread"] else "")
        + _on_host(fault["host_thread"])
    )


def _thread_text(thread: Plain) -> str:
    return thread_label(thread["thread"], thread["name"]) + _on_host(thread["host_thread"])


def _on_host(number: int | None) -> str:
    return f", which is {number} on the host" if number else ""


def _records_text(facts: Plain) -> str:
    text = f"{facts['kept']:,} kept of {facts['written']:,} written"
    if facts["first_order"] is None:
        return text
    return f"{text}, orders {facts['first_order']} to {facts['last_order']}"


def _module_text(module: Module) -> str:
    gone = "" if module.unloaded_order is None else f", unloaded at order {module.unloaded_order}"
    return f"{module.start:#x} {module.path} (build id {module.build_id or 'unknown'}{gone})"
