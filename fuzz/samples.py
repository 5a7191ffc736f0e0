"""Sound files of each kind, for the targets to damage."""

import shutil

from fuzz import PARTS, TARGETS


def make_samples(lab):
    """Fills the directory `samples` of a lab, unless it is there."""
    samples = lab.directory / "samples"
    if samples.exists():
        return samples
    draft = lab.directory / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    source = TARGETS.parent / "programs" / "sample.c"
    plain = lab.compile(source, name="plain_sample", flags=["-Wl,--build-id"])
    traced = lab.compile(source, name="sample", tracers=["threads"], flags=["-Wl,--build-id"])
    for part in PARTS:
        _make_part(lab, draft, traced if part == "spans" else plain, part)
    share = {"RECORDER_SHARE": draft / "channels"}
    lab.flightrec("save", lab.core(traced, env=share), draft / "snapshot")
    original = lab.compile("original_program.c", "original_library.c", name="original", link=None)
    lab.core(original).rename(draft / "original_core")
    return draft.rename(samples)


def _make_part(lab, draft, program, part):
    share = {"RECORDER_SHARE": lab.directory / "share"}
    core, ring_file = draft / f"{part}.core", draft / f"{part}.ring_file"
    lab.core(program, part, env=share).rename(core)
    lab.start(program, part, env={**share, "FLIGHTREC_DIR": draft}).kill()
    (lab.directory / "own.snapshot").rename(draft / f"{part}.own_snapshot")
    next(draft.glob("*.ring")).rename(ring_file)
    lab.flightrec("save", core, draft / f"{part}.snapshot")
    lab.flightrec("spool", ring_file, draft / f"{part}.spool")
