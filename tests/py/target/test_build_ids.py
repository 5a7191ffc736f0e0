"""Binaries and debug files that are found by build id: in directories, and through debuginfod."""

import base64
import http.server
import shutil
import sys
import tempfile
import threading
from contextlib import suppress
from types import SimpleNamespace

import pytest

from flightrec.report.symbols import Symbolizer
from flightrec.sources import open_source
from flightrec.target import debuginfod
from flightrec.target.binaries import Binary
from support import tool, wait_until
from support.processes import ROOT

PROGRAM = """#include "flightrec.h"
    #include <stdlib.h>
    RECORDER(app, 8, "");
    static void sought(void) { abort(); }
    int main(void) { record(app, "%+s %p", "a constant", (void *)sought); sought(); }"""


@pytest.fixture(scope="module")
def built(module_lab):
    """A core whose stripped program and debug file have moved to `served`."""
    lab, served = module_lab, module_lab.directory / "served"
    served.mkdir()
    program = lab.compile(PROGRAM, name="moved", flags=["-O0"])
    # Unlike objcopy's, this debug file still claims the program's segments.
    lab.run(tool("eu-strip"), "-f", served / "symbols", program)
    core = lab.core(program)
    binary = program.rename(served / "binary")
    build_id = Binary(str(binary)).build_id
    return SimpleNamespace(core=core, binary=binary, debug=served / "symbols", id=build_id)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    for name in ("URLS", "TIMEOUT", "MAXSIZE", "MAXTIME"):
        monkeypatch.delenv(f"DEBUGINFOD_{name}", raising=False)
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(debuginfod, "_failures", {})
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def server(module_lab, built):
    """The real debuginfod. It cannot be told an address, so it has a network of its own."""
    lab, unshare = module_lab, ["unshare", "--user", "--map-root-user", "--net"]
    if lab.run(*unshare, "true", check=False).failed:
        pytest.skip("this machine has no network namespaces")
    serve = f"{tool('debuginfod')} -d :memory: -c 1 -F {built.binary.parent}"
    running = lab.start(*unshare, "sh", "-c", f"ip link set lo up; exec {serve} 2>&1", ready="http")
    inside = ["nsenter", f"--target={running.pid}", "--user", "--net", "--preserve-credentials"]
    env = {"DEBUGINFOD_URLS": "http://127.0.0.1:8002", "no_proxy": "*"}

    def has(kind):
        with tempfile.TemporaryDirectory() as own:
            asking = [*inside, tool("debuginfod-find"), kind, built.id]
            return not lab.run(
                *asking, env={**env, "DEBUGINFOD_CACHE_PATH": own}, check=False
            ).failed

    wait_until(lambda: has("executable") and has("debuginfo"))
    return SimpleNamespace(inside=inside, env=env)


def found(core, sysroot=None):
    """Whether the constant is shown, the function's name and line, and the notes."""
    history = open_source(str(core), None, sysroot and str(sysroot))
    record = history.newest()
    message = record.message
    symbols = Symbolizer(history.process, None, sysroot and str(sysroot))
    place = symbols.describe_entry(int(message.rpartition(" ")[2], 16))
    notes = " ".join([*history.memory.notes(), *symbols.notes])
    return "a constant" in message, place.function, place.line, notes


@pytest.mark.parametrize(
    ("binary", "debug"),
    [
        ("usr/lib/debug/.build-id/{}", "usr/lib/debug/.build-id/{}.debug"),
        ("usr/lib/.build-id/{}", "usr/lib/debug{home}/symbols"),
        ("../.debug/.build-id/{}/elf", "../.debug/.build-id/{}/debug"),
    ],
)
def test_the_usual_directories(tmp_path, built, binary, debug):
    def put(file, place):
        path = root / place.format(f"{built.id[:2]}/{built.id[2:]}", home=built.core.parent)
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, path)

    root = tmp_path / "root"
    root.mkdir()
    put(built.binary, binary)
    assert found(built.core, root) == (True, None, None, "")
    put(built.debug, debug)
    assert found(built.core, root) == (True, "sought", 4, "")


def test_a_debug_file_alone_gives_names_but_never_text(tmp_path, built):
    place = tmp_path / f"usr/lib/debug/.build-id/{built.id[:2]}"
    place.mkdir(parents=True)
    for name in (built.id[2:], built.id[2:] + ".debug"):
        shutil.copy(built.debug, place / name)
    *shown, notes = found(built.core, tmp_path)
    assert shown == [False, "sought", 4] and "was not found" in notes


def test_only_a_namesake_where_the_binary_is_expected_is_blamed(tmp_path, built):
    near = tmp_path / "b/c"
    near.mkdir(parents=True)
    core = shutil.copy(built.core, near / "core")
    other = built.binary.read_bytes().replace(bytes.fromhex(built.id), bytes(20))
    (tmp_path / "moved").write_bytes(other)
    notes = found(core)[3]
    assert "was not found" in notes and "does not match" not in notes
    assert f"{tmp_path}/moved does not match" in found(core, tmp_path)[3]
    (near / "moved").write_bytes(other)
    assert f"{near}/moved does not match" in found(core)[3]
    shutil.copy(built.binary, tmp_path / "moved")
    assert found(core)[0]


def test_the_real_server(lab, built, server, cache, monkeypatch):
    env = {**server.env, "DEBUGINFOD_CACHE_PATH": cache}
    dumped = lab.run(*server.inside, "flightrec", "dump", built.core, "app", env=env)
    assert "a constant" in dumped.stdout and dumped.stderr == ""
    assert [path.name for path in cache.glob("*/*")] == ["executable"]  # no more than is needed
    script = (
        "import sys, flightrec.sources as s, flightrec.report.symbols as y;"
        "h = s.open_source(sys.argv[1]); address = int(h.newest().message.split()[-1], 16);"
        "print(y.Symbolizer(h.process).describe_entry(address).line)"
    )
    env["PYTHONPATH"] = ROOT / "py"
    assert lab.run(*server.inside, sys.executable, "-c", script, built.core, env=env).lines == ["4"]
    assert found(built.core)[:2] == (False, None)  # the user has not asked for it
    monkeypatch.setenv("DEBUGINFOD_URLS", f"file://{lab.directory}")
    assert found(built.core) == (True, "sought", 4, "")  # from the cache


@pytest.fixture
def mock(monkeypatch):
    """Serves on the loopback address whatever `answer(handler)` writes."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            served.asked += 1
            with suppress(OSError):
                served.answer(self)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.asked, served.over = 0, threading.Event()
        threading.Thread(target=served.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"127.0.0.1:{served.server_port}/")
        yield served
        served.over.set()
        served.shutdown()


def sending(data, length=None):
    def answer(handler):
        handler.send_response(200)
        handler.send_header("Content-Length", length or len(data))
        handler.end_headers()
        handler.wfile.write(data)

    return answer


def test_what_a_server_sends_is_checked(built, mock, cache, monkeypatch):
    right = built.binary.read_bytes()
    wrong = right.replace(bytes.fromhex(built.id), bytes(20))
    for answer, said in [
        (sending(wrong), "does not have that build id"),
        (sending(b"<html>"), "does not have that build id"),
        (sending(right[:9000], len(right)), "ended early"),
        (lambda handler: handler.send_error(503), "answered 503"),
        (lambda handler: handler.send_error(404), "was not found"),
    ]:
        mock.answer = answer
        *shown, notes = found(built.core)
        assert shown == [False, None, None] and said in notes
        assert not list(cache.glob("*/*"))
    mock.answer = sending(right)
    monkeypatch.setenv("DEBUGINFOD_MAXSIZE", "1000")
    assert "DEBUGINFOD_MAXSIZE" in found(built.core)[3]


@pytest.mark.parametrize("trickles", [False, True])
def test_a_server_that_stalls_is_given_up_and_not_asked_again(built, mock, monkeypatch, trickles):
    def answer(handler):
        if trickles:
            sending(b"", 10**6)(handler)
        while not mock.over.wait(0.05):
            handler.wfile.write(b"x" * trickles)

    mock.answer = answer
    monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1")
    assert "timed out" in found(built.core)[3]
    assert mock.asked <= 1


def test_a_password_in_the_url_is_sent_and_never_shown(built, mock, monkeypatch):
    def answer(handler):
        if handler.headers["Authorization"] == "Basic " + base64.b64encode(b"me:s@cret").decode():
            sending(built.binary.read_bytes())(handler)
        else:
            handler.send_error(401)

    mock.answer = answer
    monkeypatch.setenv("DEBUGINFOD_URLS", f"http://me:wrong@127.0.0.1:{mock.server_port}")
    notes = found(built.core)[3]
    assert "answered 401" in notes and "wrong" not in notes
    monkeypatch.setenv("DEBUGINFOD_URLS", f"http://me:s%40cret@127.0.0.1:{mock.server_port}")
    assert found(built.core)[0]


def test_a_build_id_from_a_file_is_no_path(mock):
    assert debuginfod.fetch("../../x", "executable", lambda path: True, print) is None
    assert mock.asked == 0
