"""The record statements that the library copied, read as records name them."""

from __future__ import annotations

import re
from typing import NamedTuple

from flightrec.base.errors import UnreadableError
from flightrec.base.values import Kind, TypeSpelling
from flightrec.history.model import Site
from flightrec.stores.layout.own import structs
from flightrec.stores.layout.own.tables import MOST_TEXT, Tables

_KINDS = {kind.value: kind for kind in Kind}
_LINKED_SHIFT = 61
_LITERAL = 8
_BRACES = 128
_LEVEL_SHIFT = 4
#: In the signature of flightrec_object_type_, as GCC and Clang write it.
_OBJECT_TYPE = re.compile(r"\[(?:with )?T = (.*)\]$")


class StoredSite(NamedTuple):
    """A site, and how its arguments are stored."""

    site: Site
    kinds: tuple[Kind, ...]
    copied: int
    wide: int
    uses_errno: bool
    blob_types: dict[int, str]

    @property
    def parts(self) -> int:
        return max(-(-len(self.kinds) // structs.SLOT_ARGS), 1)

    @property
    def constants(self) -> dict[int, int]:
        """The arguments that point to a %+s string, each with the size of its characters."""
        return {
            index: unit
            for index, unit in self.site.parsed.permanent_strings.items()
            if index < len(self.kinds)
            and self.kinds[index] in (Kind.WORD, Kind.POINTER)
            and not self.copied >> index & 1
        }


class Sites:
    """The store's table of sites."""

    def __init__(self, tables: Tables, pages_address: int, custom_letters: str) -> None:
        self._tables = tables
        self._pages_address = pages_address
        self._custom_letters = custom_letters
        self._known: dict[int, StoredSite | None] = {}

    def numbered(self, number: int) -> StoredSite | None:
        """None if there is no sound site of that number."""
        if number not in self._known:
            found = self._read(number)
            if found is None and self._tables.memory.running:
                self._tables.forget()
                found = self._read(number)
            self._known[number] = found
        return self._known[number]

    def _read(self, number: int) -> StoredSite | None:
        tables = self._tables
        page_index, index = divmod(number, structs.SITE_PAGE)
        try:
            (page,) = tables.pointers(self._pages_address + 8 * page_index, 1)
            (address,) = tables.pointers(page + 8 * index, 1) if page else (0,)
            raw = tables.structure(structs.SITE, address) if address else None
            if raw is None or raw.number != number or raw.text_size > MOST_TEXT:
                return None
            data = tables.read(address + structs.SITE.offsets["text"], raw.text_size)
        except UnreadableError:
            return None
        texts = data.decode("utf-8", "surrogateescape").split("\0")
        if raw.arg_count > structs.MAX_ARGS or len(texts) < 4:
            return None
        kinds = tuple(_KINDS.get(raw.kinds >> 4 * i & 15, Kind.WORD) for i in range(raw.arg_count))
        long = (Kind.INT64, Kind.UINT64, *[Kind.POINTER] * (tables.abi.word_size == 8))
        site = Site(
            texts[0],
            texts[1] or None,
            raw.line or None,
            texts[2] or None,
            chr(raw.mark) if raw.mark in b"<=>" else "",
            tables.abi.word_size,
            "" if raw.flags & _LITERAL else self._custom_letters,
            sum(1 << index for index, kind in enumerate(kinds) if kind in long),
            bool(raw.kinds >> _LINKED_SHIFT & 1),
            level=(raw.flags >> _LEVEL_SHIFT & 7) % 7,  # 7 is no level
        )
        if raw.flags & _BRACES:
            site = site.with_braces(*texts[-3:-1])
        uses_errno = bool(raw.flags & structs.SITE_ERRNO)
        blob_types = _blob_types(site, kinds, texts[3:])
        return StoredSite(site, kinds, raw.copied, raw.wide, uses_errno, blob_types)


def _blob_types(site: Site, kinds: tuple[Kind, ...], texts: list[str]) -> dict[int, str]:
    """`texts` has each blob's type as it was spelled, and then perhaps as the compiler knew it."""
    blobs = [index for index, kind in enumerate(kinds) if kind == Kind.BLOB]
    signatures = map(_OBJECT_TYPE.search, [*texts[len(blobs) :], *[""] * len(blobs)])
    return {
        index: TypeSpelling.of(name, exact[1] if exact else "", site.file or "", site.line or 0)
        for index, name, exact in zip(blobs, texts, signatures)
    }
