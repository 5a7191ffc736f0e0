"""Types from debug information, as far as it takes to find the locks in them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, NamedTuple

from flightrec.report.symbols.lines import value_of

#: The thread tracer's word for each type of lock.
_C_LOCKS = {
    **dict.fromkeys(("pthread_mutex_t", "mtx_t"), "mutex"),
    **dict.fromkeys(("pthread_cond_t", "cnd_t"), "condition"),
    "pthread_rwlock_t": "rwlock",
    "pthread_barrier_t": "barrier",
    "sem_t": "semaphore",
}
_STD_LOCKS = {
    **dict.fromkeys(("mutex", "timed_mutex", "recursive_mutex", "recursive_timed_mutex"), "mutex"),
    **dict.fromkeys(("shared_mutex", "shared_timed_mutex"), "rwlock"),
    "condition_variable": "condition",
}
#: At these sizes in words they begin with their pointer, in both libstdc++ and libc++.
_STD_POINTERS = {"unique_ptr": 1, "shared_ptr": 2, "vector": 3}
_QUALIFIERS = {f"DW_TAG_{each}_type" for each in ("const", "volatile", "restrict", "atomic")}
_KEYWORDS = {
    "DW_TAG_structure_type": "struct",
    "DW_TAG_class_type": "",
    "DW_TAG_union_type": "union",
}
_POINTERS = {
    "DW_TAG_pointer_type": "pointer",
    "DW_TAG_reference_type": "reference",
    "DW_TAG_rvalue_reference_type": "reference",
}
_MOST_ELEMENTS = 4096


class Member(NamedTuple):
    #: Empty for a base class, and for a structure or union without a name.
    name: str
    offset: int
    shape: Shape


class Found(NamedTuple):
    """A lock in an object."""

    path: str  # ".shards[3].lock"
    lock: Shape


class Shapes(dict[int, "Shape"]):
    """Each type is worked out once."""

    def of(self, entry: Any) -> Shape:
        """The type of a variable, member or the like."""
        for _ in range(4):  # a definition leaves that to its declaration
            links = {"DW_AT_abstract_origin", "DW_AT_specification"} & entry.attributes.keys()
            if "DW_AT_type" in entry.attributes or not links:
                break
            entry = entry.get_DIE_from_attribute(links.pop())
        if "DW_AT_type" not in entry.attributes:
            return Shape(self, entry, "other")
        named = entry.get_DIE_from_attribute("DW_AT_type")
        if named.offset not in self:
            self[named.offset] = self._made(named)
        return self[named.offset]

    def _made(self, entry: Any) -> Shape:
        name = own_name(entry)
        if entry.tag == "DW_TAG_typedef" and name in _C_LOCKS:
            return Shape(self, entry, "lock", lock_kind=_C_LOCKS[name], size=self.of(entry).size)
        if entry.tag == "DW_TAG_typedef" or entry.tag in _QUALIFIERS:
            shape = self.of(entry)
            shape.alias = shape.alias or name
            return shape
        size = value_of(entry, "DW_AT_byte_size") or 0
        if entry.tag in _POINTERS:
            return Shape(self, entry, _POINTERS[entry.tag], size=entry.cu["address_size"])
        if entry.tag not in _KEYWORDS:
            return Shape(self, entry, "array" if "array" in str(entry.tag) else "other", size=size)
        template = name.partition("<")[0]
        is_special = template in (*_STD_LOCKS, *_STD_POINTERS, "array")
        if is_special and scopes_of(entry)[:1] == ["std"]:
            if name in _STD_LOCKS:
                return Shape(self, entry, "lock", lock_kind=_STD_LOCKS[name], size=size)
            if size == _STD_POINTERS.get(template, -1) * entry.cu["address_size"]:
                return Shape(
                    self, entry, "vector" if template == "vector" else "pointer", size=size
                )
            if template == "array":
                members = Shape(self, entry, "record").members
                return members[0].shape if members else Shape(self, entry, "other")
        return Shape(self, entry, "record", size=size)


class Shape:
    """Its `kind` is lock, record, array, pointer, reference, vector or other."""

    def __init__(
        self, shapes: Shapes, entry: Any, kind: str, lock_kind: str = "", size: int = 0
    ) -> None:
        self._shapes, self._entry, self._size = shapes, entry, size
        self.kind, self.lock_kind = kind, lock_kind
        #: A typedef's name for it.
        self.alias = ""
        self._leads: dict[int, bool] = {}

    @property
    def is_standard_class(self) -> bool:
        """Nothing records when one of these locks is made or destroyed."""
        return bool(self._entry.tag != "DW_TAG_typedef")

    @cached_property
    def size(self) -> int:
        """0 if it is unknown."""
        return prod(self.lengths) * self.element.size if self.kind == "array" else self._size

    @property
    def spelling(self) -> str:
        """Of a record, as a cast would have it."""
        entry = self._entry
        if not (name := own_name(entry)):
            return self.alias
        if is_c(entry.cu):
            return f"{_KEYWORDS[entry.tag]} {name}"
        return "::".join([*scopes_of(entry), name])

    @cached_property
    def element(self) -> Shape:
        """What it points to, or is an array of."""
        if self._entry.tag not in _KEYWORDS:
            return self._shapes.of(self._entry)
        for child in self._entry.iter_children():
            if child.tag == "DW_TAG_template_type_param":
                return self._shapes.of(child)
        return Shape(self._shapes, self._entry, "other")

    @cached_property
    def lengths(self) -> list[int]:
        """Of an array, in each dimension; 0 where it has no constant one."""
        return [_length(each) for each in self._entry.iter_children() if "subrange" in each.tag]

    @cached_property
    def members(self) -> list[Member]:
        members = []
        for child in self._entry.iter_children() if self.kind == "record" else ():
            is_data = child.tag == "DW_TAG_member" and not value_of(child, "DW_AT_declaration")
            offset = value_of(child, "DW_AT_data_member_location") or 0
            # A virtual base has an expression for its offset.
            if (is_data or child.tag == "DW_TAG_inheritance") and isinstance(offset, int):
                members.append(Member(own_name(child), offset, self._shapes.of(child)))
        return members

    def member(self, name: str) -> Member | None:
        """Its own, or else that of one base class or nameless part."""
        found = [each for each in self.members if each.name == name] or [
            inner._replace(offset=each.offset + inner.offset)
            for each in self.members
            if not each.name and (inner := each.shape.member(name))
        ]
        return found[0] if len(found) == 1 else None

    def lock_at(self, offset: int) -> Found | None:
        """None unless exactly one lock begins there."""
        if self.kind == "lock":
            return None if offset else Found("", self)
        parts: list[tuple[str, Shape, int]] = [
            (_dotted(name), shape, offset - start)
            for name, start, shape in self.members
            if start <= offset < start + (shape.size or offset + 1)
        ]
        if self.kind == "array" and self.element.size and all(self.lengths[1:]):
            number, rest = divmod(offset, self.element.size)
            indices = ""
            for length in self.lengths[:0:-1]:
                number, index = divmod(number, length)
                indices = f"[{index}]{indices}"
            parts.append((f"[{number}]{indices}", self.element, rest))
        found = [
            Found(step + inner.path, inner.lock)
            for step, shape, rest in parts
            if (inner := shape.lock_at(rest))
        ]
        return found[0] if len(found) == 1 else None

    def leads_to_lock(self, steps: int) -> bool:
        """Whether it has one, or gets to one through at most so many pointers."""
        if steps not in self._leads:
            if self.kind in ("pointer", "reference", "vector"):
                leads = steps > 0 and self.element.leads_to_lock(steps - 1)
            elif self.kind == "array":
                leads = self.element.leads_to_lock(steps)
            else:
                leads = self.kind == "lock" or any(
                    m.shape.leads_to_lock(steps) for m in self.members
                )
            self._leads[steps] = leads
        return self._leads[steps]

    def pointers(self, steps: int) -> Iterator[Member]:
        """Those in it that may lead to a lock, named by their paths. A union's may be anything."""
        if self._entry.tag == "DW_TAG_union_type" or not self.leads_to_lock(steps):
            return
        if self.kind in ("pointer", "reference", "vector"):
            yield Member("", 0, self)
        for name, start, shape in self.members:
            for path, offset, pointer in shape.pointers(steps):
                yield Member(_dotted(name) + path, start + offset, pointer)
        if self.kind == "array" and 0 < prod(self.lengths) <= _MOST_ELEMENTS:
            inner = list(self.element.pointers(steps))
            for number, indices in enumerate(product(*map(range, self.lengths)) if inner else ()):
                step, start = "".join(f"[{i}]" for i in indices), number * self.element.size
                yield from (Member(step + path, start + at, shape) for path, at, shape in inner)


def own_name(entry: Any) -> str:
    name: bytes = value_of(entry, "DW_AT_name") or b""
    return name.decode(errors="replace")


def is_c(unit: Any) -> bool:
    return value_of(unit.get_top_DIE(), "DW_AT_language") in (0x1, 0x2, 0xC, 0x1D, 0x2C)


def scopes_of(entry: Any) -> list[str]:
    """The namespaces and classes around it, from the outside in."""
    names = []
    while (entry := entry.get_parent()) and entry.tag in ("DW_TAG_namespace", *_KEYWORDS):
        names.append(own_name(entry))
    return list(filter(None, reversed(names)))


def _dotted(name: str) -> str:
    return f".{name}" if name else ""


def _length(subrange: Any) -> int:
    for name, more in (("DW_AT_count", 0), ("DW_AT_upper_bound", 1)):
        attribute = subrange.attributes.get(name)
        if attribute and ("data" in attribute.form or "const" in attribute.form):
            return int(attribute.value) + more
    return 0
