"""The library's own names, as native/store/builtins.h has them."""

from __future__ import annotations

RECORDERS = (
    "recorder",
    "recorder_warning",
    "recorder_error",
    "recorder_signals",
    "recorder_traces",
    "recorder_process",
    "recorder_marks",
)


def tweak_defaults(word_size: int = 8) -> dict[str, int]:
    return {
        "recorder_location": 0,
        "recorder_function": 0,
        "recorder_order": 1,
        "recorder_reltime": 1,
        "recorder_abstime": 0,
        "recorder_time_precision": 6 if word_size > 4 else 3,
        "recorder_indent": 20,
        "recorder_dump_sleep": 100,
        "recorder_configuration_sleep": 100,
        "recorder_export_size": 2048,
        "recorder_alt_stack_size": 65536,
        "recorder_signals_mask": _as_word(0xC3013DD8, word_size),
        "recorder_signals_repeating": 0x40011400,
        "recorder_signals_exiting": _as_word(0x830029D8, word_size),
        "recorder_string_size": 128,
        "recorder_blob_size": 1024,
        "recorder_lock_memory": 0,
    }


def exported_only(word_size: int) -> int:
    """RECORDER_CHAN_MAGIC, the trace value that feeds channels and prints nothing."""
    return _as_word(0xC0DABABF if word_size > 4 else 0xC0DABABE, word_size)


def _as_word(unsigned: int, word_size: int) -> int:
    return int.from_bytes(unsigned.to_bytes(word_size, "little"), "little", signed=True)
