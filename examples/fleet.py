"""Which sites come last before a crash? Asks a fleet's cores, with DuckDB or with Dask.

    python fleet.py duckdb DATASET CORE...
    python fleet.py dask DATASET CORE...

Each core is added to the Parquet dataset in the directory DATASET. The answer counts, for each
record statement, the crashes in which it was the last one of the faulting thread.
"""

import subprocess
import sys

SITE = ["file", "line", "format"]


def convert(core, dataset):
    command = ["export", core, "--format", "parquet", "-o", dataset]
    if subprocess.run([sys.executable, "-m", "flightrec", *command], check=False).returncode:
        print(f"going on without {core}", file=sys.stderr)


def with_duckdb(dataset, cores):
    import duckdb

    for core in cores:
        convert(core, dataset)
    question = """
        SELECT file, line, format, count(*) FROM (
            SELECT * FROM read_parquet(?, hive_partitioning = true)
            WHERE thread = fault_thread AND suborder = 0
            QUALIFY row_number() OVER (PARTITION BY run ORDER BY "order" DESC) = 1
        ) GROUP BY ALL"""
    return duckdb.execute(question, [f"{dataset}/*/*/*.parquet"]).fetchall()


def with_dask(dataset, cores):
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    # For a real cluster, give Client its scheduler's address, and paths that all workers see.
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 2}
    with LocalCluster(**local) as cluster, Client(cluster) as client:
        client.gather(client.map(convert, cores, dataset=dataset))
        columns = ["run", "order", "suborder", "thread", "fault_thread", *SITE]
        records = dd.read_parquet(dataset, columns=columns)
        faulting = records[(records.thread == records.fault_thread) & (records.suborder == 0)]
        last = faulting.merge(faulting.groupby("run").order.max().reset_index())
        return [(*site, count) for site, count in last.groupby(SITE).size().compute().items()]


if __name__ == "__main__":
    engines = {"duckdb": with_duckdb, "dask": with_dask}
    if len(sys.argv) < 3 or sys.argv[1] not in engines:
        sys.exit(__doc__)
    answer = engines[sys.argv[1]](sys.argv[2], sys.argv[3:])
    for file, line, format, count in sorted(answer, key=lambda row: (-row[3], row)):
        print(f"{count:5} {file}:{line}: {format}")
