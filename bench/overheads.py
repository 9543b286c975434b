"""What the cluster adds to DuckDB, one cost at a time."""

import contextlib
import hashlib
import hmac
import http.client
import os
import subprocess
from functools import partial

from bench.measure import MIB, Options, data_set, medians, one_core_agents, report, submit
from tests.harness import oracle
from tests.harness.cluster import BOBBIN, ROOT, bobbin
from tests.harness.processes import memory_of, wait_for


def sort(options: Options) -> None:
    rows = f"(FROM '{data_set(10)}/orders/*.parquet' ORDER BY o_totalprice, o_orderkey)"
    with one_core_agents() as cluster, contextlib.chdir(cluster.directory), oracle.connect(2) as duckdb:
        ours, in_parts, theirs = medians(
            options.runs,
            lambda: submit(cluster, f"COPY {rows} TO 'one.parquet'"),
            lambda: submit(cluster, f"COPY {rows} TO 'parts/' (FORMAT parquet, OVERWRITE)"),
            lambda: duckdb.execute(f"COPY {rows} TO 'expected.parquet'"),
        )
        digest = "SELECT sum(hash(t)) FROM (SELECT *, row_number() OVER () FROM '{}.parquet') t"
        assert len({duckdb.sql(digest.format(name)).fetchone() for name in ("one", "parts/*", "expected")}) == 1
    for what, time in (("one Parquet file", ours), ("a directory", in_parts)):
        report(
            f"Sorting scale-10 `orders` to {what}, over DuckDB",
            f"{time / theirs:.2f} ({time:.1f} s, {theirs:.1f} s)",
            "1.5",
        )


def tiny(options: Options) -> None:
    sql = f"SELECT n_regionkey, count(*) FROM '{data_set(1)}/nation/*.parquet' GROUP BY 1"
    with one_core_agents() as cluster:
        *ours, theirs = medians(
            10 * options.runs,
            lambda: submit(cluster, sql),
            lambda: bobbin("run", "-c", sql, timeout=None),
            lambda: subprocess.run(["duckdb", "-c", sql], capture_output=True, check=True),
        )
    for command, time, target in zip(("submit", "run"), ours, ("3", "10"), strict=True):
        figure = f"{time / theirs:.1f} ({time * 1000:.0f} ms, {theirs * 1000:.0f} ms)"
        report(f"A tiny GROUP BY by `{command}`, over the `duckdb` command", figure, target)


def skew(options: Options) -> None:
    join = "SELECT count(*), sum(v + w) FROM '{}.parquet' JOIN 'build.parquet' USING (k)"
    with one_core_agents() as cluster:
        spread = "hash(range) % 4000000"
        for name, key in (("even", spread), ("skewed", f"if(hash(range, 1) % 10 > 0, 7, {spread})")):
            oracle.run(
                f"COPY (SELECT ({key})::BIGINT AS k, range AS v FROM range(40000000)) TO '{name}.parquet'",
                cluster.directory,
            )
        oracle.run(
            "COPY (SELECT range AS k, range AS w FROM range(4000000) ORDER BY hash(k)) TO 'build.parquet'",
            cluster.directory,
        )
        for how, settings in (("default settings", {}), ("both sides shuffled", {"broadcast_threshold": 0})):
            works = (partial(submit, cluster, join.format(name), settings) for name in ("skewed", "even"))
            skewed, even = medians(options.runs, *works)
            report(
                f"A join with 90% of rows on one key, over the even case; {how}",
                f"{skewed / even:.2f} ({skewed:.1f} s, {even:.1f} s)",
                "1.5",
            )


def drain(address: str, path: str, token: str) -> int:
    buffer, total = bytearray(MIB), 0
    with contextlib.closing(http.client.HTTPConnection(address)) as connection:
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
        response = connection.getresponse()
        assert response.status == 200
        while size := response.readinto(buffer):
            total += size
    return total


def fetch(options: Options) -> None:
    sql = "CREATE TABLE t AS SELECT range AS a, range AS b FROM range(64000000); SELECT 1"
    with one_core_agents(1) as cluster, cluster.between_blocks(sql, {"fragment_size": "1GiB"}) as job:
        (data,) = cluster.shuffle_files()
        config = cluster.directory / "nginx.conf"
        temporary = "".join(
            f"{kind}_temp_path {cluster.directory};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        config.write_text(
            f"""daemon off; master_process off; user root; pid {cluster.directory}/pid; events {{}}
            http {{ {temporary} access_log off; sendfile on; server {{ listen {cluster.host}:8080; root {data.parent}; }} }}"""
        )
        nginx = subprocess.Popen(["nginx", "-e", os.devnull, "-c", config])
        try:
            wait_for((cluster.directory / "pid").exists, "nginx")
            token = hmac.new(cluster.secret.encode(), f"job:{job}".encode(), hashlib.sha256).hexdigest()
            path = f"/v1/shuffle/{job}/0/0-{cluster.job(job)['blocks'][0]['partitions']}/{data.stem}"
            from_agent = partial(drain, cluster.agents[0].config["http"], path, token)
            assert from_agent() > 0.99 * data.stat().st_size
            ours, theirs = medians(
                3 * options.runs, from_agent, partial(drain, f"{cluster.host}:8080", f"/{data.name}", "")
            )
        finally:
            nginx.terminate()
            nginx.wait()
        gigabytes = data.stat().st_size / 1e9
    report(
        "Fetching 1 GB of shuffle output, beside nginx",
        f"{theirs / ours:.0%} ({gigabytes / ours:.1f} GB/s, {gigabytes / theirs:.1f} GB/s)",
        "80%",
    )


def scheduling(options: Options) -> None:
    tasks = 50000
    table = f"CREATE TABLE t AS FROM range({tasks})"
    for what, agent, sql, target in (
        ("empty tasks", ROOT / "bazel-bin/bench/empty_agent", table, ""),
        ("tasks that run a plan", BOBBIN, f"FROM range({tasks}); SELECT 1", ""),
        ("tasks that run a plan and write a shuffle file", BOBBIN, table, "5,000"),
    ):
        with one_core_agents(0) as cluster:
            cluster.start(*(cluster.add_agent(program=agent) for _ in range(2)))
            (time,) = medians(options.runs, partial(submit, cluster, sql, {"fragment_size": 8}))
            assert cluster.job(cluster.get("jobs")[0]["id"])["blocks"][0]["tasks_succeeded"] == tasks
        report(f"Scheduling {what}, with real RPC", f"{tasks / time:,.0f} tasks/s", target)


def simulated(_: Options) -> None:
    def run(tasks: int) -> list[float]:
        return list(
            map(float, subprocess.check_output([ROOT / "bazel-bin/bench/scale", "1000", str(tasks), "2000"]).split())
        )

    (few, *_others), (many, resuming, memory) = run(10_000), run(100_000)
    report("Simulated 1,000 nodes, 100,000 tasks, 2,000 partitions: memory", f"{memory / 1e6:.0f} MB", "500 MB")
    report("The same: the core's time to resume after a restart", f"{resuming:.1f} s", "10 s")
    report(
        "The same: the core's time, over that for 10,000 tasks", f"{many / few:.1f} ({many:.2f} s, {few:.2f} s)", "12"
    )


def idle(_: Options) -> None:
    with one_core_agents() as cluster:
        submit(cluster, "SELECT count(*) FROM range(1000000) GROUP BY range % 7")
        coordinator, agent = (memory_of(daemon.pid) / 1e6 for daemon in (cluster.coordinator, cluster.agents[0]))
    report(
        "Idle resident memory, the process templates apart",
        f"coordinator {coordinator:.0f} MB, agent {agent:.0f} MB",
        "50 MB each",
    )
