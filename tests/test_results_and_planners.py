"""One job's result, planner or wide exchange costs the others nothing."""

import os
import re

import pytest

from tests.harness.processes import PATIENCE, SANITIZED, bytes_read_by, children, paused, wait_for

TINY = "SELECT sum(range) AS total FROM range(1000)"
TINY_ANSWER = "total\n499500\n"


def result_of(mebibytes):
    """A query with 1,024 rows to the MiB."""
    return f"SELECT repeat(md5(range::VARCHAR), 32) AS s FROM range({1024 * mebibytes})"


def kept_results(cluster):
    return set(os.listdir(cluster.state_dir / "jobs"))


def served_by(cluster, agent):
    _, metrics = cluster.request(f"http://{agent.config['http']}/metrics")
    return float(re.search(r"^bobbin_agent_fetched_bytes_total (\S+)", metrics, re.MULTILINE)[1])


def test_a_large_result_evicts_nothing_and_reaches_a_slow_client(start):
    cluster = start(1, coordinator={"results_size": "20MiB"})
    small = {cluster.run(result_of(2))["id"] for _ in range(3)}
    just_under = cluster.run(result_of(18))["id"]
    assert just_under in kept_results(cluster)
    with cluster.spawn("submit", "-c", result_of(60), "--format", "csv") as client:
        assert client.stdout.readline() == "s\n"
        wait_for(lambda: kept_results(cluster) <= small, "the large results to go")
        assert client.poll() is None
        assert sum(1 for _ in client.stdout) == 60 * 1024
        assert client.wait(PATIENCE) == 0
    for job in small:
        assert cluster.result(job).count("\n") == 2 * 1024 + 1
    assert "results_size" in cluster.cli("job", "result", just_under, status=1).stderr


def test_a_result_that_would_eat_into_min_free_space_fails_before_it_is_copied(small_disk, start):
    cluster = start(1, coordinator={"state_dir": str(small_disk(96) / "state")})
    kept = cluster.run(TINY)["id"]
    error = cluster.wait(cluster.submit(result_of(72)), "FAILED")["error"]
    assert error["code"] == "DISK_ERROR" and "min_free_space" in error["message"] and "COPY" in error["message"]
    assert served_by(cluster, cluster.agents[0]) < 1 << 20
    assert cluster.result(kept) == TINY_ANSWER

    # Each of these fits, and no two do.
    large = [cluster.submit(result_of(18)) for _ in range(3)]
    while not all(cluster.job(job)["ended_at"] for job in large):
        assert cluster.csv(TINY) == TINY_ANSWER
    errors = [cluster.job(job)["error"] for job in large]
    assert None in errors and all("COPY" in error["message"] for error in errors if error)
    assert len(kept_results(cluster) & set(large)) == 1
    assert cluster.csv(TINY) == cluster.result(kept) == TINY_ANSWER


@pytest.mark.skipif(SANITIZED, reason="a sanitizer multiplies memory use")
def test_the_largest_planner_pays_for_the_total_and_many_modest_ones_do_not(start):
    cluster = start(1, coordinator={"total_planner_memory": "128MiB", "node_timeout": "5m"})
    with paused(cluster.agents[0].template()):
        modest = [cluster.submit(TINY) for _ in range(31)]
        wait_for(lambda: all(cluster.job(job)["blocks"] for job in modest), "the modest jobs to be planned")
        assert len(children(cluster.coordinator.template())) == len(modest)
        hog = cluster.submit("SET VARIABLE x = repeat(repeat('x', 1000000), 2000)")
        error = cluster.wait(hog, "FAILED")["error"]
    assert error["code"] == "OUT_OF_MEMORY" and "total_planner_memory" in error["message"]
    assert {cluster.result(job) for job in modest} == {TINY_ANSWER}


def test_an_agent_reads_little_more_than_it_serves_of_a_wide_exchange(start):
    cluster = start(1)
    agent = cluster.agents[0]
    groups = "SELECT hash(range) AS k FROM range(900000) GROUP BY 1"
    before = bytes_read_by(agent.pid)
    job = cluster.run(f"SELECT count(*) AS n FROM ({groups})", {"fragment_size": 8 * 3000, "partitions": 300})
    read = bytes_read_by(agent.pid) - before
    assert cluster.result(job["id"]) == "n\n900000\n"
    assert [block["tasks"] for block in job["blocks"][:2]] == [300, 300]
    assert read <= 3 * served_by(cluster, agent)
