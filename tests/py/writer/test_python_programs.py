import json
import random
import sys
import sysconfig
import textwrap

import pytest

import flightrec
from flightrec.writer import library
from support import ROOT, build_library


@pytest.fixture
def python(lab):
    """Runs a script, and returns the records of the recorders that a pattern names."""

    def run(script, pattern="py"):
        build_library()
        (lab.directory / "script.py").write_text(textwrap.dedent(script).lstrip())
        env = {"PYTHONPATH": ROOT / "py", "FLIGHTREC_DIR": "rings"}
        run.result = lab.run(sys.executable, "script.py", env=env)
        with flightrec.open(lab.directory / "rings") as recording:
            return list(recording.records(pattern))

    return run


def test_records_carry_their_place_and_keep_numbers(python):
    small, large = python("""
        import flightrec
        py = flightrec.Recorder("py", 16, "From Python")
        def send(size):
            py.record("sent %d bytes to %s in %.1f s", size, "caf\\xe9", 0.5)
        send(-512), send(2**40)
    """)
    assert (small.file.rpartition("/")[2], small.line, small.function) == ("script.py", 4, "send")
    assert (small.format, small.args) == ("sent %d bytes to %s in %.1f s", (-512, "café", 0.5))
    assert (large.message, large.args[0]) == ("sent 1099511627776 bytes to café in 0.5 s", 2**40)
    assert (small.origin.size, small.origin.description) == (16, "From Python")


VALUES = r"""
0 1 -1 255 2**31 -2**31 2**63 -2**63-1 10**30 True None 0.0 -0.0 2.5 1e21 1e-7 float('nan')
-float('nan') float('inf') '' 'x' 'naïve' '%s' b'\0\xff' (1,2) [None] {'a':1} 1j
"""


def test_messages_are_those_of_the_percent_operator(python):
    chance, cases = random.Random(9), []
    while len(cases) < 1500:
        specs = [
            "%" + "".join(chance.choices("-+ #0", k=chance.choice([0, 0, 1, 2])))
            + chance.choice(["", "", "1", "12"]) + chance.choice(["", "", ".", ".0", ".3"])
            + chance.choice("ddiuoxXeEffFgGcssrra")
            for _ in range(chance.choice([1, 1, 2]))
        ]  # fmt: skip
        format = chance.choice(["", "a ", "%% ", ">", "é"]) + "|".join(specs)
        args = "(" + "".join(chance.choice(VALUES.split()) + "," for _ in specs) + ")"
        try:
            cases.append((f"py.record({format!r}, *{args})", format % eval(args)))
        except (TypeError, ValueError, OverflowError):
            continue
    calls = "\n".join(f"for _ in 1, 2: {call}" for call, _ in cases)
    records = python(f"import flightrec\npy = flightrec.Recorder('py', 16384)\n{calls}")
    expected = [text.replace("\0", "\\x00") for _, text in cases for _ in (1, 2)]
    assert [record.message for record in records] == expected


def test_nothing_makes_it_raise_or_crash(python):
    records = python("""
        import flightrec
        class Broken:
            def __str__(self): raise RuntimeError("no")
            __repr__ = __str__
        record = flightrec.Recorder("py", 1024).record
        record("%s %s", 1); record("%n%+s", 8, 8); record("%d", "x"); record("%s", Broken())
        record(Broken()); record(None); record(b"%s"); record("100%"); record("50%%")
        record("%(a)s %(b)03d", {"a": "x", "b": 7}); record("%*d", 4, 2)
        record("%d" * 13, *range(13)); record("a\\0b %s", "\\ud800"); record("%s", "y" * 200)
        record(">" + "é" * 300); record([], 1)
    """)
    messages = [record.message for record in records]
    assert messages[0] == "%s %s % (1) failed: not enough arguments for format string"
    assert [message.partition(" failed")[0] for message in messages[1:]] == [
        *("%n%+s % (8, 8)", "%d % ('x')", "%s % (<unprintable Broken>)", "<unprintable Broken>"),
        *("None", "b'%s'", "100%", "50%", "x 007", "   2", "0123456789101112", "a\\x00b \\ud800"),
        *("y" * 128 + "...", ">" + "é" * 300, "[] % (1)"),
    ]


def test_a_recorder_can_be_handed_to_other_processes(python):
    records = python("""
        import flightrec, multiprocessing
        def work(py, way):
            py.record("%s", way)
        if __name__ == "__main__":
            py = flightrec.Recorder("py", 16)
            for way in "fork", "spawn":
                child = multiprocessing.get_context(way).Process(target=work, args=(py, way))
                child.start(), child.join()
            work(py, "parent")
    """)
    assert [record.message for record in records] == ["fork", "spawn", "parent"]
    assert len({record.pid for record in records}) == 3


def test_changing_formats_do_not_use_up_sites(python):
    records = python("""
        import flightrec
        py = flightrec.Recorder("py", 1024)
        for i in range(500):
            py.record(f"item {i}")
    """)
    assert [record.message for record in records] == [f"item {i}" for i in range(500)]
    assert len({record.site for record in records}) < 20


def test_the_handler(python):
    records = python("""
        import flightrec, logging
        handler = flightrec.Handler("py", level=logging.INFO)
        log = logging.getLogger("app"); log.addHandler(handler); log.setLevel("DEBUG")
        def work():
            log.debug("hidden"); log.info("%d rows", 12)
            log.info("50%% %s"); log.info("%(a)s", {"a": 1})
            try: 1 / 0
            except ZeroDivisionError: log.exception("failed")
            handler.setFormatter(logging.Formatter("%(levelname)s %(message)s"))
            log.warning("%r", "x")
        work()
    """)
    messages = [record.message for record in records]
    assert messages[:5] == [
        "12 rows",
        "50%% %s",
        "1",
        "failed",
        "Traceback (most recent call last):",
    ]
    assert messages[-2:] == ["ZeroDivisionError: division by zero", "WARNING 'x'"]
    assert (records[0].args, records[0].line, records[0].function) == ((12,), 5, "work")
    assert python.result.stderr == ""


EXTENSION = r"""
#include <Python.h>
#include "recorder.h"
RECORDER(native, 16, "");
static PyObject *work(PyObject *module, PyObject *number) {
    long value = PyLong_AsLong(number);
    record(native, "working on %ld", value);
    if (value == 2)
        *(volatile int *)value = 0;
    Py_RETURN_NONE;
}
static PyMethodDef methods[] = {{"work", work, METH_O, NULL}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "extension", NULL, -1, methods};
PyMODINIT_FUNC PyInit_extension(void) { return PyModule_Create(&definition); }
"""


@pytest.mark.parametrize("extension_first", [True, False])
def test_a_core_shows_log_lines_among_an_extensions_records(lab, extension_first):
    flags = ["-w", f"-I{sysconfig.get_paths()['include']}"]
    lab.compile(EXTENSION, name="extension.so", plugin=True, flags=flags)
    script = f"""if True:
        import flightrec, logging{", extension" * extension_first}
        logging.getLogger().addHandler(flightrec.Handler())
        import extension
        for i in 1, 2:
            logging.warning("calling with %d", i)
            extension.work(i)"""
    core = lab.core(
        sys.executable, "-c", script, env={"PYTHONPATH": f"{ROOT / 'py'}:{lab.directory}"}
    )
    dumped = lab.flightrec("dump", core, "logging", "native", "--format", "json")
    assert [(each["order"], each["message"]) for each in map(json.loads, dumped.lines)] == [
        (1, "calling with 1"),
        (2, "working on 1"),
        (3, "calling with 2"),
        (4, "working on 2"),
    ]


def test_the_declared_site_is_the_headers(lab):
    from cffi import FFI

    ffi = FFI()
    ffi.cdef(library.DECLARATIONS)
    site = ffi.typeof("struct flightrec_site")
    checks = [f"offsetof(struct flightrec_site, {name}) == {f.offset}" for name, f in site.fields]
    checks.append(f"sizeof(struct flightrec_site) == {ffi.sizeof(site)}")
    lab.run(
        lab.compile(f'#include "recorder.h"\nint main(void) {{ return !({"&&".join(checks)}); }}')
    )


@pytest.mark.parametrize("arguments", [("", 8), ("a", 0), ("a", 2**40), (b"a", 8), ("a", 1.5)])
def test_bad_recorders_are_refused(arguments):
    with pytest.raises((TypeError, ValueError)):
        flightrec.Recorder(*arguments)


def test_redaction_leaves_out_f_strings_and_counts_the_formats(lab, python):
    python("""
        import flightrec, logging
        py, name = flightrec.Recorder("py", 16), "ada".upper()
        logging.getLogger().addHandler(flightrec.Handler(py))
        py.record(f"hello {name}")
        logging.error(f"no user {name}")
        logging.error("a literal")
        py.record("user %s", name)
    """)
    saved = lab.flightrec("save", "rings", "public.frec", "--redact")
    assert "records from Python: 2;" in saved.stderr
    with flightrec.open(lab.directory / "public.frec") as recording:
        messages = [record.message for record in recording.records("py")]
    assert messages == ["<redacted>", "<redacted>", "a literal", "user <redacted>"]


def test_secrets_and_a_recorder_without_strings(lab, python):
    records = python("""
        import flightrec, logging, pickle
        word = "open" + "sesame".upper()
        py = flightrec.Recorder("py", 16)
        py.record("%s %04d %.2r %s", *map(flightrec.secret, (word, 4711, word)), "plain")
        quiet = pickle.loads(pickle.dumps(flightrec.Recorder("py", 16, strings=False)))
        for _ in range(2):
            quiet.record("%s has %d", word, 3)
        quiet.record(f"{word} has %d", 3)
        quiet.record(f"{word}")
        quiet.record("%d", word)
        logging.basicConfig(handlers=[flightrec.Handler(quiet)])
        logging.root.handlers[0].setFormatter(None)
        logging.error("login of %s", word)
        logging.error(f"{word}: %s", 1, exc_info=ValueError(word))
    """)
    assert [record.message for record in records] == [
        "<withheld> <withheld> <withheld> plain",
        *["<withheld> has 3"] * 2,
        *["<withheld>"] * 3,
        "login of <withheld>",
        "<withheld>",
    ]
    assert not any(b"SESAME" in path.read_bytes() for path in lab.directory.glob("rings/*"))
