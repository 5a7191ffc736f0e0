"""Sound files of each kind, for the targets to damage."""

import shutil

from fuzz import PARTS, TARGETS
from support.processes import command_directory

_PROGRAMS = TARGETS.parent / "programs"


def make_samples(lab):
    """Fills the directory `samples` of a lab, unless it is there."""
    samples = lab.directory / "samples"
    if samples.exists():
        return samples
    draft = lab.directory / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    in_cxx = ["-std=c++17", "-fno-exceptions", "-c"]
    braces = lab.compile(_PROGRAMS / "sample_braces.cpp", flags=in_cxx, link=None)
    sources = _PROGRAMS / "sample.c", braces
    plain = lab.compile(*sources, name="plain_sample", flags=["-Wl,--build-id"])
    traced = lab.compile(*sources, name="sample", tracers=["threads"], flags=["-Wl,--build-id"])
    for part in PARTS:
        _make_part(lab, draft, traced if part == "spans" else plain, part)
    share = {"RECORDER_SHARE": draft / "channels"}
    lab.flightrec("save", lab.core(traced, env=share), draft / "snapshot")
    lab.flightrec(
        "hunt", "-j1", "-o", draft / "hunted.snapshot", "--", plain, "watched", check=False
    )
    original = lab.compile("original_program.c", "original_library.c", name="original", link=None)
    lab.core(original).rename(draft / "original_core")
    return draft.rename(samples)


def _make_part(lab, draft, program, part):
    env, command = {"RECORDER_SHARE": lab.directory / "share"}, [program, part]
    incidents = lab.directory / "incidents"
    if part == "watched":
        env.update(FLIGHTREC_KERNEL=1, FLIGHTREC_INCIDENTS=incidents, FLIGHTREC_SAVE_ON="MAIN>1ms")
        flags = ["--schedule", "--schedule-size", "64K", "--size", 64]
        command = [command_directory() / "flightrec", "run", *flags, "--", *command]
    core, ring_file = draft / f"{part}.core", draft / f"{part}.ring_file"
    lab.core(*command, env=env).rename(core)
    lab.start(*command, env={**env, "FLIGHTREC_DIR": draft}).kill()
    own = next(incidents.glob("*.frec")) if part == "watched" else lab.directory / "own.snapshot"
    own.rename(draft / f"{part}.own_snapshot")
    next(draft.glob("*.ring")).rename(ring_file)
    lab.flightrec("save", core, draft / f"{part}.snapshot")
    lab.flightrec("spool", ring_file, draft / f"{part}.spool")
