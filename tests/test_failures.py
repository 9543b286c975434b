"""Jobs under the loss of containers, nodes, files and the coordinator."""

import signal
import sqlite3
import time

import pytest

from tests.harness.cluster import bobbin
from tests.harness.data import ENDLESS, INTACT, SPREAD, R, check_of, shuffled_r, slowly
from tests.harness.live_files import matching
from tests.harness.processes import PATIENCE, SANITIZED, descendants, is_running, paused, send, state_of, wait_for

SLOW_MAP = check_of(shuffled_r(before=slowly()))
SLOW_REDUCE = check_of(shuffled_r(after=slowly()))
QUICK = check_of(shuffled_r())
IMPATIENT = {"node_timeout": "8s" if SANITIZED else "1500ms"}
EXACT = {**SPREAD, "speculation": "false"}


def attempts(job, block, state="SUCCEEDED"):
    return [each for each in job["attempts"] if each["block"] == block and each["state"] == state]


def await_progress(cluster, job, block):
    wait_for(lambda: attempts(cluster.job(job), block), f"a task of block {block} to finish")


@pytest.mark.parametrize("how", ["kill", "restart", "signal"])
def test_a_killed_containers_task_is_retried_and_not_charged(cluster, how):
    job = cluster.submit(SLOW_MAP, {"task_retries": 0, "fragment_size": "2MiB"})
    container = cluster.busy_container(job)
    if how == "signal":
        send(container["pid"], signal.SIGKILL)
    elif replacement := cluster.cli("container", how, container["id"]).stdout.strip():
        assert cluster.get(f"containers/{replacement}")["node"] == container["node"]
    assert cluster.result(job) == INTACT
    assert cluster.get(f"containers/{container['id']}")["state"] == "KILLED"
    assert state_of(container["pid"]) == ""
    cluster.assert_clean()


def test_a_crashing_task_is_retried_elsewhere_and_then_given_up(cluster):
    job = cluster.submit(ENDLESS, {"task_retries": 1, "fragment_size": "100000GiB", "speculation": "false"})
    first = cluster.busy_container(job)
    send(first["pid"], signal.SIGABRT)
    other = next(agent.name for agent in cluster.agents if agent.name != first["node"])
    send(cluster.busy_container(job, other)["pid"], signal.SIGABRT)
    failed = cluster.wait(job, "FAILED")
    assert failed["error"]["code"] == "INTERNAL_ERROR"
    assert "task_retries is 1" in failed["error"]["message"]
    assert (failed["failure"]["attempts"], failed["failure"]["node"]) == (2, other)


@pytest.mark.parametrize("speculation", ["true", "false"])
def test_a_frozen_runner_is_overtaken_or_given_up(start, speculation):
    cluster = start(coordinator=IMPATIENT if speculation == "false" else {"node_timeout": "10m"})
    job = cluster.submit(SLOW_MAP, {"fragment_size": "1MiB", "speculation": speculation})
    frozen = cluster.busy_container(job)
    send(frozen["pid"], signal.SIGSTOP)
    assert cluster.result(job) == INTACT
    copies = [each for each in attempts(cluster.job(job), 0) if each["speculative"]]
    assert speculation == "true" or not copies
    assert all(copy["node"] != frozen["node"] for copy in copies)
    cluster.assert_clean()


@pytest.mark.parametrize("key", ["(random() * 1000)::INT", "left(uuid()::VARCHAR, 3)"])
def test_a_rerun_that_deals_rows_differently_redoes_what_was_derived(start, key):
    cluster = start()
    job = cluster.submit(check_of(shuffled_r(key, after=slowly())), {**EXACT, "partitions": 12})
    wait_for(lambda: any(each["node"] == "node-2" for each in attempts(cluster.job(job), 1)), "a consumer to finish")
    cluster.agents[0].lose_disk()
    assert cluster.result(job) == INTACT
    assert "a rerun differs" in cluster.coordinator.log()


@pytest.mark.parametrize("damage", ["delete", "flip", "truncate", "index"])
def test_only_the_producer_of_a_lost_file_reruns(cluster, damage):
    with cluster.between_blocks(QUICK, EXACT) as job:
        path = cluster.shuffle_files()[0]
        data = path.read_bytes()
        path.unlink()
        if damage != "delete":
            at = len(data) - 30 if damage == "index" else len(data) // 2
            path.write_bytes(data[:at] + (b"" if damage == "truncate" else bytes([data[at] ^ 1]) + data[at + 1 :]))
    assert cluster.result(job) == INTACT
    producers = cluster.job(job)["blocks"][0]
    assert producers["attempts"] == producers["tasks"] + 1


@pytest.mark.parametrize("exchange", ["local", "spool"])
def test_empty_outputs_have_no_file_and_are_still_known_after_a_restart(start, exchange):
    cluster = start()
    sql = f"SELECT count(*) AS n FROM {shuffled_r(before='id::VARCHAR IN (7::VARCHAR, 999999::VARCHAR)')}"
    with cluster.between_blocks(sql, {**EXACT, "exchange": exchange}) as job:
        assert len(cluster.shuffle_files() + matching(cluster.home, "spool/*/*/*")) == 2
        cluster.coordinator.stop()
    cluster.start(cluster.coordinator)
    assert cluster.result(job) == "n\n2\n"
    producers = cluster.job(job)["blocks"][0]
    assert producers["attempts"] == producers["tasks"] > 2


def test_lost_output_is_recomputed_as_far_up_as_needed(start):
    cluster = start()
    job = cluster.submit(f"CREATE TABLE t AS FROM {shuffled_r()}; {check_of(f't WHERE {slowly()}')}", EXACT)
    await_progress(cluster, job, 2)
    for agent in cluster.agents:
        agent.lose_disk()
    cluster.start(*cluster.agents)
    assert cluster.result(job) == INTACT
    assert all(block["attempts"] >= 2 * block["tasks"] for block in cluster.job(job)["blocks"][:2])


def test_with_a_spool_a_lost_node_reruns_no_finished_task(start):
    cluster = start()
    with cluster.between_blocks(QUICK, {**EXACT, "exchange": "spool"}) as job:
        cluster.agents[0].lose_disk()
    assert cluster.result(job) == INTACT
    assert all(block["attempts"] == block["tasks"] for block in cluster.job(job)["blocks"][:1])
    cluster.assert_clean()


def test_a_restarted_agent_keeps_its_finished_output(start):
    cluster = start()
    with cluster.between_blocks(QUICK, EXACT) as job:
        for agent in cluster.agents:
            agent.stop()
        cluster.start(*cluster.agents)
    assert cluster.result(job) == INTACT
    producers = cluster.job(job)["blocks"][0]
    assert producers["attempts"] == producers["tasks"]
    cluster.assert_clean()


@pytest.mark.parametrize("when", ["in a block", "between blocks"])
@pytest.mark.parametrize("returns", [True, False])
def test_losing_every_agent_never_hangs(start, when, returns):
    cluster = start(coordinator={} if returns else {"no_node_timeout": "1s"})
    if when == "in a block":
        cluster.busy_container(job := cluster.submit(SLOW_MAP, SPREAD))
        for agent in cluster.agents:
            agent.stop()
    else:
        with cluster.between_blocks(QUICK, SPREAD) as job:
            for agent in cluster.agents:
                agent.stop()
    wait_for(lambda: (each := cluster.job(job))["waiting_for"] or each["error"], "the job to notice")
    if returns:
        cluster.start(cluster.agents[0])
        assert cluster.result(job) == INTACT
    else:
        assert "no node has been available" in cluster.wait(job, "FAILED")["error"]["message"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_job_submitted_as_an_agent_dies_finishes_and_the_agent_is_fenced(start, number):
    cluster = start(coordinator=IMPATIENT)
    send(cluster.agents[0].pid, number)
    assert cluster.csv(QUICK, SPREAD) == INTACT
    wait_for(lambda: cluster.get("nodes/node-1")["state"] == "LOST", "the node to be lost")
    if number == signal.SIGSTOP:
        send(cluster.agents[0].pid, signal.SIGCONT)
        wait_for(lambda: cluster.get("nodes/node-1")["state"] == "RUNNING", "the node to rejoin")
        assert cluster.run(SLOW_MAP, SPREAD)["blocks"][0]["nodes"] == ["node-1", "node-2"]
        cluster.assert_clean()


def test_no_descendant_or_zombie_is_left(start):
    cluster = start(1)
    agent = cluster.agents[0]
    job = cluster.submit(ENDLESS)
    for victim in (lambda runner: runner, lambda _: agent.template()):
        runner = cluster.busy_container(job)
        send(victim(runner["pid"]), signal.SIGKILL)
        wait_for(
            lambda runner=runner: (
                state_of(runner["pid"]) == "" and cluster.get(f"containers/{runner['id']}")["ended_at"]
            ),
            "it to be reaped",
        )
    runner = cluster.busy_container(job)["pid"]
    family = descendants(agent.pid)
    agent.stop()
    wait_for(lambda: not any(map(is_running, family)) and state_of(runner) == "", "the agent's descendants to go")


def test_a_planner_that_dies_costs_one_job(cluster):
    job = cluster.submit(ENDLESS)
    cluster.busy_container(job)
    send(cluster.coordinator.template(), signal.SIGKILL)
    assert "planner was killed" in cluster.wait(job, "FAILED")["error"]["message"]
    assert cluster.csv(QUICK) == INTACT


def test_clean_up_reaches_a_node_that_was_down(start):
    cluster = start()
    failing = f"SELECT error('no') FROM {shuffled_r()}"
    jobs = [cluster.submit(sql, SPREAD) for sql in (QUICK, failing)]
    jobs += [cluster.submit([check_of(R), failing][number % 2]) for number in range(17)]
    for job in jobs:
        cluster.wait(job, None)
    last = cluster.submit(f"CREATE TABLE t AS FROM {R} WHERE {slowly(rounds=1)}; {ENDLESS}", SPREAD)
    wait_for(
        lambda: (
            len(cluster.job(last)["statements"]) == 2 and matching(cluster.agents[0].work_dir, f"shuffle/{last}/*/*")
        ),
        "output on the node",
    )
    cluster.agents[0].stop()
    cluster.cli("job", "kill", last)
    cluster.start(cluster.agents[0])
    cluster.assert_clean()


@pytest.mark.parametrize("exchange", ["local", "spool"])
def test_a_restarted_coordinator_keeps_finished_work_and_clients_reconnect(start, exchange):
    cluster = start()
    earlier = cluster.run("SELECT 42 AS kept")["id"]
    flags = ["--set", "partitions=8", "--set", f"exchange={exchange}", "--set", "speculation=false", "--format", "csv"]
    submit = cluster.spawn("submit", "-c", SLOW_REDUCE, "--idempotency-key", "k", *flags)
    job = submit.stderr.readline().split()[-1]
    await_progress(cluster, job, 1)
    cluster.coordinator.stop()
    cluster.start(cluster.coordinator)
    assert cluster.cli("submit", "-c", SLOW_REDUCE, "--idempotency-key", "k", "--detach").stdout == job + "\n"
    assert (submit.communicate(timeout=PATIENCE)[0], submit.returncode) == (INTACT, 0)
    producers = cluster.job(job)["blocks"][0]
    assert producers["attempts"] == producers["tasks"]
    assert cluster.result(earlier) == "kept\n42\n"
    assert [each["id"] for each in cluster.get("jobs")] == [job, earlier]
    cluster.assert_clean()


def test_a_restart_rebuilds_the_scripts_session(start):
    cluster = start(coordinator={"queues": [{"name": "one", "max_running_jobs": 1}]})
    job = cluster.submit(
        f"""CREATE TYPE side AS ENUM (SELECT DISTINCT 's' || id % 2 FROM {R} ORDER BY 1); SET TimeZone = 'Asia/Tokyo';
            SET VARIABLE salt = (SELECT (random() * 1e9)::BIGINT + min(id) FROM {R}); CREATE MACRO plain(x) AS x - getvariable('salt');
            CREATE TABLE t AS SELECT id + getvariable('salt') AS x, 's1'::side AS s FROM {R} WHERE id > 0;
            INSERT INTO t VALUES (getvariable('salt'), 's0'); CREATE VIEW v AS SELECT plain(x) AS id FROM t;
            FROM v WHERE {slowly()} AND id < 0; {check_of("v WHERE hour(to_timestamp(id // 9999999)) = 9")}""",
        SPREAD,
    )
    queued = cluster.submit("SELECT 1 AS one")
    wait_for(lambda: len(cluster.job(job)["statements"]) >= 8, "the slow statement")
    cluster.coordinator.stop()
    cluster.start(cluster.coordinator)
    assert cluster.result(job) == INTACT
    assert cluster.result(queued) == "one\n1\n"


def test_a_paused_coordinator_loses_no_node(start):
    cluster = start(coordinator=IMPATIENT)
    job = cluster.submit(SLOW_MAP, SPREAD)
    cluster.busy_container(job)
    with paused(cluster.coordinator.pid):
        time.sleep(3)  # The pause is the fault: it must outlast node_timeout.
    assert cluster.result(job) == INTACT
    assert "node lost" not in cluster.coordinator.log()


def test_a_timeout_kills_the_job_also_across_a_restart(start):
    cluster = start()
    job = cluster.cli("submit", "-c", ENDLESS, "--timeout", "1s", "--detach").stdout.strip()
    cluster.coordinator.stop()
    cluster.start(cluster.coordinator)
    assert "timeout" in cluster.cli("job", "wait", job, status=1).stderr
    assert cluster.job(job)["state"] == "KILLED"
    cluster.assert_clean()


def test_a_state_directory_in_use_or_from_the_future_is_refused_untouched(start):
    cluster = start(0)
    command = [
        "coordinator",
        "--config",
        cluster.coordinator.directory / "coordinator.yaml",
        "--http",
        "127.0.0.1:0",
        "--rpc",
        "127.0.0.1:0",
    ]
    assert "already in use" in bobbin(*command, status=2).stderr
    assert cluster.coordinator.stop(signal.SIGTERM) == 0
    journal = sqlite3.connect(cluster.state_dir / "journal.sqlite")
    journal.execute("PRAGMA user_version = 99")
    journal.close()

    def snapshot():
        return {path: path.read_bytes() for path in cluster.state_dir.rglob("*") if path.is_file()}

    before = snapshot()
    assert "format version 99" in bobbin(*command, status=2).stderr
    assert snapshot() == before
