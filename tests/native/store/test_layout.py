"""The Python layout equals native/store/layout.h."""

import importlib.util

import cffi
import pytest

from flightrec.base.values import Kind
from flightrec.stores.layout.own import structs
from support.library import include_flags
from support.processes import ROOT

STRUCTURES = [value for value in vars(structs).values() if isinstance(value, structs.Structure)]
CONSTANTS = {
    f"FREC_{name}".replace("FREC_VERSION", "FREC_FORMAT_VERSION"): value
    for name, value in vars(structs).items()
    if name.isupper() and isinstance(value, int) and name != "SLOT_SIZE"
}
CONSTANTS |= {f"FLIGHTREC_KIND_{kind.name}": kind.value for kind in Kind}
CONSTANTS |= {
    "FLIGHTREC_" + name.upper().replace("-", "_"): number
    for number, name in structs.SCHEMES.items()
}


def expectations():
    """C expressions, and the values that the reader takes them to have."""
    wanted = dict(CONSTANTS)
    for shape in STRUCTURES:
        wanted[f"sizeof(struct {shape.c_name})"] = shape.size
        for name, offset in shape.offsets.items():
            wanted[f"offsetof(struct {shape.c_name}, {name})"] = offset
            code = shape.codes[name]
            if code not in ("P", "0s"):
                size = structs.struct.calcsize("=" + code)
                wanted[f"sizeof ((struct {shape.c_name} *)0)->{name}"] = size
    return wanted


def test_offsets_and_constants_through_cffi(tmp_path):
    wanted = expectations()
    builder = cffi.FFI()
    builder.cdef("extern const unsigned long long answers[]; extern const char magic[16];")
    source = f"""
        #include "flightrec.h"
        #include "store/layout.h"
        const unsigned long long answers[] = {{{", ".join(wanted)}}};
        const char magic[16] = FREC_MAGIC;"""
    builder.set_source(
        "layout_answers", source, include_dirs=[str(ROOT / "native"), str(ROOT / "native/include")]
    )
    spec = importlib.util.spec_from_file_location("layout_answers", builder.compile(str(tmp_path)))
    module = importlib.util.module_from_spec(spec)
    assert {text: module.lib.answers[i] for i, text in enumerate(wanted)} == wanted
    assert bytes(module.ffi.buffer(module.lib.magic)) == structs.MAGIC


@pytest.mark.parametrize("arch", ["i686", "aarch64", "s390x"])
def test_offsets_are_the_same_on_other_machines(lab, arch):
    checks = "".join(
        f'_Static_assert({text} == {value}ULL, "{text}");\n'
        for text, value in expectations().items()
    )
    source = lab.directory / "offsets.c"
    source.write_text(f'#include "flightrec.h"\n#include "store/layout.h"\n{checks}')
    lab.run(f"{arch}-linux-gnu-gcc", "-fsyntax-only", *include_flags(), source)
