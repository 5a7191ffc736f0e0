"""Sound files of each kind, for the targets to damage."""

import shutil

from fuzz import TARGETS


def make_samples(lab):
    """Fills the directory `samples` of a lab, unless it is there."""
    samples = lab.directory / "samples"
    if samples.exists():
        return samples
    draft = lab.directory / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    source = TARGETS.parent / "programs" / "sample.c"
    program = lab.compile(source, name="sample", tracers=["threads"], flags=["-Wl,--build-id"])
    share = {"RECORDER_SHARE": draft / "channels"}
    lab.core(program, env=share).rename(draft / "core")
    running = lab.start(program, env={**share, "FLIGHTREC_DIR": draft})
    running.kill()
    (lab.directory / "own.snapshot").rename(draft / "own_snapshot")
    next(draft.glob("*.ring")).rename(draft / "ring_file")
    lab.flightrec("save", draft / "core", draft / "snapshot")
    lab.flightrec("spool", draft / "ring_file", draft / "spool")
    original = lab.compile("original_program.c", "original_library.c", name="original", link=None)
    lab.core(original).rename(draft / "original_core")
    return draft.rename(samples)
