"""The structures of native/store/layout.h. A test holds every offset here against that header."""

from __future__ import annotations

import struct
from types import SimpleNamespace
from typing import NamedTuple

VERSION = 2
#: Version 2 moved no field, and uses only what was zero before, so one reader serves both.
READABLE_VERSIONS = (1, VERSION)
MAGIC = b"\x7fflightrec\r\n\x1a\xfe\xed\0"

SLOT_SIZE = 64
SLOT_ARGS = 4
MAX_ARGS = 12
MAX_PARTS = 3
THREAD_BITS = 22
SITE_NUMBER = 0x000FFFFF
SLOT_UNTIMED = 0x00100000
SLOT_ASIDE = 0x00200000
SLOT_EXTRAS = 0x00400000
SLOT_PART_SHIFT = 24
SLOT_BUSY = 1
SLOT_DONE = 2
COPY_PRESENT = 1 << 63
COPY_CUT = 1 << 62
COPY_LENGTH_SHIFT = 42
COPY_MAX_LENGTH = 0xFFFFF
COPY_POSITION = (1 << COPY_LENGTH_SHIFT) - 1
CHECK_MODULUS = 4294967291
RECORDER_BUILTIN = 1
RECORDER_DYNAMIC = 2
SITE_ERRNO = 1
SITE_PAGE = 1024
MAX_THREADS = 4096
KERNEL_THREADS = 4096
MAX_ANCESTORS = 8
CLOCK_LEVELS = 3
ORDER_FROM_CLOCK = 1
COUNTER_IS_CLOCK = 2
COUNTER_DISTRUSTED = 4
COUNTER_UNCHECKED = 8
COUNTER_FORBIDDEN = 16
MAILBOX_SIZE = 8192
PATH_SIZE = 4096
STARTUP_BREAKS = 1 << 63
BREAK_RULES = 32
BREAK_RECORDERS = 192

#: By `enum flightrec_scheme`.
SCHEMES = {1: "adaptive", 2: "shared", 3: "per-cpu", 4: "per-thread"}


class Abi(NamedTuple):
    """What differs between targets."""

    word_size: int
    byte_order: str

    @property
    def endian(self) -> str:
        return "<" if self.byte_order == "little" else ">"

    @property
    def pointer(self) -> str:
        """The `struct` code of a stored pointer, which takes eight bytes everywhere."""
        return "Q" if self.word_size == 8 else "I4x"


class Structure:
    """Fields as `name:code@offset`, with `struct` codes and P for a pointer."""

    def __init__(self, c_name: str, size: int, fields: str) -> None:
        self.c_name = c_name
        self.size = size
        self.codes: dict[str, str] = {}
        self.offsets: dict[str, int] = {}
        for field in fields.split():
            name, code, offset = field.replace("@", ":").split(":")
            self.codes[name], self.offsets[name] = code, int(offset)
        self._attributes = [name.replace(".", "_") for name in self.codes]
        self._shapes: dict[Abi, struct.Struct] = {}

    def unpack(self, data: bytes, abi: Abi, offset: int = 0) -> SimpleNamespace:
        """A nested field, such as `stop.from`, becomes the attribute `stop_from`."""
        shape = self._shapes.get(abi) or self._shape(abi)
        return SimpleNamespace(**dict(zip(self._attributes, shape.unpack_from(data, offset))))

    def pack(self, abi: Abi, *values: object) -> bytes:
        """The fields in their order, up to the last one."""
        return self._shape(abi).pack(*values)

    def _shape(self, abi: Abi) -> struct.Struct:
        codes = abi.endian
        for name, offset in self.offsets.items():
            code = abi.pointer if self.codes[name] == "P" else self.codes[name]
            codes += f"{offset - struct.calcsize(codes)}x{code}"
        shape = self._shapes[abi] = struct.Struct(codes)
        return shape


ANCHOR = Structure(
    "frec_anchor",
    80,
    """magic:16s@0 byte_order:I@16 version:H@20 word_size:H@22 self:P@24 control:P@32 startup:P@40
    stop_hook:P@48 code_start:P@56 code_end:P@64""",
)
CONTROL = Structure(
    "frec_control",
    12672,
    """next_order:Q@0 attention.mailbox:B@128 attention.breaks:B@129 attention.paused:B@130
    stop.from:Q@136 stop.hook:P@144 stop.order:Q@152 stop.caller:Q@160 stop.thread:Q@168
    stop.state:24s@176 store:P@200 identity:Q@208 has_ring_file:Q@216
    missing_files:P@224 break_rules:P@232 ring_file:4096s@256
    mailbox.written:Q@4352 mailbox.applied:Q@4360 mailbox.bytes:8192s@4368""",
)
BREAK_TABLE = Structure(
    "frec_break_rules",
    3864,
    "rule_count:I@0 recorder_count:I@4 stopping:I@12 usual_rules:Q@16 rules:0s@24 recorders:0s@792",
)
BREAK_RULE = Structure("frec_break_rule", 24, "level:I@0 thread:I@4 name:16s@8")
BREAK_RECORDER = Structure("frec_break_recorder", 16, "recorder:P@0 rules:Q@8")
STARTUP = Structure(
    "frec_startup",
    8216,
    "stop_at:Q@0 mailbox.written:Q@8 mailbox.applied:Q@16 mailbox.bytes:8192s@24",
)
STORE = Structure(
    "frec_store",
    42296,
    """identity:Q@0 start_ns:q@8 pid:I@16 flags:I@20 site_count:I@24 thread_count:I@28
    ancestor_count:I@32 fault_thread:I@36 fault_signal:I@40 instance_count:I@44 fault_address:Q@48
    unattributed:Q@56 recorders:P@64 tweaks:P@72 modules:P@80 clock:72s@88 ancestors:192s@160
    custom_letters:32s@352 host:72s@384 boot_id:40s@456 system:200s@496 program:512s@696
    oldest_recorder:P@1208 forgotten:Q@1216 uptime_ns:q@1224 file_error:Q@1232
    incidents:P@1240 kernel:P@1248 schedule:P@1320 newer_instances:I@1332
    site_pages:0s@1336 threads:0s@9528""",
)
INCIDENTS = Structure(
    "frec_incidents",
    96,
    """directory:P@0 rules:P@8 limit:Q@16 saved:Q@24 too_soon:Q@32 no_room:Q@40 failed:Q@48
    error:Q@56 cause.order:Q@64 cause.began:Q@72 cause.duration_ns:Q@80 cause.rule:P@88""",
)
ANCESTOR = Structure("frec_ancestor", 24, "identity:Q@0 fork_order:Q@8 pid:Q@16")
CLOCK_LEVEL = Structure("frec_clock_level", 24, "segments:P@0 capacity:Q@8 count:Q@16")
SEGMENT = Structure(
    "frec_segment", 48, "ticks:Q@0 until:Q@8 wall_ns:q@16 origin_ns:q@24 rate:Q@32 error_ns:Q@40"
)
RECORDER = Structure(
    "frec_recorder",
    112,
    """next:P@0 value:P@8 last_value:q@16 name:P@24 description:P@32 lanes:P@40 shared_lane:P@48
    size:Q@56 dropped:Q@64 scheme:I@72 flags:I@76 generation:I@80 lane_count:I@84 extras:I@88
    stop_here:I@92 argument_names:P@96 newer:P@104""",
)
TWEAK = Structure(
    "frec_tweak", 48, "next:P@0 value:P@8 last_value:q@16 name:P@24 description:P@32 flags:Q@40"
)
LANE = Structure(
    "frec_lane",
    128,
    """head:Q@0 bytes_head:Q@8 slots:P@56 capacity:Q@64 byte_capacity:Q@72 spent:Q@80 bytes:P@88
    next:P@96 recorder:P@104 shared:I@112""",
)
SLOT = Structure(
    "frec_slot",
    SLOT_SIZE,
    "order:Q@0 ticks:Q@8 site:I@16 thread:I@20 args:32s@24 extra:I@56 error:H@60 state:H@62",
)
EXTRAS = Structure("frec_extras", 8, "frame_count:H@0 counter_count:H@2 counter_set:I@4")
SITE = Structure(
    "frec_site",
    88,
    """kinds:Q@8 number:I@16 line:I@20 text_size:I@24 copied:H@28 wide:H@30 arg_count:B@32
    mark:B@33 flags:H@34 text:0s@88""",
)
THREAD = Structure("frec_thread", 704, "writing:P@0 id:I@64 name:16s@72 locks:P@96")
KERNEL_THREAD = Structure(
    "frec_kernel_thread",
    48,
    "since_ns:q@0 wait_began_ns:q@8 wait_ended_ns:q@16 id:I@24 state:I@28 name:16s@32",
)
KERNEL_TABLE = Structure(
    "frec_kernel_table",
    80 + 48 * KERNEL_THREADS,
    """began_ns:q@0 unbroken_ns:q@8 collected_ns:q@16 collected_wall_ns:q@24 collected_perf_ns:Q@32
    settled_order:Q@40 is_on:I@48 unwatched:I@52 keeper:I@56 buffer_count:I@60 buffer_size:Q@64
    buffers:P@72 threads:0s@80""",
)
MODULE = Structure(
    "frec_module",
    96,
    """next:P@0 path:P@8 bias:Q@16 start:Q@24 end:Q@32 loaded_order:Q@40 unloaded_order:Q@48
    build_id_size:I@56 build_id:36s@60""",
)
