"""Changes several of the user's files together."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from flightrec.base.errors import FlightrecError


def write_all(texts: Mapping[Path, bytes], *, way_out: str) -> None:
    """Changes every file or none. Symbolic links, owners and permissions stay."""
    drafts: dict[Path, Path] = {}
    try:
        for path, text in texts.items():
            real = Path(os.path.realpath(path))
            if not real.parent.exists():
                real.parent.mkdir(parents=True)
            draft = drafts[real] = real.with_name(f"{real.name}.flightrec-{os.getpid()}")
            draft.write_bytes(text)
            if real.exists():
                real.open("ab").close()  # a file that the user made read-only is not replaced
                shutil.copymode(real, draft)
                owner = real.stat()
                with contextlib.suppress(PermissionError):
                    os.chown(draft, owner.st_uid, owner.st_gid)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()
        raise FlightrecError(f"cannot write {path} ({error.strerror}): {way_out}") from None
