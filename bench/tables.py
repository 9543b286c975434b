"""Iceberg tables: scans, an upsert, planning and commits."""

import contextlib
import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.measure import Options, data_set, medians, note, report, seconds_for, submit
from bench.queries import tpc_jobs
from tests.harness.cluster import Cluster


@contextlib.contextmanager
def with_warehouse() -> Iterator[Cluster]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        Cluster(Path(scratch), 2, {"warehouse": f"{scratch}/lake"}, {"memory": "8GiB"}) as cluster,
    ):
        yield cluster


def tpch10_tables(options: Options) -> None:
    data = data_set(10)
    times = {}
    with with_warehouse() as cluster:
        for folder in sorted(each for each in data.iterdir() if any(each.glob("*.parquet"))):
            job_id = cluster.submit(f"CREATE TABLE lake.{folder.name} AS FROM '{folder}/*.parquet'")
            cluster.wait(job_id, patience=3600)
            # The paths are the table's own files, so that neither side has the better layout or compression.
            (files,) = cluster.directory.glob(f"lake/main/{folder.name}/data/*")
            (cluster.directory / folder.name).symlink_to(files)
        for job in tpc_jobs(data, str(cluster.directory), ""):
            scripts = ["USE lake;" + job.script, job.views + job.script]
            times[job.name] = medians(options.runs, *(partial(submit, cluster, script) for script in scripts))
            note(f"{job.name}: {times[job.name]}")
    tables, paths = (sum(each) for each in zip(*times.values(), strict=True))
    ratio, worst = max((mine / other, name) for name, (mine, other) in times.items())
    report(
        "TPC-H 10 on tables, over Parquet paths",
        f"{tables / paths:.2f} ({tables:.1f} s, {paths:.1f} s); worst {worst}, {ratio:.2f}",
        "1.05",
    )


def upsert(options: Options) -> None:
    rows = "SELECT range AS id, range // 200000 AS p, md5(range::TEXT) AS s, hash(range) / 7 AS x FROM range(20000000)"
    with with_warehouse() as cluster:
        cluster.run(
            f"""USE lake; CREATE TABLE t AS {rows} LIMIT 0; ALTER TABLE t SET PARTITIONED BY (p); INSERT INTO t {rows};
            CREATE TABLE news AS FROM t WHERE p IN (7, 77) AND id % 2 = 0"""
        )
        merge, rewrite = medians(
            options.runs,
            partial(
                submit,
                cluster,
                "USE lake; MERGE INTO t USING news USING (id) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
            ),
            partial(
                submit,
                cluster,
                "USE lake; CREATE OR REPLACE TABLE u AS FROM t LIMIT 0; ALTER TABLE u SET PARTITIONED BY (p); INSERT INTO u FROM t",
            ),
        )
    report(
        "MERGE of 1% in 2 of 100 partitions, over a rewrite",
        f"{merge / rewrite:.3f} ({merge:.2f} s, {rewrite:.1f} s)",
        "0.1",
    )


def many_files(options: Options) -> None:
    with with_warehouse() as cluster:
        cluster.run("USE lake; CREATE TABLE t (p INT, n BIGINT); ALTER TABLE t SET PARTITIONED BY (p)")
        # Each write touches every partition, so no manifest can be passed over.
        for _ in range(100):
            cluster.run("INSERT INTO lake.t SELECT range, range FROM range(1000)")
        files = cluster.csv("SELECT max(summary['total-data-files']::INT) FROM iceberg_snapshots('lake.t')").split()[-1]
        (seconds,) = medians(options.runs, partial(submit, cluster, "EXPLAIN SELECT sum(n) FROM lake.t WHERE p = 500"))
    report(f"Planning one partition of a table of {files} files", f"{seconds:.2f} s", "0.5 s")


def small_commits(_: Options) -> None:
    with with_warehouse() as cluster:
        cluster.run("CREATE TABLE lake.t (n INT)")
        times = [seconds_for(partial(cluster.run, f"INSERT INTO lake.t VALUES ({number})")) for number in range(1010)]
    early, late = (statistics.median(times[number - 9 : number + 9]) for number in (10, 1000))
    report(
        "The 1,000th small commit over the 10th",
        f"{late / early:.2f} ({late * 1000:.0f} ms, {early * 1000:.0f} ms)",
        "2",
    )
