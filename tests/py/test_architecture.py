"""Imports follow the flow of data, and what a debugger loads needs no compiled package."""

import ast
import functools
import re
import sys
import sysconfig
from importlib.machinery import PathFinder
from typing import NamedTuple

import pytest

from support.processes import ROOT

# Each part of `flightrec` imports only from those before it. py/flightrec/README.md has the order.
LAYERS = re.findall(r"(?m)^\d+\. \[(\w+)\]", (ROOT / "py/flightrec/README.md").read_text())
LAYERS += ["api values gdbext lldbext", "__init__ __main__"]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer.split()}
# And so do the packages within these.
INNER_ORDER = {
    "stores": "channels layout logs snapshot spool merging",
    "report": "output symbols analysis plotting exports scope",
    "control": (
        "program_file preloading schedules hunting cursor following tracing execution viewer"
    ),
}

STANDARD_PATH = [sysconfig.get_path("stdlib"), sysconfig.get_config_var("DESTSHARED")]
PURE_PACKAGES = {"elftools", "pygments", "flightrec"}
ADAPTED = {"gdb": "gdbext", "lldb": "lldbext"}
# Only the shell's verbs load these, and only when they run.
SHELL_ONLY = (
    "flightrec.report.scope.",
    "flightrec.control.viewer.",
    "flightrec.stores.spool.writer",
)


class Import(NamedTuple):
    importer: str
    name: str
    at_load: bool


def sources():
    for top, package in (("py", ()), ("gdbext", ("flightrec",)), ("lldbext", ("flightrec",))):
        base = ROOT if package else ROOT / top
        for path in sorted((ROOT / top).rglob("*.py")):
            yield ".".join((*package, *path.relative_to(base).with_suffix("").parts)), path


def imports_in(module, node, at_load=True):
    if isinstance(node, ast.Import):
        yield from (Import(module, each.name, at_load) for each in node.names)
    elif isinstance(node, ast.ImportFrom):
        start = module.split(".")[: -node.level] if node.level else []
        for each in node.names:
            yield Import(module, ".".join(filter(None, [*start, node.module, each.name])), at_load)
    elif isinstance(node, ast.FunctionDef) or (
        isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    ):
        at_load = False
    for child in ast.iter_child_nodes(node):
        yield from imports_in(module, child, at_load)


@functools.cache
def all_imports():
    trees = (
        (name, ast.parse(path.read_bytes(), feature_version=(3, 9))) for name, path in sources()
    )
    return [found for name, tree in trees for found in imports_in(name, tree)]


def part_of(name):
    top, _, rest = name.partition(".")
    return rest.partition(".")[0] if top == "flightrec" else None


def against_the_flow(imports):
    ours = (each for each in imports if part_of(each.name) in DEPTH)
    return [
        f"{each.importer} imports {each.name}"
        for each in ours
        if part_of(each.name) != part_of(each.importer)
        and DEPTH[part_of(each.name)] >= DEPTH[part_of(each.importer)]
    ]


def test_every_part_has_a_layer():
    assert {part_of(name) for name, _ in sources()} == set(DEPTH)


def test_imports_follow_the_flow_of_data():
    assert against_the_flow(all_imports()) == []


@pytest.mark.parametrize("part", INNER_ORDER)
def test_imports_follow_the_flow_within_a_part(part):
    order = INNER_ORDER[part].split()
    pairs = {
        (each.importer.split(".")[2], each.name.split(".")[2])
        for each in all_imports()
        if part_of(each.importer) == part_of(each.name) == part
    }
    assert pairs
    assert [(user, used) for user, used in pairs if order.index(used) > order.index(user)] == []


@pytest.mark.parametrize(
    "text",
    [
        "import flightrec.verbs.dump",
        "from flightrec import commands",
        "from ..report.output import text",
        "def late():\n from flightrec.stores.layout import read_history",
        "if TYPE_CHECKING:\n from flightrec.setup.checks import Check",
    ],
)
def test_every_spelling_of_a_wrong_import_is_seen(text):
    assert against_the_flow(imports_in("flightrec.history.model", ast.parse(text)))


def test_only_its_adapter_knows_a_debugger():
    uses = {(each.name.partition(".")[0], part_of(each.importer)) for each in all_imports()}
    assert {use for use in uses if use[0] in ADAPTED} == set(ADAPTED.items())


@functools.cache
def is_standard(name):
    """Python 3.9 has no list of its own modules."""
    return name in sys.builtin_module_names or bool(PathFinder.find_spec(name, STANDARD_PATH))


def loads_in_a_debugger(name):
    top = name.partition(".")[0]
    return not name.startswith(SHELL_ONLY) and (
        top in {*PURE_PACKAGES, *ADAPTED} or is_standard(top)
    )


def test_what_a_debugger_loads_imports_no_compiled_package():
    assert [
        f"{each.importer} imports {each.name} at load"
        for each in all_imports()
        if each.at_load
        and loads_in_a_debugger(each.importer)
        and not loads_in_a_debugger(each.name)
    ] == []
