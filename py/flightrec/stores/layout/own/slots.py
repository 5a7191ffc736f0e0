"""What the bytes of slots mean. Fields come as columns: that is what makes plain Python fast."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Iterable
from functools import cached_property
from itertools import compress, count
from struct import unpack_from

from flightrec.history.model import Key
from flightrec.stores.layout.own.structs import SLOT, SLOT_ASIDE, SLOT_DONE, SLOT_SIZE, Abi

_SITE_AND_EXTRA = f"{SLOT.offsets['site']}xI{SLOT.offsets['extra'] - SLOT.offsets['thread']}xI"


class Slots:
    """Slots of one lane, as the target stored them. A row is a slot's place among these."""

    def __init__(self, data: bytes | bytearray, abi: Abi) -> None:
        self.data, self.abi = data, abi
        self._numbers: dict[str, array[int]] = {}
        self._columns: dict[tuple[str, int], array[int]] = {}

    def __len__(self) -> int:
        return len(self.data) // SLOT_SIZE

    def __getitem__(self, rows: slice) -> Slots:
        start, stop, _ = rows.indices(len(self))
        return Slots(self.data[start * SLOT_SIZE : stop * SLOT_SIZE], self.abi)

    def picked(self, rows: Iterable[int]) -> Slots:
        data = self.data
        return Slots(b"".join([data[r * SLOT_SIZE : (r + 1) * SLOT_SIZE] for r in rows]), self.abi)

    def field(self, name: str) -> array[int]:
        """That member of `struct frec_slot`, for each row."""
        return self.column(SLOT.codes[name], SLOT.offsets[name])

    def column(self, code: str, offset: int) -> array[int]:
        """What lies at that offset in each row, read by an `array` type code."""
        column = self._columns.get((code, offset))
        if column is None:
            if code in "qd":  # the same bits as the unsigned column
                column = array(code, self.column("Q", offset).tobytes())
            else:
                numbers = self._as_numbers(code)
                column = numbers[offset // numbers.itemsize :: SLOT_SIZE // numbers.itemsize]
            self._columns[code, offset] = column
        return column

    def _as_numbers(self, code: str) -> array[int]:
        if code not in self._numbers:
            numbers = self._numbers[code] = array(code)
            numbers.frombytes(self.data)
            if self.abi.byte_order != sys.byteorder:
                numbers.byteswap()
        return self._numbers[code]

    @cached_property
    def only_tag(self) -> int | None:
        """The thread and depth of all its slots, if they have the same."""
        tags = self.field("thread")
        return tags[0] if tags == tags[:1] * len(tags) else None

    def parts(self, start: int = 0, stop: int | None = None) -> bytes:
        """For each of these rows, 0 if a record begins there, and else which slot of it this is."""
        top_byte = SLOT.offsets["site"] + 3 * (self.abi.byte_order == "little")
        end = None if stop is None else stop * SLOT_SIZE
        return bytes(self.data[start * SLOT_SIZE + top_byte : end : SLOT_SIZE])

    def count_records(self, start: int = 0, stop: int | None = None) -> int:
        """How many begin in these rows."""
        return self.parts(start, stop).count(0)

    def order_at(self, row: int) -> int:
        data = self.data[row * SLOT_SIZE : row * SLOT_SIZE + 8]
        return int.from_bytes(data, "little" if self.abi.byte_order == "little" else "big")

    def key_at(self, row: int) -> Key:
        return self.order_at(row), self.suborder_at(row)

    def suborder_at(self, row: int) -> int:
        if not 0 <= row < len(self):
            return 0
        site, extra = unpack_from(self.abi.endian + _SITE_AND_EXTRA, self.data, row * SLOT_SIZE)
        return int(extra) if site & SLOT_ASIDE else 0

    def sorted_by_key(self, states: Iterable[int]) -> Slots:
        """Those that are done, of a shared lane: its writers reach it a little out of order."""
        words, extras = self.field("site"), self.field("extra")
        suborders = [extra if word & SLOT_ASIDE else 0 for word, extra in zip(words, extras)]
        keys = zip(self.field("order"), suborders, self.parts())
        row_of = dict(compress(zip(keys, count()), map(SLOT_DONE.__le__, states)))
        # Later parts without their first would take the place of a record that can be shown.
        whole = [key for key in sorted(row_of) if not key[-1] or (*key[:-1], 0) in row_of]
        return self.picked(map(row_of.__getitem__, whole))
