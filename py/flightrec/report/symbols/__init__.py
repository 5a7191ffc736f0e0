"""Names for a process's addresses, taken from the files whose build ids match its modules."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from flightrec.history.model import Module, Process
from flightrec.report.symbols.location import Location
from flightrec.target import Loaded
from flightrec.target.binaries import Binaries

if TYPE_CHECKING:
    from flightrec.report.symbols.object_file import ObjectFile

__all__ = ["Location", "Symbolizer"]


class Symbolizer:
    """Describes addresses. `order` tells which module had one, where plugins came and went."""

    def __init__(
        self, process: Process, exe: str | None = None, sysroot: str | None = None
    ) -> None:
        self._process, self._modules = process, process.modules
        self._binaries = Binaries(map(_loaded, self._modules), exe, sysroot, process.places)
        self._binaries.entry = next(
            (each.start for each in self._modules if each.path == process.program), None
        )
        self._files: dict[str, ObjectFile] = {}
        self._locations: dict[tuple[Module | None, int, bool], Location] = {}

    @property
    def notes(self) -> Sequence[str]:
        """Which files were missing or did not match, so far."""
        return self._binaries.notes + [each.note for each in self._files.values() if each.note]

    def describe(self, address: int, order: int | None = None) -> Location:
        """The call that a return address comes back from."""
        return self._locate(address, order, returned=True)

    def describe_entry(self, address: int, order: int | None = None) -> Location:
        """The code at exactly this address, such as the start of a function."""
        return self._locate(address, order, returned=False)

    def program_frames(
        self, addresses: Sequence[int], order: int | None, *, unwound: bool = False
    ) -> list[Location]:
        """A stack's own frames, without std::mutex and the like; at least one.

        Unless it was `unwound`, the addresses after the first came from frame pointers.
        """
        frames: list[Location] = []
        for address in addresses or (0,):
            frames += self.describe(address, order).frames
            if not unwound and not self.keeps_frame_pointer(address, order):
                break
        frames = [frame for frame in frames if not frame.is_wrapper] or frames
        return [frame for frame in frames if not frame.is_system] or frames[-1:]

    def function_name(self, address: int, order: int | None = None) -> str:
        """A function's name, else its place in its module. Quick, as it reads no line table."""
        module = self._module_at(address, order)
        file = self._file_of(module)
        found = module and file and file.symbol_at(address - module.bias)
        return found.name if found else self._bare(address, module).name

    def thread_function(self, thread: int, start: int) -> str | None:
        """For a thread that was never named, and so has the program's name: where it started."""
        names = self._process.thread_names
        if not start or names.get(thread) not in (None, names.get(self._process.pid or 0)):
            return None
        entry = self.describe_entry(start)
        return None if entry.is_system else entry.function

    def variable_name(self, address: int, order: int | None = None) -> str | None:
        """The static variable that holds an address: "queue_lock", or "queue+0x28"."""
        module = self._module_at(address, order)
        file = self._file_of(module)
        found = module and file and file.symbol_at(address - module.bias)
        if not found:
            return None
        return f"{found.name}+{found.offset:#x}" if found.offset else found.name

    def owner_of(self, address: int, order: int | None) -> tuple[Module | None, ObjectFile | None]:
        module = self._module_at(address, order)
        return module, self._file_of(module)

    def is_timeless(self, address: int) -> bool:
        """Whether an address has the same name at every order."""
        owners = (each for each in self._modules if each.start <= address < each.end)
        return all(each.unloaded_order is None for each in owners)

    def keeps_frame_pointer(self, address: int, order: int | None = None) -> bool:
        """Whether the function that a return address leads into links its frame to its caller's."""
        module = self._module_at(address - 1, order)
        file = self._file_of(module)
        return bool(module and file and file.keeps_frame_pointer(address - 1 - module.bias))

    def source_text(self, location: Location, order: int | None = None) -> str | None:
        """The line itself, unless its file is missing or has changed since the build."""
        file = self._file_of(self._module_at(location.address - 1, order))
        if file is None or not location.file or not location.line:
            return None
        return file.source_text(location.file, location.line)

    def close(self) -> None:
        for file in self._files.values():
            file.close()
        self._binaries.close()

    def __enter__(self) -> Symbolizer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _locate(self, address: int, order: int | None, *, returned: bool) -> Location:
        module = self._module_at(address - returned, order)
        key = module, address, returned
        if key not in self._locations:
            location = self._bare(address, module)
            file = self._file_of(module)
            if module and file:
                location = file.locate(address - returned - module.bias, location)
            self._locations[key] = location
        return self._locations[key]

    @staticmethod
    def _bare(address: int, module: Module | None) -> Location:
        if module is None:
            return Location(address)
        return Location(address, module=module.path, offset=address - module.bias)

    def _module_at(self, address: int, order: int | None) -> Module | None:
        # A module is noticed some time after it was loaded, so only its end is a sure bound.
        moment = float("inf") if order is None else order
        owners = [each for each in self._modules if each.start <= address < each.end]
        gone = [each for each in owners if (each.unloaded_order or 0) > moment]
        if gone:
            return min(gone, key=lambda each: each.unloaded_order or 0)
        return next((each for each in owners if each.unloaded_order is None), None)

    def _file_of(self, module: Module | None) -> ObjectFile | None:
        binary = module and self._binaries.file_of(_loaded(module), or_debug_file=True)
        if module is None or binary is None:
            return None
        if binary.path not in self._files:
            from flightrec.report.symbols.object_file import ObjectFile

            find_debug_file = partial(self._binaries.debug_file_of, _loaded(module))
            self._files[binary.path] = ObjectFile(binary, find_debug_file)
        return self._files[binary.path]


def _loaded(module: Module) -> Loaded:
    return Loaded(module.path, module.start, module.end, module.bias, module.build_id)
