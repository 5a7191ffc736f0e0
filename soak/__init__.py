"""Long runs that try to break the recorder's promises. tests/torture runs each of them briefly."""

from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent / "programs"
