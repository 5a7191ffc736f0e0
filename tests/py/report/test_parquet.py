import json
import re
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from flightrec.report.exports.parquet import schema
from support import ROOT

CRASHER = r"""
#include "flightrec.h"
#include <stdlib.h>
RECORDER(work, 16, "");
int main(int count, char **words) {
    short pair[] = {1, 2};
    record(work, "all %d %llu %f %s %p %s", -7, ~0ULL, 0.25, "caf\xe9", (void *)16,
           FLIGHTREC_ARRAY(short, pair, 2));
    if (count > 1)
        record(work, "parsing %s", words[1]);
    else
        record(work, "idle");
    abort();
}"""


@pytest.fixture(scope="module")
def crasher(module_lab):
    return module_lab.compile(CRASHER, name="crasher")


@pytest.fixture(scope="module")
def cores(module_lab, crasher):
    return [module_lab.core(crasher, *words) for words in (["a"], [], ["b"])]


def test_the_dataset_is_typed_and_agrees_with_json(lab, front_end, crasher, cores):
    words = "work", "--format", "parquet", "-o", "set", "--names", "work=first"
    lab.verb(front_end, "export", *words, core=cores[0], program=crasher)
    table = pq.read_table(lab.directory / "set")
    dumped = [
        json.loads(line)
        for line in lab.flightrec("dump", cores[0], "work", "--format", "json").lines
    ]
    same = ["order", "host", "pid", "thread", "file", "line", "function", "format", "message"]
    assert table.select(same).to_pylist() == [{key: each[key] for key in same} for each in dumped]
    assert table["time"].cast(pa.int64())[0].as_py() % 10**9 == int(dumped[0]["time"][20:29])
    assert [
        {k: v for k, v in arg.items() if v is not None} for arg in table["args"][0].as_py()
    ] == [
        {"name": "first", "integer": -7},
        {"unsigned": 2**64 - 1},
        {"real": 0.25},
        {"text": "caf\ufffd"},
        {"unsigned": 16},
        {"bytes": b"\1\0\2\0"},
    ]


def test_exports_add_up_and_replace_only_their_own(lab, cores):
    lab.flightrec("merge", *cores[:2], "--recorder", "work", "--format", "parquet", "-o", "set")
    lab.flightrec("export", cores[0], "work", "--tail", "1", "--format", "parquet", "-o", "set")
    assert pq.read_table(lab.directory / "set").num_rows == 3
    lab.flightrec("export", cores[0], "--grep", "absent", "--format", "parquet", "-o", "none")
    assert pq.read_table(lab.directory / "none", partitioning=None).num_rows == 0
    refused = lab.flightrec("export", cores[0], "--format", "parquet", "-o", cores[0], check=False)
    assert "is a directory" in refused.stderr


def test_the_manual_lists_every_column():
    section = (
        (ROOT / "docs/reference/exports.md")
        .read_text()
        .partition("### Schema")[2]
        .partition("\n#")[0]
    )
    documented = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|([^|]*)\|", section, re.M)))
    assert documented == ["host", "pid", *schema().names]


@pytest.mark.parametrize("engine", ["duckdb", "dask"])
def test_the_fleet_example(lab, cores, engine):
    example = ROOT / "examples" / "fleet.py"
    asked = lab.run(sys.executable, example, engine, "set", *cores, env={"PYTHONPATH": ROOT / "py"})
    assert [re.sub(r"\S*/", "", line).strip() for line in asked.lines] == [
        "2 crasher.c:10: parsing %s",
        "1 crasher.c:12: idle",
    ]
