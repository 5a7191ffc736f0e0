"""Builds the other loggers and tracers from real installs, and names those that are missing."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import PROGRAMS, Bench

from support import wait_until

QUILL = Path(os.environ.get("QUILL_PREFIX", PROGRAMS.parent.parent / "build" / "quill"))


def _build(bench: Bench, source: str, remedy: str, **options: Any) -> Path | None:
    name = source.partition(".")[0]
    flags = ["-O2", "-DNDEBUG", "-w", f"-I{PROGRAMS}", *options.pop("flags", ())]
    built = bench.lab.compile(
        PROGRAMS / source, name=name, link=None, flags=flags, check=False, **options
    )
    if built.failed:
        bench.missing(name.removeprefix("peer_"), remedy)
        return None
    return bench.lab.directory / name


def quill(bench: Bench) -> Path | None:
    if not QUILL.exists() and shutil.which("micromamba"):
        command = ["micromamba", "create", "-qy", "-p", str(QUILL), "-c", "conda-forge", "quill"]
        bench.lab.run(*command, env=dict(os.environ), check=False, timeout=600)
    remedy = "Install conda-forge's quill, and name its prefix in QUILL_PREFIX."
    return _build(
        bench, "peer_quill.cpp", remedy, flags=["-std=c++17", "-O3", f"-I{QUILL}/include"]
    )


def spdlog(bench: Bench) -> Path | None:
    flags = ["-DSPDLOG_COMPILED_LIB", "-DSPDLOG_FMT_EXTERNAL"]
    remedy = "Install libspdlog-dev."
    return _build(bench, "peer_spdlog.cpp", remedy, flags=flags, libraries=["-lspdlog", "-lfmt"])


@contextmanager
def lttng(bench: Bench) -> Iterator[Callable[..., str] | None]:
    """Runs the traced program under a session daemon of our own, in snapshot mode."""
    remedy = "Install liblttng-ust-dev and lttng-tools; as root, stop any other session daemon."
    program = _build(bench, "peer_lttng.c", remedy, libraries=["-llttng-ust"])
    if program is None:
        yield None
        return
    lab, env = bench.lab, {"LTTNG_HOME": str(bench.lab.directory)}
    pid_file = lab.directory / "sessiond.pid"
    daemon = ["lttng-sessiond", "--no-kernel", "--daemonize", "--pidfile", pid_file]
    if not shutil.which("lttng-sessiond") or lab.run(*daemon, env=env, check=False).failed:
        bench.missing("lttng", remedy)
        yield None
        return
    pid = int(pid_file.read_text())
    try:
        for step in ("create bench --snapshot", "enable-event -u flightrec_bench:step", "start"):
            lab.run("lttng", "--no-sessiond", *step.split(), env=env)
        yield lambda *args: lab.run(program, *args, env=env).stdout
    finally:
        os.kill(pid, 15)
        wait_until(lambda: not pid_file.exists() or not Path(f"/proc/{pid}/fd/0").exists())
