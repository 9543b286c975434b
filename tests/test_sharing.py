"""No job harms another: cores, work disks and large nodes."""

import concurrent.futures
import signal

import pytest

from tests.harness.data import ENDLESS, INTACT, SPREAD, R, check_of, shuffled_r, slowly
from tests.harness.live_files import matching
from tests.harness.processes import SANITIZED, paused, state_of, wait_for

ONE_TASK = {"fragment_size": "100000GiB", "task_retries": 0}
TINY = "SELECT count(*) AS n FROM range(10)"


def attempts_of(cluster, job):
    return [attempt["state"] for attempt in cluster.job(job)["attempts"]]


@pytest.mark.parametrize(("memory", "lost"), [("16GiB", []), ("128MiB", ["KILLED"])])
def test_a_short_query_preempts_a_long_task_at_no_charge(start, memory, lost):
    if SANITIZED and lost:
        pytest.skip("a sanitizer multiplies memory use")
    cluster = start(1, agent={"memory": memory})
    long = cluster.submit(ENDLESS, ONE_TASK)
    runner = cluster.busy_container(long)["pid"]
    wait_for(lambda: cluster.job(long)["attempts"][0]["peak_memory_bytes"], "the task's first report")
    assert cluster.csv(TINY) == "n\n10\n"
    wait_for(lambda: attempts_of(cluster, long) == [*lost, "RUNNING"] and state_of(runner) != "T", "it to go on")


def test_a_paused_task_uses_no_core(start):
    cluster = start(1, agent={"memory": "16GiB"})
    first = cluster.submit(ENDLESS, ONE_TASK)
    container = cluster.busy_container(first)
    second = cluster.submit(ENDLESS, ONE_TASK)
    wait_for(lambda: state_of(container["pid"]) == "T", "the first task to be paused")
    assert cluster.get(f"containers/{container['id']}")["paused"]
    assert cluster.get("nodes")[0]["cores_used"] == 1
    for job in (first, second):
        cluster.cli("job", "kill", job)
    cluster.assert_clean()


def test_a_queue_with_fewer_cores_than_a_large_nodes_containers_runs(start):
    cluster = start(1, coordinator={"queues": [{"name": "few", "max_cores": 3}]}, agent={"cores": 16})
    assert cluster.csv(check_of(shuffled_r()), SPREAD) == INTACT
    assert max(container["cores"] for container in cluster.get("containers?all=true")) == 3


@pytest.mark.parametrize("reserve", ["8MiB", "0"])
@pytest.mark.parametrize("fragment_size", ["256KiB", "100GiB"])
def test_only_the_job_that_fills_a_disk_fails(small_disk, start, reserve, fragment_size):
    agent = {"work_dir": str(small_disk() / "w"), "min_free_space": reserve, "cores": 2}
    cluster = start(1, agent=agent)
    neighbour = cluster.submit(ENDLESS, ONE_TASK)
    hog = cluster.submit(
        f"CREATE TABLE t AS SELECT id, repeat(md5(id::VARCHAR), 8) AS s FROM {R}; {check_of('t')}",
        {"fragment_size": fragment_size},
    )
    small = "SELECT count(*) AS n FROM (SELECT id % 5000 FROM 'r/0[01].parquet' GROUP BY 1)"

    def run_small_jobs():
        while not cluster.job(hog)["ended_at"]:
            assert cluster.csv(small, {"partitions": 2, "task_retries": 0}) == "n\n5000\n"

    with concurrent.futures.ThreadPoolExecutor() as clients:
        for client in [clients.submit(run_small_jobs) for _ in range(2)]:
            client.result()
    error = cluster.wait(hog, "FAILED")["error"]
    assert error["code"] == "DISK_ERROR"
    assert f"job {hog} filled the work disk of node node-1" in error["message"]
    assert cluster.csv(small) == "n\n5000\n"
    assert cluster.job(neighbour)["state"] == "RUNNING"


def test_a_queue_caps_the_disk_of_each_job(start):
    cluster = start(coordinator={"queues": [{"name": "lean", "max_job_disk": "20MiB"}]})
    job = cluster.run(f"CREATE TABLE t AS FROM {R}")
    assert (job["disk_bytes"], job["peak_disk_bytes"] // 1000000) == (0, 8)
    assert "max_job_disk of 20" in cluster.error(f"CREATE TABLE t AS SELECT id, md5(id::VARCHAR) FROM {R}")


@pytest.mark.parametrize("agents", [1, 2])
def test_a_chain_of_replacements_keeps_few_steps_on_disk_and_survives_their_loss(start, agents):
    cluster = start(agents)
    steps = "CREATE OR REPLACE TABLE t AS SELECT 999999 - id AS id FROM t;" * 16
    job = cluster.submit(f"CREATE TABLE t AS FROM {R}; {steps} {check_of(f't WHERE {slowly()}')}", SPREAD)
    wait_for(lambda: len(cluster.job(job)["statements"]) == 18, "the last statement")
    with paused(cluster.coordinator.pid):
        wait_for(lambda: len(matching(cluster.home, "node-1/work/shuffle/*/*")) < 5, "old steps to go")
        cluster.agents[0].lose_disk()
    assert cluster.job(job)["peak_disk_bytes"] < 5 * 8000000
    cluster.start(cluster.agents[0])
    assert cluster.result(job) == INTACT


def test_reconnections_use_up_no_budget(start):
    cluster = start(1)
    with cluster.between_blocks(check_of(shuffled_r()), SPREAD) as job:
        for _ in range(25):
            cluster.agents[0].stop()
            cluster.start(cluster.agents[0])
    assert cluster.result(job) == INTACT
    producers = cluster.job(job)["blocks"][0]
    assert producers["attempts"] == producers["tasks"]


def test_after_a_restart_a_job_waits_for_the_only_node_that_is_large_enough(start):
    cluster = start(0)
    job = cluster.submit(TINY, {"container_cores": 4})
    cluster.coordinator.stop(signal.SIGTERM)
    cluster.start(cluster.coordinator, cluster.add_agent())
    wait_for(lambda: "can hold" in (cluster.job(job)["waiting_for"] or ""), "the job to see the small node")
    cluster.start(cluster.add_agent({"cores": 4}))
    assert cluster.result(job) == "n\n10\n"


def test_only_a_query_of_constants_runs_with_no_node(start):
    cluster = start(0)
    waiting = cluster.submit(TINY)
    assert cluster.csv("SET VARIABLE x = 2; SELECT getvariable('x') + 1 AS three") == "three\n3\n"
    assert (cluster.job(waiting)["state"], cluster.job(waiting)["waiting_for"]) == ("QUEUED", "no node is available")
    cluster.start(cluster.add_agent())
    assert cluster.result(waiting) == "n\n10\n"
