"""The set-up script, on a pretended machine: its package tools only write down their arguments."""

import pytest

from support import ROOT


def set_up(lab, *, user, known, installed=()):
    scripts = {
        "id": f"echo {user}",
        "apt-cache": f"printf '%s\\n' {known}",
        "dpkg-query": f"printf 'installed %s\\n' bash {' '.join(installed)}",
        "apt-get": 'echo "$@" >> apt.log',
    }
    for name, text in scripts.items():
        (lab.directory / name).write_text(f"#!/bin/sh\n{text}\n")
        (lab.directory / name).chmod(0o755)
    log = lab.directory / "apt.log"
    log.touch()
    env = {"PATH": f"{lab.directory}:/usr/bin:/bin", "PYTHON": "true"}
    return lab.run("bash", ROOT / ".ci/system-packages", "debuggers", env=env, check=False), log


@pytest.mark.parametrize(
    ("known", "version"), [("lldb-14 lldb-19 lldb-20", 19), ("lldb-9 lldb-15 lldb-15-dbgsym", 15)]
)
def test_root_installs_the_releases_own_lldb(lab, known, version):
    result, log = set_up(lab, user=0, known=known, installed=["gcc"])
    words = log.read_text().split()
    assert not result.failed and {f"lldb-{version}", f"python3-lldb-{version}"} <= set(words)
    assert "gcc" not in words


def test_a_user_who_cannot_be_asked_gets_the_command(lab):
    result, log = set_up(lab, user=1000, known="lldb-19")
    assert result.failed and log.read_text() == ""
    assert "sudo apt-get install -y --no-install-recommends" in result.stderr
    assert "python3-lldb-19" in result.stderr


def test_nothing_happens_when_nothing_is_missing(lab):
    installed = ["gcc", "g++", "libc6-dev", "lldb-19", "python3-lldb-19"]
    result, log = set_up(lab, user=1000, known="lldb-19", installed=installed)
    assert (result.returncode, result.stdout, result.stderr, log.read_text()) == (0, "", "", "")
