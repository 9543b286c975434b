"""TPC-H and TPC-DS beside plain DuckDB, with every answer checked."""

import json
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from bench.chart import draw
from bench.comparison import DUCKDB, LOOPBACK, Job, Times, beside_duckdb
from bench.measure import MIB, Options, data_set, medians, note, one_core_agents, report, submit
from tests.harness import oracle, tpc
from tests.harness.cluster import ROOT


def tpc_jobs(data: Path, location: str, _output: str) -> list[Job]:
    scripts = {name: sql.strip().rstrip(";").rpartition(";") for name, sql in tpc.scripts(data, location).items()}
    return [Job(name, query, views=views + ";") for name, (views, _, query) in scripts.items()]


def in_random_order(data: Path) -> Path:
    """A copy with as many files, whose rows are dealt out by hash, so that no key is clustered."""
    copy = data.with_name(data.name + "-random")
    if copy.exists():
        return copy
    note(f"making {copy.name}")
    draft = copy.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    shutil.copytree(data, draft, ignore=shutil.ignore_patterns("*.parquet"))
    with oracle.connect(2) as duckdb:
        for table in json.loads((data / "schema.json").read_text()):
            files = sorted((data / table).glob("*.parquet"))
            rows = duckdb.read_parquet(list(map(str, files))).set_alias("t")
            for number, file in enumerate(files):
                share = rows.filter(f"hash(t) % {len(files)} = {number}").order("hash(t)")
                share.write_parquet(str(draft / table / file.name))
    return draft.rename(copy)


def time_queries(title: str, data: Path, options: Options, target: str) -> Times:
    times = beside_duckdb(title, data, partial(tpc_jobs, data), options, target)
    for peer in options.peers:
        command = [sys.executable, str(ROOT / "bench/peers/run_peer.py"), peer, str(data), "--runs", str(options.runs)]
        queries = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)["queries"]
        answered = [name for name in times[LOOPBACK] if "error" not in queries[name]]
        theirs = sum(queries[name]["median_seconds"] for name in answered)
        ours = sum(times[LOOPBACK][name] for name in answered)
        figure = f"{ours / theirs:.2f} ({ours:.1f} s, {theirs:.1f} s)" if answered else "no figure"
        report(f"{title}, over {peer}, in the {len(answered)} queries that it answered", figure)
    return times


def tpch1(options: Options) -> None:
    time_queries("TPC-H scale 1", data_set(1), options, "1.25")


def tpch1_random(options: Options) -> None:
    time_queries("TPC-H scale 1 in random order", in_random_order(data_set(1)), options, "")


def tpch10(options: Options) -> None:
    times = time_queries("TPC-H scale 10", data_set(10), options, "1.0; no query over 1.5")
    if options.chart:
        pairs = {name: [ours, times[DUCKDB][name]] for name, ours in times[LOOPBACK].items()}
        options.chart.write_text(draw("TPC-H at scale 10, seconds per query", pairs))


def tpch10_random(options: Options) -> None:
    time_queries("TPC-H scale 10 in random order", in_random_order(data_set(10)), options, "1.0; no query over 1.5")


def tpcds1(options: Options) -> None:
    time_queries("TPC-DS scale 1", data_set(1, "--tpcds"), options, "1.25")


def checks(options: Options) -> None:
    """What reading strictly costs."""
    data = data_set(1)
    with tempfile.TemporaryDirectory() as directory, one_core_agents(2) as cluster:
        text = f"{directory}/lineitem.csv"
        with oracle.connect(2) as duckdb:
            duckdb.read_parquet(f"{data}/lineitem/*.parquet").write_csv(text)
        suites = {"TPC-H scale 1": tpc.scripts(data).values(), "A CSV scan": [f"SELECT max(COLUMNS(*)) FROM '{text}'"]}
        for title, scripts in suites.items():
            times = [
                medians(
                    options.runs, *(partial(submit, cluster, f"SET lenient_reading = {on}; {sql}") for on in (0, 1))
                )
                for sql in scripts
            ]
            strict, lenient = map(sum, zip(*times, strict=True))
            report(
                f"{title}, over lenient reading", f"{strict / lenient:.3f} ({strict:.2f} s, {lenient:.2f} s)", "1.03"
            )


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
