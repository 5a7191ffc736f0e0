"""recorder_ring.h and recorder_ring.c, alone. The checks are in the program; F19 is among them."""

import pytest

from support.processes import ROOT

RING = ROOT / "native/base/recorder_ring.c"
PROGRAM = ROOT / "tests" / "programs" / "generic_rings.c"


@pytest.mark.parametrize(
    "options",
    [
        {"flags": ["-Werror", "-std=gnu99", "-fsanitize=address,undefined"]},
        {"flags": ["-Werror", "-O2"], "compiler": "clang"},
        {"flags": ["-Werror", "-x", "c++", "-std=gnu++98"], "cxx": True},
        {"flags": ["-Werror"], "arch": "i686"},
    ],
    ids=["gcc", "clang", "c++98", "i686"],
)
def test_rings_keep_their_contract(lab, options):
    assert lab.run(lab.compile(PROGRAM, RING, link=None, **options), "threads").lines == ["done"]


def test_without_atomics(lab):
    program = lab.compile(PROGRAM, RING, link=None, flags=["-Werror", "-DRECORDER_NO_ATOMICS"])
    assert lab.run(program).lines == ["done"]
