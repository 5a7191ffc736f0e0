"""A Parquet dataset: a directory for each host and pid. docs/reference/exports.md has the schema.

Exports of different processes can go into one directory, even at once. Exporting a process again
replaces its files.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterable
from itertools import accumulate, chain, repeat
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from flightrec.base.errors import FlightrecError
from flightrec.base.installation import missing_extra
from flightrec.base.values import Blob, Pointer
from flightrec.report.output.json_lines import Names, valid_text

if TYPE_CHECKING:
    from flightrec.history.model import Process, Record
    from flightrec.report.exports import Timeline

SCHEMA_VERSION = 1
_MOST_HELD = 1 << 17
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_MOST_SIGNED = (1 << 63) - 1


def write(path: str, timeline: Timeline) -> None:
    write_dataset(path, timeline.records, timeline.argument_names)


def write_dataset(path: str | os.PathLike[str], records: Iterable[Record], names: Names) -> None:
    """Nothing appears in the dataset until all has been written."""
    try:
        import pyarrow.parquet  # noqa: F401
    except ImportError:
        raise missing_extra("parquet", "Parquet needs pyarrow") from None
    directory = os.path.expanduser(path)
    if directory == "-" or (os.path.exists(directory) and not os.path.isdir(directory)):
        raise FlightrecError(f"a Parquet dataset is a directory, and {path} is none: name another")
    was_there = os.path.isdir(directory)
    try:
        if not was_there:
            os.makedirs(directory, exist_ok=True)
        # Readers pass over names that start with a dot; DuckDB's patterns, other extensions.
        with tempfile.TemporaryDirectory(prefix=".", dir=directory) as staging:
            dataset = _Dataset(staging, names)
            dataset.add(records)
            dataset.move_into(directory)
    except BaseException as error:
        if not was_there and os.path.isdir(directory) and not os.listdir(directory):
            shutil.rmtree(directory, ignore_errors=True)
        if isinstance(error, OSError):
            raise FlightrecError(f"cannot write {path}: {error.strerror or error}") from None
        raise


def schema() -> Any:
    """Without `host` and `pid`, which are in the directories' names."""
    import pyarrow as pa

    text, u64, i64, i32 = pa.string(), pa.uint64(), pa.int64(), pa.int32()
    argument = [("name", text), ("integer", i64), ("unsigned", u64), ("real", pa.float64())]
    fields = {
        "run": text,
        "program": text,
        "order": u64,
        "suborder": i64,
        "time": pa.timestamp("ns", "UTC"),
        "elapsed_ns": i64,
        "uncertainty_ns": i64,
        "recorder": text,
        "thread": i64,
        "thread_name": text,
        "depth": i32,
        "file": text,
        "line": i64,
        "function": text,
        "format": text,
        "message": text,
        "args": pa.list_(pa.struct([*argument, ("text", text), ("bytes", pa.binary())])),
        "inherited": pa.bool_(),
        "fault_signal": i64,
        "fault_thread": i64,
        "level": text,
    }
    return pa.schema(fields.items(), {"flightrec.schema": str(SCHEMA_VERSION)})


class _Dataset:
    def __init__(self, staging: str, names: Names) -> None:
        self._staging, self._names, self._schema = staging, names, schema()
        self._parts: dict[tuple[str, str], list[str]] = {}  # by directory and run

    def add(self, records: Iterable[Record]) -> None:
        held: dict[tuple[Process, int | None], list[Record]] = {}
        count = 0
        for record in records:
            held.setdefault((record.origin.process, record.pid), []).append(record)
            count += 1
            if count > _MOST_HELD:
                largest = max(held, key=lambda key: len(held[key]))
                count -= len(held[largest])
                self._write(*largest, held.pop(largest))
        for (process, pid), rows in held.items():
            self._write(process, pid, rows)

    def _write(self, process: Process, pid: int | None, rows: list[Record]) -> None:
        import pyarrow.parquet as pq

        host = quote(valid_text(process.host or _NO_VALUE), safe="")
        place = os.path.join(f"host={host}", f"pid={pid or _NO_VALUE}")
        parts = self._parts.setdefault((place, _run_of(process)), [])
        descriptor, path = tempfile.mkstemp(dir=self._staging)
        os.close(descriptor)
        os.unlink(path)  # so that it is made again with the user's own permissions
        pq.write_table(self._table(process, pid, rows), path, compression="zstd")
        parts.append(path)

    def move_into(self, directory: str) -> None:
        for (place, run), parts in self._parts.items():
            target = os.path.join(directory, place)
            os.makedirs(target, exist_ok=True)
            names = [f"{run}-{number:05}.parquet" for number in range(len(parts))]
            for path, name in zip(parts, names):
                os.replace(path, os.path.join(target, name))
            for name in set(os.listdir(target)) - set(names):
                if name.startswith(f"{run}-") and name.endswith(".parquet"):
                    os.unlink(os.path.join(target, name))
        if not self._parts and os.listdir(directory) == [os.path.basename(self._staging)]:
            self._write_empty(directory)

    def _write_empty(self, directory: str) -> None:
        """So that an empty selection still has the schema."""
        import pyarrow.parquet as pq

        target = os.path.join(directory, f"host={_NO_VALUE}", "pid=0")
        os.makedirs(target)
        pq.write_table(self._schema.empty_table(), os.path.join(target, "empty.parquet"))

    def _table(self, process: Process, pid: int | None, rows: list[Record]) -> Any:
        import pyarrow as pa

        def same(value: object) -> list[object]:
            return [value] * len(rows)

        def by_site(attribute: str) -> list[str | None]:
            texts = {r.site: r for r in rows}
            known = {site: _text(getattr(record, attribute)) for site, record in texts.items()}
            return [known[record.site] for record in rows]

        is_inherited = pid != process.pid
        columns = {
            "run": same(_run_of(process)),
            "program": same(_text(process.program)),
            "order": [r.order for r in rows],
            "suborder": [r.suborder for r in rows],
            "time": _signed([r.time_ns for r in rows]),
            "elapsed_ns": _signed([r.elapsed_ns for r in rows]),
            "uncertainty_ns": _signed([r.uncertainty_ns for r in rows]),
            "recorder": [valid_text(r.origin.name) for r in rows],
            "thread": [r.thread for r in rows],
            "thread_name": [_text(r.thread_name) for r in rows],
            "depth": [r.depth for r in rows],
            "file": by_site("file"),
            "line": [r.site.line for r in rows],
            "function": by_site("function"),
            "format": by_site("format"),
            "message": [valid_text(r.message) for r in rows],
            "args": self._arguments(rows),
            "inherited": same(is_inherited),
            "fault_signal": same(process.fault_signal),
            "fault_thread": same(process.fault_thread),
            "level": by_site("level"),
        }
        return pa.Table.from_pydict(columns, self._schema)

    def _arguments(self, rows: list[Record]) -> Any:
        import pyarrow as pa

        values = [value for record in rows for value in record.args]
        labels = {
            origin: [_text(n) for n in self._names.get(origin.name, origin.argument_names)]
            for origin in {record.origin for record in rows}
        }
        members = [
            [name for r in rows for name, _ in zip(chain(labels[r.origin], repeat(None)), r.args)],
            [v if type(v) is int and v <= _MOST_SIGNED else None for v in values],
            [
                v if type(v) is Pointer or (type(v) is int and v > _MOST_SIGNED) else None
                for v in values
            ],
            [v if isinstance(v, float) else None for v in values],
            [valid_text(str(v)) if isinstance(v, str) else None for v in values],
            [v.data if isinstance(v, Blob) else None for v in values],
        ]
        fields = list(self._schema.field("args").type.value_type)
        arrays = [pa.array(member, field.type) for member, field in zip(members, fields)]
        ends = pa.array(accumulate((len(r.args) for r in rows), initial=0), pa.int32())
        return pa.ListArray.from_arrays(ends, pa.StructArray.from_arrays(arrays, fields=fields))


def _run_of(process: Process) -> str:
    return f"{(process.identity or process.start_ns or 0) & (1 << 64) - 1:016x}"


def _text(text: str | None) -> str | None:
    return valid_text(text) if text else None


def _signed(numbers: list[Any]) -> list[Any]:
    """Damaged memory can hold any time."""
    return [n if n is not None and abs(n) <= _MOST_SIGNED else None for n in numbers]
