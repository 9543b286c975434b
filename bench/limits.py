"""Data that is larger than memory, in very many files, or read slowly."""

import time

from bench.measure import MIB, Options, one_core_agents, report, seconds_for
from tests.harness import oracle
from tests.harness.processes import memory_of

CONTAINER = 256 * MIB


def larger_than_memory(_: Options) -> None:
    rows = 5 * CONTAINER // 100
    make = f"SELECT hash(range) AS k, range AS v, md5(range::TEXT) || repeat('x', 52) AS s FROM range({rows})"
    queries = {
        "sort": "COPY (FROM 'in/*.parquet' ORDER BY s) TO 'out/' (FORMAT parquet); SELECT count(*) AS n FROM 'out/*.parquet'",
        "join": "SELECT count(*) AS n FROM 'in/*.parquet' a JOIN 'in/*.parquet' b ON a.k = b.k WHERE a.s || b.s <> ''",
    }
    with one_core_agents() as cluster:
        cluster.run(f"COPY ({make}) TO 'in/' (FORMAT parquet)")
        for name, sql in queries.items():
            job = cluster.run(sql, {"container_memory": CONTAINER, "task_retries": 0})
            assert cluster.result(job["id"]) == f"n\n{rows}\n"
            peak = max(block["peak_memory_bytes"] for block in job["blocks"]) / MIB
            report(
                f"A {name} of 1.25 GiB in 256 MiB containers, with no retry",
                f"{job['seconds']:.1f} s, peak {peak:.0f} MiB",
                "finishes",
            )


def small_files(_: Options) -> None:
    with one_core_agents() as cluster:
        oracle.run("COPY (FROM range(100) t(x)) TO 'one.parquet'", cluster.directory)
        content = (cluster.directory / "one.parquet").read_bytes()
        for number in range(20000):
            (cluster.directory / f"part-{number}.parquet").write_bytes(content)
        sql = "SELECT sum(x) AS total FROM 'part-*.parquet'"
        planning = seconds_for(lambda: cluster.cli("explain", "-c", sql))
        job = cluster.run(sql)
        assert cluster.result(job["id"]) == f"total\n{4950 * 20000}\n"
    figure = f"planned in {planning:.1f} s into {job['blocks'][0]['tasks']} tasks; {job['seconds']:.1f} s in all"
    report("A query over 20,000 small files", figure, "10 s to plan")


def large_result(_: Options) -> None:
    with one_core_agents() as cluster:
        submit = cluster.spawn(
            "submit", "-c", "SELECT range, repeat('x', 991) FROM range(2000000)", "--format", "csv", text=False
        )
        assert submit.stdout
        received = client = 0
        while piece := submit.stdout.read(MIB):
            received += len(piece)
            client = max(client, memory_of(submit.pid, "VmHWM"))
            time.sleep(0.005)
        assert submit.wait() == 0
        coordinator = memory_of(cluster.coordinator.pid, "VmHWM")
    report(
        f"Peak memory for a {received / 1e9:.1f} GB result to a slow reader",
        f"coordinator {coordinator / 1e6:.0f} MB, CLI {client / 1e6:.0f} MB",
        "200 MB each",
    )
