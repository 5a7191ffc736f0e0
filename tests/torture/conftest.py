"""These tests are the short, seeded forms of what `make soak` and `make fuzz` run."""

import sys

import pytest

from support import ROOT

sys.path.append(str(ROOT))
pytest.register_assert_rewrite("soak", "fuzz")
