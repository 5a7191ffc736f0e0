"""Makes the samples of each stored format: `PYTHONPATH=py:tests python tests/samples/make.py`.

Run it for a new version of a format, under new names: the old samples must stay readable.
"""

import gzip
import os
import shutil
import tempfile
from pathlib import Path

from support import Lab, tool
from support.processes import ROOT

HERE = Path(__file__).resolve().parent
_HOST_SIZE = 72  # the host's name comes just before the boot id in `struct frec_store`


def run_program(lab, arch, emulator):
    neutral = [f"-ffile-prefix-map={prefix}/=" for prefix in (ROOT, ROOT / "tests" / "programs")]
    program = lab.compile(
        "last_words.c", name="last_words", arch=arch, flags=neutral, library_flags=neutral
    )
    lab.run("env", "-i", f"FLIGHTREC_DIR={arch}", tool(emulator), "./last_words", "save")
    program.unlink()


def anonymous(path):
    """The image's bytes, with nothing that tells on which machine it was made."""
    data = bytearray(path.read_bytes())
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_bytes().strip()
    at = data.index(boot_id)
    data[at - _HOST_SIZE : at] = b"example".ljust(_HOST_SIZE, b"\0")
    data[at : at + len(boot_id)] = b"0" * len(boot_id)
    release = os.uname().release.encode()
    return bytes(data.replace(release, b"0" * len(release)))


def main():
    with tempfile.TemporaryDirectory(dir="/tmp") as directory, Lab(directory) as lab:
        run_program(lab, "i686", "qemu-i386")
        (ring_file,) = lab.directory.glob("i686/*")
        (HERE / "ring-file-1-i686.gz").write_bytes(gzip.compress(anonymous(ring_file), mtime=0))

        shutil.rmtree(HERE / "spool-1", ignore_errors=True)
        ring_file.write_bytes(anonymous(ring_file))
        lab.flightrec("spool", ring_file.relative_to(lab.directory), HERE / "spool-1")
        (HERE / "spool-1" / "spool.lock").unlink()

        run_program(lab, "s390x", "qemu-s390x")
        own = HERE / "own-snapshot-1-s390x.gz"
        own.write_bytes(gzip.compress(anonymous(lab.directory / "own.snapshot"), mtime=0))
        lab.flightrec("save", own, HERE / "snapshot-1-s390x.frec")


if __name__ == "__main__":
    main()
