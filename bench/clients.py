"""PostgreSQL's clients, against Bobbin and against a real PostgreSQL."""

import contextlib
import json
import math
import statistics
import subprocess
from pathlib import Path

from bench.measure import MIB, Options, data_set, medians, one_core_agents, report
from bench.sharing import await_every_core_held, rows_for_a_task, start_long_job
from tests.harness import oracle
from tests.harness.cluster import ROOT, Cluster
from tests.harness.postgres_server import postgresql
from tests.harness.processes import descendants
from tests.harness.wire import Wire

ROWS = 5_000_000
WIDE = (
    "SELECT n::BIGINT AS id, n / 7::FLOAT8 AS x, 'name-' || n AS s, DATE '2020-01-01' + (n % 999)::INT AS day "
    f"FROM generate_series(1, {ROWS}) t(n)"
)
IDLE_CONNECTIONS = 200
BUSY_CONNECTIONS = 32


def drive(measure: str, *arguments: object, python: str = "python3.12") -> list[float]:
    command = [python, str(ROOT / "bench/drivers.py"), measure, json.dumps(arguments)]
    return list(json.loads(subprocess.check_output(command)))


def milliseconds(ours: float, theirs: float, whose: str) -> str:
    return f"{ours * 1000:.2f} ms ({ours / theirs:.1f} times {whose} {theirs * 1000:.2f} ms)"


def proportional_memory(cluster: Cluster) -> int:
    """Of the coordinator and its planners. A page that processes share counts once."""
    pids = [cluster.coordinator.pid, *descendants(cluster.coordinator.pid)]
    lines = (line for pid in pids for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines())
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))


def idle_connections(cluster: Cluster, sql: str) -> None:
    before = proportional_memory(cluster)
    with contextlib.ExitStack() as stack:
        wires = [stack.enter_context(Wire(cluster.host)) for _ in range(IDLE_CONNECTIONS)]
        for wire in wires:
            wire.log_in(cluster.secret)
        figures = [proportional_memory(cluster)]
        for query in ("SELECT 1", sql):
            assert all(wire.query(query)[0][0] == "T" for wire in wires)
            figures.append(proportional_memory(cluster))
    each = "; ".join(f"{(figure - before) / IDLE_CONNECTIONS / MIB:.1f}" for figure in figures)
    report(f"{IDLE_CONNECTIONS} idle connections: new; after `SELECT 1`; after a file", f"{each} MB each", "15; 3")


def beside_a_long_job(cluster: Cluster, sql: str) -> None:
    job = start_long_job(cluster, rows_for_a_task(cluster, 1.0), 1000)
    await_every_core_held(cluster, job)
    times = drive("crowd", BUSY_CONNECTIONS, 30, cluster.dsn(), sql)
    cluster.cli("job", "kill", job)
    tasks = cluster.wait(job, "KILLED")["blocks"][0]["tasks_succeeded"]
    report(
        f"{BUSY_CONNECTIONS} connections beside a job of one-second tasks: 99th percentile",
        f"{times[math.ceil(0.99 * len(times)) - 1]:.2f} s (median {statistics.median(times):.2f} s, of {len(times)}; "
        f"the job finished {tasks} tasks)",
        "2 s",
    )


def clients(options: Options) -> None:
    group = f"SELECT n_regionkey, count(*) FROM '{data_set(1)}/nation/*.parquet' GROUP BY 1"
    with one_core_agents() as cluster, postgresql() as real, oracle.connect(2) as duckdb:
        ours = cluster.dsn()
        mine, theirs = drive("open_session", 300 * options.runs, [(ours, "SELECT 1"), (real, "SELECT 1")])
        report("`SELECT 1` on an open connection", milliseconds(mine, theirs, "PostgreSQL's"), "2 ms; 5 times")
        mine, theirs = drive("new_session", 30 * options.runs, [ours, real])
        report("Connect and answer", milliseconds(mine, theirs, "PostgreSQL's"), "30 ms; 10 ms")
        (mine,) = drive("open_session", 50 * options.runs, [(ours, group)])
        (theirs,) = medians(50 * options.runs, lambda: duckdb.sql(group).fetchall())
        report("A tiny GROUP BY over a file, in a session", milliseconds(mine, theirs, "DuckDB's"), "15 ms; 8 ms")

        file = cluster.directory / "wide.parquet"
        duckdb.execute(f"COPY ({WIDE}) TO '{file}'")
        subprocess.run(["psql", "-Xq", real, "-c", f"CREATE TABLE wide AS {WIDE}", "-c", "VACUUM wide"], check=True)
        queries = [(ours, f"SELECT * FROM '{file}'"), (real, "SELECT * FROM wide")]
        mine, theirs = drive("to_arrow", options.runs, ROWS, queries, python="python3.10")
        figure = f"{mine / theirs:.2f} ({mine:.2f} s, {theirs:.2f} s)"
        report("5 million rows to Arrow through ADBC, over PostgreSQL", figure, "1.2; 0.7")

        idle_connections(cluster, group)
        beside_a_long_job(cluster, group)
