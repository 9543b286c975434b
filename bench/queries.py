"""TPC-H and TPC-DS beside plain DuckDB, with every answer checked."""

import json
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

from bench.chart import draw
from bench.measure import MIB, Options, data_set, medians, note, one_core_agents, report, submit
from tests.harness import oracle, tpc
from tests.harness.cluster import ROOT, Cluster


def differs_only_in_ties(ours: str, theirs: str, query: str) -> bool:
    """The same rows, with their sort keys in the same order. The keys must be columns of the result."""
    mine, expected = oracle.rows(ours), oracle.rows(theirs)
    keys = set(re.findall(r"\w+", query.rpartition("ORDER BY")[2])) - {"ASC", "DESC"}
    if not keys <= set(expected[0]) or oracle.difference(ours, theirs, ordered=False):
        return False
    columns = [expected[0].index(key) for key in keys]
    return all(a[column] == b[column] for a, b in zip(mine, expected, strict=True) for column in columns)


def time_query(cluster: Cluster, sql: str, runs: int) -> list[float]:
    """DuckDB gets its views ahead, and pays for no start-up. Bobbin pays for both."""
    *views, query = sql.strip().rstrip(";").split(";")
    ours: list[str] = []
    expected = cluster.directory / "expected.csv"
    with oracle.connect(2) as duckdb:
        duckdb.execute(";".join(views))
        times = medians(
            runs, lambda: ours.append(submit(cluster, sql)), lambda: duckdb.sql(query).write_csv(str(expected))
        )
    theirs = expected.read_bytes().decode()
    for answer in ours:
        difference = oracle.difference(answer, theirs)
        assert difference is None or differs_only_in_ties(answer, theirs, query), f"{difference}\n{sql}"
    return times


def beside_duckdb(title: str, data: Path, options: Options, target: str) -> dict[str, list[float]]:
    for path in data.glob("*/*.parquet"):
        path.read_bytes()  # Into the page cache, for both.
    times = {}
    with one_core_agents() as cluster:
        for name, sql in tpc.scripts(data).items():
            times[name] = ours, theirs = time_query(cluster, sql, options.runs)
            note(f"{name}: {ours:.3f} s, DuckDB {theirs:.3f} s")
    ours, theirs = map(sum, zip(*times.values(), strict=True))
    ratio, worst = max((mine / other, name) for name, (mine, other) in times.items())
    report(
        f"{title}, over DuckDB",
        f"{ours / theirs:.2f} ({ours:.1f} s, {theirs:.1f} s); worst {worst}, {ratio:.2f}",
        target,
    )
    for peer in options.peers:
        command = [sys.executable, str(ROOT / "bench/peers/run_peer.py"), peer, str(data), "--runs", str(options.runs)]
        output = subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout
        total = json.loads(output)["total_median_seconds"]
        report(f"{title}, {peer} over Bobbin", f"{total / ours:.1f} ({total:.0f} s)" if total else "a query failed")
    return {name: list(pair) for name, pair in times.items()}


def tpch1(options: Options) -> None:
    beside_duckdb("TPC-H scale 1", data_set(1), options, "2.5")


def tpch10(options: Options) -> None:
    times = beside_duckdb("TPC-H scale 10", data_set(10), options, "1.5; no query over 3")
    if options.chart:
        options.chart.write_text(draw("TPC-H at scale 10, seconds per query", times))


def tpcds1(options: Options) -> None:
    beside_duckdb("TPC-DS scale 1", data_set(1, "--tpcds"), options, "3")


def scaling(options: Options) -> None:
    with one_core_agents(1) as one, one_core_agents(2) as two:
        scripts = tpc.scripts(data_set(10)).values()
        times = [medians(options.runs, partial(submit, one, sql), partial(submit, two, sql)) for sql in scripts]
    alone, together = map(sum, zip(*times, strict=True))
    report(
        "Two agents' speed over one's, TPC-H scale 10",
        f"{alone / together:.2f} ({alone:.1f} s, {together:.1f} s)",
        "1.7",
    )


def shuffled(_: Options) -> None:
    for agents in (2, 8):
        with one_core_agents(agents) as cluster:
            jobs = {name: cluster.run(sql) for name, sql in tpc.scripts(data_set(10)).items()}
        fetched = {name: sum(block["bytes_fetched"] for block in job["blocks"]) / MIB for name, job in jobs.items()}
        by_query = ", ".join(f"{name} {size:.0f}" for name, size in fetched.items())
        report(f"MiB fetched with {agents} agents, TPC-H scale 10", f"{sum(fetched.values()):.0f}: {by_query}")
