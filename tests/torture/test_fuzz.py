import pytest

from fuzz.running import NAMES, fuzz

_TEXT_TARGETS = {"formats.py", "specifications.py", "command_lines.py"}


@pytest.mark.parametrize("name", NAMES)
def test_each_input_gets_a_result_or_a_refusal(module_lab, name):
    inputs = 2000 if name.endswith(".c") or name in _TEXT_TARGETS else 25
    assert fuzz(module_lab, name, seed=1, inputs=inputs, guided=False)["inputs"] >= inputs
