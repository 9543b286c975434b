"""What jobs that share a cluster cost each other."""

import math
import statistics
import tempfile
import time
from pathlib import Path

from bench.measure import Options, note, one_core_agents, report, seconds_for, submit
from tests.harness.cluster import Cluster
from tests.harness.processes import cpu_seconds_of, wait_for

CORES = 2
TASK_SECONDS = 60.0
QUERY_PERIOD = 10.0
SAMPLING_SECONDS = 40.0
# Giving up there keeps the suite short.
WORST_SLOWDOWN = 1.5
QUEUED_JOBS = 900
TINY_TASKS = 10000
# `range` makes it need a container.
TINY = "SELECT sum(range) AS total FROM range(1000)"


def start_long_job(cluster: Cluster, rows_per_task: int, tasks: int = CORES) -> str:
    sql = f"SELECT max(md5(range::VARCHAR)) FROM range({tasks * rows_per_task})"
    return cluster.submit(sql, {"fragment_size": 8 * rows_per_task, "speculation": "false"})


def rows_for_a_task(cluster: Cluster, seconds: float) -> int:
    rows = 10_000_000
    trial = cluster.wait(start_long_job(cluster, rows))
    assert trial["blocks"][0]["tasks"] == CORES
    return int(rows * seconds / trial["seconds"])


def await_every_core_held(cluster: Cluster, job: str) -> None:
    def held() -> int:
        return sum(each["job"] == job and bool(each["running"]) for each in cluster.get("containers"))

    wait_for(lambda: held() == CORES, "the long job to hold every core")


def tiny_beside_long(cluster: Cluster, rows_per_task: int) -> None:
    # Should a query wait for a whole task, there must be others to take the core afterwards.
    job = start_long_job(cluster, rows_per_task, 10 * CORES)
    times: list[float] = []
    deadline = time.monotonic() + SAMPLING_SECONDS
    while time.monotonic() < deadline:
        await_every_core_held(cluster, job)
        times.append(seconds_for(lambda: submit(cluster, TINY)))
    cluster.cli("job", "kill", job)
    cluster.wait(job, "KILLED")
    percentile = sorted(times)[math.ceil(0.99 * len(times)) - 1]
    report(
        "A tiny query's 99th percentile, beside minute-long tasks on every core",
        f"{percentile:.2f} s (median {statistics.median(times):.2f} s, of {len(times)})",
        "3 s",
    )


def long_beside_tiny(cluster: Cluster, rows_per_task: int) -> None:
    calm = cluster.wait(start_long_job(cluster, rows_per_task))["seconds"]
    began = time.monotonic()
    job = start_long_job(cluster, rows_per_task)
    queries: list[str] = []
    while not (ended := cluster.get(f"jobs/{job}?wait=100ms")["ended_at"]):
        elapsed = time.monotonic() - began
        if elapsed > WORST_SLOWDOWN * calm:
            cluster.cli("job", "kill", job)
            break
        if elapsed >= (len(queries) + 1) * QUERY_PERIOD:
            queries.append(cluster.submit(TINY))
    for query in queries:
        assert cluster.result(query) == "total\n499500\n"
    if ended:
        disturbed = cluster.wait(job)["seconds"]
        figure = f"{disturbed / calm:.2f} ({disturbed:.1f} s, {calm:.1f} s)"
    else:
        figure = f"over {WORST_SLOWDOWN} (of {calm:.1f} s)"
    report(f"That job's time with one such query every {QUERY_PERIOD:.0f} s, over none", figure, "1.2")


def coordinator_seconds_per_task(cluster: Cluster, runs: int) -> float:
    def run() -> float:
        before = cpu_seconds_of(cluster.coordinator.pid)
        job = cluster.run(f"FROM range({TINY_TASKS}); SELECT 1", {"fragment_size": 8})
        assert job["blocks"][0]["tasks_succeeded"] == TINY_TASKS
        return (cpu_seconds_of(cluster.coordinator.pid) - before) / TINY_TASKS

    return statistics.median(run() for _ in range(runs))


def tasks_beside_a_queue(runs: int) -> None:
    queues = [{"name": "measured"}, {"name": "held", "max_running_jobs": 1}]
    held = {"queue": "held"}
    with (
        tempfile.TemporaryDirectory() as scratch,
        Cluster(Path(scratch), CORES, coordinator={"queues": queues}) as cluster,
        # This job takes the queue's one place, and no core.
        cluster.between_blocks(f"CREATE TABLE t AS FROM range(1); {TINY}", held),
    ):
        alone = coordinator_seconds_per_task(cluster, runs)
        for _ in range(QUEUED_JOBS):
            cluster.submit(TINY, held)
        beside = coordinator_seconds_per_task(cluster, runs)
        assert sum(job["state"] == "QUEUED" for job in cluster.get("jobs?limit=1000")) == QUEUED_JOBS
    report(
        f"The coordinator's CPU per task with {QUEUED_JOBS} jobs queued, over none",
        f"{beside / alone:.2f} ({beside * 1000:.2f} ms, {alone * 1000:.2f} ms)",
        "1.5",
    )


def sharing(options: Options) -> None:
    with one_core_agents(CORES) as cluster:
        rows_per_task = rows_for_a_task(cluster, TASK_SECONDS)
        note(f"a task of {TASK_SECONDS:.0f} s has {rows_per_task:,} rows")
        tiny_beside_long(cluster, rows_per_task)
        long_beside_tiny(cluster, rows_per_task)
    tasks_beside_a_queue(options.runs)
