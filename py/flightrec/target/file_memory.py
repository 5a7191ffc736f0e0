"""What cores and images have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Sequence

from flightrec.target import Loaded, Memory
from flightrec.target.binaries import Binaries
from flightrec.target.files import Content, PlainFile
from flightrec.target.places import directories_above


class FileMemory(Memory):
    """Memory in a file. Binaries that have moved are looked for beside it.

    `content` stands in for the file's own bytes, as when it is compressed.
    """

    def __init__(
        self,
        path: str,
        exe: str | None = None,
        sysroot: str | None = None,
        content: Content | None = None,
    ) -> None:
        self.path = self.label = path
        self._content = content or PlainFile(path)
        self._read_tables()
        self._binaries = Binaries((), exe, sysroot, self._own_places())

    @abstractmethod
    def _read_tables(self) -> None:
        """Find out where the file holds which addresses."""

    def _own_places(self) -> list[str]:
        return directories_above(self.label)

    def places(self) -> Sequence[str]:
        return self._binaries.places

    @property
    def binaries(self) -> Binaries:
        return self._binaries

    def expect_modules(self, modules: Iterable[Loaded]) -> None:
        self.binaries.learn(modules)

    def close(self) -> None:
        self._content.close()
        self._binaries.close()
