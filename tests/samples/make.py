"""Makes the samples of the present format version, on x86-64 with cores in the working directory.

    PYTHONPATH=py:tests python tests/samples/make.py [TREE]

Run it once for each new version: the old samples must stay as they are. Those of version 1 are from
last_words.c and this script as the first release had them. Only its core is made here, if TREE is
a checkout of that release (commit a06ca27).
"""

import lzma
import os
import re
import shutil
import sys
from pathlib import Path

from flightrec.control.schedules import launching
from flightrec.stores.layout.own.structs import VERSION
from flightrec.target import elf
from support import Lab, tool
from support.processes import ROOT, run

HERE = Path(__file__).resolve().parent
WORK = Path("/tmp/example")  # the samples hold its name
_HOST_SIZE = 72  # the host's name comes just before the boot id in `struct frec_store`


def anonymous(path):
    """The file's bytes, with nothing that tells on which machine it was made."""
    data = bytearray(path.read_bytes())
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_bytes().strip()
    for at in [found.start() for found in re.finditer(boot_id, data)]:
        data[at - _HOST_SIZE : at] = b"example".ljust(_HOST_SIZE, b"\0")
    if elf.is_core(data):
        blank_kernel_code(data)
    for telling in (boot_id, os.uname().release.encode(), bytes(ROOT)[1:]):
        data = data.replace(telling, b"0" * len(telling))
    return bytes(data)


def blank_kernel_code(core):
    header = elf.parse_header(bytes(core[:64]))
    table = core[header.table_offset :][: header.segment_count * header.segment_size]
    for segment in header.segments(table):
        place = slice(segment.offset, segment.offset + segment.file_size)
        if core[place].startswith(elf.MAGIC) and b"__vdso_time" in core[place]:
            core[place] = bytes(segment.file_size)


def keep(path, name):
    (HERE / name).write_bytes(lzma.compress(anonymous(path), preset=9 | lzma.PRESET_EXTREME))
    return HERE / name


def run_bare(variables, *command):
    """With no other variables, since a core holds them all."""
    settings = [f"{name}={value}" for name, value in variables.items()]
    run([tool("env"), "-i", *settings, *command], cwd=WORK, check=False, cores=True)


def take_core(name):
    (core,) = WORK.glob("core*")
    keep(core, name)
    core.unlink()


def make_first_core(lab, tree):
    shutil.copy(tree / "tests" / "programs" / "last_words.c", WORK)
    sources = ["last_words.c", *tree.glob("native/*.c")]
    flags = ["-O1", "-static", "-pthread", f"-I{tree}/native", f"-ffile-prefix-map={tree}/="]
    lab.run(tool("gcc"), *flags, *sources, "-o", "last_words")
    run_bare({}, "./last_words")
    take_core("core-1-x86_64.xz")


def make_present(lab):
    flags = ["-std=c++17", "-fno-exceptions", "-Wl,--as-needed", f"-ffile-prefix-map={HERE}/="]
    program = lab.compile(HERE / "features.cpp", name="features", flags=flags)
    tracer = launching.environment(str(program), base={})["LD_PRELOAD"]
    variables = {
        "LD_PRELOAD": shutil.copy(tracer, WORK),
        launching.VARIABLE: launching.keep(4096),
        "FLIGHTREC_TRACER_SIZE": "2048",
        "FLIGHTREC_KERNEL": "1",
        "FLIGHTREC_SAVE_ON": "error",
    }
    run_bare({**variables, "FLIGHTREC_INCIDENTS": "unused"}, "./features", "abort")
    take_core(f"core-{VERSION}-x86_64.xz")

    run_bare({**variables, "FLIGHTREC_INCIDENTS": "saved", "FLIGHTREC_DIR": "rings"}, "./features")
    (incident,), (ring_file,) = WORK.glob("saved/features*"), WORK.glob("rings/features*")
    incident = keep(incident, f"own-snapshot-{VERSION}-x86_64.xz")
    lab.flightrec("save", incident, HERE / f"snapshot-{VERSION}-x86_64.frec")
    ring_file.write_bytes(anonymous(ring_file))
    keep(ring_file, f"ring-file-{VERSION}-x86_64.xz")
    spool = HERE / f"spool-{VERSION}"
    shutil.rmtree(spool, ignore_errors=True)
    lab.flightrec("spool", ring_file.relative_to(WORK), spool)
    (spool / "spool.lock").unlink()


def main():
    WORK.mkdir()
    try:
        with Lab(WORK) as lab:
            if sys.argv[1:]:
                make_first_core(lab, Path(sys.argv[1]).resolve())
            else:
                make_present(lab)
    finally:
        shutil.rmtree(WORK)


if __name__ == "__main__":
    main()
