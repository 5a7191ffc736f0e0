"""`flightrec install` and `uninstall`, judged by what the real debuggers then read."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flightrec.base.installation import find_debugger
from flightrec.setup import init_files

BATCH = {"gdb": ["-batch", "-ex", "help fr-dump"], "lldb": ["-b", "-o", "help fr dump"]}


def loads(lab, debugger, env):
    return (
        "--tail" in lab.run(find_debugger(debugger), *BATCH[debugger], env=env, check=False).stdout
    )


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("debugger", "existing", "xdg"),
    [
        ("gdb", [], None),
        ("gdb", [".gdbinit"], None),
        ("gdb", [".gdbinit", ".config/gdb/gdbinit"], None),
        ("gdb", [".gdbinit", ".config/gdb/gdbinit"], "elsewhere"),
        ("gdb", [".gdbinit", "elsewhere/gdb/gdbinit"], "elsewhere"),
        ("lldb", [], None),
        ("lldb", [".lldbinit", ".lldbinit-lldb"], None),
    ],
)
def test_the_file_that_is_read_gets_one_line_and_loses_it_again(lab, debugger, existing, xdg):
    env = {"HOME": lab.directory, "XDG_CONFIG_HOME": xdg and lab.directory / xdg}
    for name in existing:
        (lab.directory / name).parent.mkdir(parents=True, exist_ok=True)
        (lab.directory / name).write_bytes(b"# caf\xe9, and no last newline")
    before = contents(lab.directory)

    lab.flightrec("install", env=env)
    assert "already" in lab.flightrec("install", env=env).stdout
    assert b"".join(contents(lab.directory).values()).count(b"flightrec install") == 2
    assert loads(lab, debugger, env)

    lab.flightrec("uninstall", env=env)
    assert contents(lab.directory) == before
    assert not loads(lab, debugger, env)


def test_a_linked_init_file_stays_a_link_with_its_permissions(lab):
    real, link = lab.directory / "dotfile", lab.directory / ".gdbinit"
    real.touch(0o600)
    link.symlink_to(real)
    lab.flightrec("install", "--gdb", env={"HOME": lab.directory})
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o600
    assert "flightrec" in real.read_text() and not (lab.directory / ".lldbinit").exists()
    lab.flightrec("uninstall", env={"HOME": lab.directory})
    assert link.is_symlink() and real.read_text() == ""


def test_one_unusable_file_leaves_the_other_alone(lab):
    (lab.directory / ".lldbinit").mkdir()
    result = lab.flightrec("install", env={"HOME": lab.directory}, check=False)
    assert (
        result.returncode == 1 and result.stderr.count("\n") == 1 and ".lldbinit" in result.stderr
    )
    assert contents(lab.directory) == {}


@given(st.lists(st.sampled_from([b"\n", b"\r\n", b"set x", b" ", b"#", b"\xff"])).map(b"".join))
def test_an_old_line_is_replaced_and_the_users_text_comes_back(text):
    old, new = init_files.marked_line("gdb"), init_files.marked_line("lldb")
    installed = init_files.with_line(init_files.with_line(text, old), new)
    assert installed.split(b"\n").count(new) == 1 and old not in installed
    assert init_files.without_line(installed) == text
