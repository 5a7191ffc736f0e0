"""An installed flightrec, used outside the checkout, by every route that the manual names."""

import re
import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from flightrec import __version__
from support import ROOT, tool

PROGRAM = """
#include %s
RECORDER(MAIN, 8, "");
int main(void) { record(MAIN, "answer %%d", 42); recorder_dump(); return 0; }
"""
SPELLINGS = [
    '"recorder.h"',
    "<recorder.h>",
    "<recorder/recorder.h>",
    "<common/recorder/recorder.h>",
    '"../recorder/recorder.h"',
    "<flightrec.h>",
    '<common/recorder/recorder_ring.h>\n#include "recorder.h"',
]
CMAKE_LISTS = """
cmake_minimum_required(VERSION 3.18)
project(client C)
%s
foreach(library flightrec shared)
  add_executable(with-${library} main.c)
  target_link_libraries(with-${library} PRIVATE flightrec::${library})
endforeach()
"""
# The tools of the tests' own environment serve: these tests need no package index.
OFFLINE = ("--quiet", "--no-build-isolation", "--no-deps", "--no-index")
# The wheel and the install from the directory compile the library once between them.
KEEP_OBJECTS = {"SKBUILD_BUILD_DIR": "build"}


class Installed:
    """A virtual environment, into which pip has put flightrec from `origin`."""

    def __init__(self, lab, directory, origin, env=None):
        venv.create(directory, symlinks=True)
        paths = {"base": directory, "platbase": directory}
        self.package = Path(sysconfig.get_path("platlib", vars=paths), "flightrec")
        self.package.with_name("tools.pth").write_text(sysconfig.get_path("platlib"))
        self.command = directory / "bin" / "flightrec"
        self.env = {"PATH": f"{directory / 'bin'}:/usr/local/bin:/usr/bin:/bin"}
        pip = [directory / "bin" / "python", "-m", "pip"]
        lab.run(*pip, "install", *OFFLINE, origin, env=env, timeout=280)


@pytest.fixture(scope="module")
def sources(module_lab):
    """A git repository of the checkout as it is now, without what git ignores."""
    copy = module_lab.directory / "sources"
    ignored = (".*", "build", "dist", "node_modules", "__pycache__", "tests", "editors", "core")
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(*ignored))
    git = [tool("git"), "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        module_lab.run(*git, *words, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(module_lab, sources):
    pip = [sys.executable, "-m", "pip"]
    module_lab.run(
        *pip, "wheel", *OFFLINE, "--wheel-dir", "wheels", sources, env=KEEP_OBJECTS, timeout=280
    )
    (built,) = (module_lab.directory / "wheels").iterdir()
    return built


@pytest.fixture(scope="module")
def installed(module_lab, wheel):
    return Installed(module_lab, module_lab.directory / "from-wheel", wheel)


def build_and_run(lab, installed, flags, spelling='"recorder.h"'):
    (lab.directory / "main.c").write_text(PROGRAM % spelling)
    lab.run("sh", "-ec", f"cc -Wall -Wextra -Werror main.c {flags} -o main", env=installed.env)
    assert "MAIN: answer 42" in lab.run("./main").stderr


def needs_shared_library(lab, program="main"):
    return "[libflightrec.so.1]" in lab.run(tool("readelf"), "-d", program).stdout


@pytest.mark.parametrize("route", ["directory", "git"])
def test_pip_installs_the_same_from_a_directory_and_from_git(lab, sources, installed, route):
    origin = {"directory": sources, "git": f"git+file://{sources}"}[route]
    other = Installed(lab, lab.directory / "environment", origin, KEEP_OBJECTS)

    def files(package):
        return {path.relative_to(package) for path in package.rglob("*") if path.suffix != ".pyc"}

    assert files(other.package) == files(installed.package)
    build_and_run(lab, other, "$(flightrec config --cflags --libs)")


def test_one_wheel_serves_every_python_under_one_name(wheel, installed):
    assert "-py3-none-linux_" in wheel.name
    names = {path.name.split("-")[0] for path in installed.package.parent.iterdir()}
    assert names == {"flightrec", "tools.pth"}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_the_header_is_found(lab, installed, spelling):
    build_and_run(lab, installed, "$(flightrec config --cflags --libs)", spelling)
    assert not needs_shared_library(lab)


def test_every_public_header_is_installed(installed):
    def names(directory):
        return {path.name for path in directory.glob("*.h*")}

    assert names(installed.package / "include" / "recorder") == names(ROOT / "native" / "include")


def test_the_shared_library_is_found_at_run_time_and_never_unloaded(lab, installed):
    build_and_run(lab, installed, "$(flightrec config --cflags --libs --shared)")
    assert needs_shared_library(lab)
    dynamic = lab.run(tool("readelf"), "-d", installed.package / "lib" / "libflightrec.so")
    assert "NODELETE" in dynamic.stdout


def test_a_program_that_needs_the_name_without_a_version_still_starts(lab, installed):
    old = lab.directory / "libflightrec.so"
    lib = installed.package / "lib"
    whole = ("-Wl,--whole-archive", lib / "libflightrec.a", "-Wl,--no-whole-archive")
    lab.run("cc", "-shared", *whole, f"-Wl,-soname,{old.name}", "-o", old)
    build_and_run(lab, installed, f"$(flightrec config --cflags) {old} -Wl,-rpath,{lib}")
    old.unlink()
    assert "[libflightrec.so]" in lab.run(tool("readelf"), "-d", "main").stdout
    assert "MAIN: answer 42" in lab.run("./main").stderr


def test_an_image_without_matplotlib_names_an_extra_that_brings_it(lab, installed):
    (lab.directory / "matplotlib.py").write_text("raise ImportError('it is absent')")
    core = lab.core(lab.compile(ROOT / "examples" / "crash.c"))
    words = ("plot", core, "requests.1", "-o", "x.png")
    result = lab.run(installed.command, *words, env={"PYTHONPATH": "."}, check=False)
    assert result.returncode == 1 and result.stderr.count("\n") == 1
    assert f"{installed.command.parent}/python -m pip install 'flightrec[plot]'" in result.stderr
    (metadata,) = installed.package.parent.glob("flightrec-*/METADATA")
    assert re.search(r"Requires-Dist: matplotlib.*extra == .plot.", metadata.read_text())


def test_the_static_library_goes_into_a_plugin(lab, installed):
    (lab.directory / "plugin.c").write_text(PROGRAM % '"recorder.h"')
    command = "cc -shared -fPIC -Wl,-z,text,-z,defs plugin.c $(flightrec config --cflags --libs)"
    lab.run("sh", "-ec", command, env=installed.env)
    load = "import ctypes; ctypes.CDLL('./a.out').main()"
    assert "MAIN: answer 42" in lab.run(sys.executable, "-c", load).stderr


@pytest.mark.parametrize("option", ["-static", "-Wl,-rpath,{lib}"])
def test_the_library_is_also_called_recorder(lab, installed, option):
    lib = installed.package / "lib"
    flags = f"$(flightrec config --cflags) -L{lib} -lrecorder {option.format(lib=lib)}"
    build_and_run(lab, installed, flags)
    assert needs_shared_library(lab) == (option != "-static")


@pytest.mark.parametrize("package", ["flightrec", "'recorder >= 1.0.8'"])
def test_pkg_config(lab, installed, package):
    query = f"PKG_CONFIG_PATH=$(flightrec config --pkgconfig-dir) {tool('pkg-config')}"
    flags = f"$({query} --cflags --libs {package})"
    build_and_run(lab, installed, flags, "<common/recorder/recorder.h>")


@pytest.mark.parametrize("route", ["find_package", "add_subdirectory"])
def test_cmake(lab, installed, sources, route):
    uses = {
        "find_package": "find_package(flightrec 0.1 REQUIRED)\n"
        f"find_package(flightrec {__version__} EXACT REQUIRED)",
        "add_subdirectory": f'add_subdirectory("{sources}" flightrec)',
    }
    (lab.directory / "CMakeLists.txt").write_text(CMAKE_LISTS % uses[route])
    (lab.directory / "main.c").write_text(PROGRAM % "\n#include ".join(SPELLINGS))
    lab.run(tool("cmake"), "-B", "build", env=installed.env)
    lab.run(tool("cmake"), "--build", "build", "--parallel", "2", timeout=280)
    for library in ("flightrec", "shared"):
        assert "MAIN: answer 42" in lab.run(f"build/with-{library}").stderr
        assert needs_shared_library(lab, f"build/with-{library}") == (library == "shared")


def test_the_installed_sources_can_be_vendored(lab, installed):
    lab.run(installed.command, "vendor", "installed")
    lab.flightrec("vendor", "checkout")
    assert lab.run("diff", "-r", "installed", "checkout", check=False).stdout == ""


def test_the_examples_run_when_only_the_command_is_on_the_path(lab, installed):
    (lab.directory / "flightrec").symlink_to(installed.command)  # as pipx does
    script = 'cp -r "$(flightrec config --examples-dir)" examples; examples/forking/run.sh work'
    result = lab.run("sh", "-ec", script, env={"PATH": f"{lab.directory}:/usr/bin:/bin"})
    assert "client: asking for twice 20" in result.stdout


def test_all_of_it_works_from_a_path_with_a_space(lab, wheel):
    spaced = Installed(lab, lab.directory / "my tools", wheel)
    home = {**spaced.env, "HOME": lab.directory}
    (lab.directory / "main.c").write_text(PROGRAM % '"recorder.h"')
    lab.run("sh", "-ec", 'eval "cc main.c $(flightrec config --cflags --libs)"', env=home)

    assert "Closing the session" in lab.run("flightrec", "demo", "--keep", ".", env=home).stdout
    lines = lab.run("flightrec", "dump", "crash.core", "MAIN", env=home).stdout
    assert "MAIN: Starting 2 workers" in lines
    gdb = ["-batch", "crash", "crash.core", "-ex", "fr-dump MAIN"]
    lldb = ["-b", "crash", "-c", "crash.core", "-o", "fr dump MAIN"]
    assert lines in lab.run("flightrec", "gdb", *gdb, env=home).stdout
    assert lines in lab.run("flightrec", "lldb", *lldb, env=home).stdout

    lab.run("flightrec", "install", env=home)
    assert lines in lab.run(tool("gdb"), *gdb, env=home).stdout
    assert lines in lab.run(tool("lldb"), *lldb, env=home).stdout

    # The line in the init files does no harm once the package has gone.
    shutil.rmtree(spaced.package)
    assert lab.run(tool("gdb"), "-batch", "-ex", "echo", env=home).stderr == ""
    assert "rror" not in lab.run(tool("lldb"), "-b", "-o", "version", env=home).stderr
