"""The journal: what goes on without it, how it grows, and jobs that resume under another version."""

import concurrent.futures
import contextlib
import os
import signal
import sqlite3

import pytest

from tests.harness import oracle
from tests.harness.data import ENDLESS, INTACT, SPREAD, R, check_of, shuffled_r, slowly
from tests.harness.processes import SANITIZED, wait_for


@contextlib.contextmanager
def journal_of(cluster):
    """Stops the coordinator while the test looks at its journal."""
    cluster.coordinator.stop(signal.SIGTERM)
    with contextlib.closing(sqlite3.connect(cluster.state_dir / "journal.sqlite")) as journal, journal:
        yield journal
    cluster.start(cluster.coordinator)


def test_heartbeats_tasks_and_look_ups_go_on_while_a_sync_hangs(start, tmp_path):
    cluster = start(coordinator={"node_timeout": "8s" if SANITIZED else "1500ms"})
    earlier = cluster.run("SELECT 42 AS kept")["id"]
    hold = tmp_path / "hold"
    cluster.coordinator.stop(signal.SIGTERM)
    shim = [f"LD_PRELOAD={os.environ['BOBBIN_SLOW_SYNC_SHIM']}", f"HOLD_SYNCS_WHILE={hold}"]
    cluster.coordinator.command = ["env", *shim, *cluster.coordinator.command]
    cluster.start(cluster.coordinator)

    script = f"CREATE TABLE t AS FROM {shuffled_r()}; {check_of(f't WHERE {slowly()}')}"
    with concurrent.futures.ThreadPoolExecutor() as clients:
        try:
            with cluster.between_blocks(script, {**SPREAD, "exchange": "spool"}) as job:
                hold.touch()
                submission = clients.submit(cluster.submit, "SELECT 1 AS one")
                wait_for((tmp_path / "hold.held").exists, "the submission's sync to hang")
            wait_for(lambda: cluster.job(job)["result_rows"], "the other job's statements to finish")
            assert cluster.result(earlier) == "kept\n42\n"
            assert [each["id"] for each in cluster.get("jobs")] == [job, earlier]
            assert not submission.done()
            assert cluster.job(job)["state"] == "RUNNING"
        finally:
            hold.unlink(missing_ok=True)
        assert cluster.result(submission.result()) == "one\n1\n"
    assert cluster.result(job) == INTACT
    assert "node lost" not in cluster.coordinator.log()


def test_the_journal_grows_with_tasks_and_not_with_their_partitions(start):
    cluster = start()

    def bytes_per_task(partitions):
        with cluster.between_blocks(check_of(shuffled_r()), {"fragment_size": "1KiB", "partitions": partitions}) as job:
            tasks = cluster.job(job)["blocks"][0]["tasks"]
            with journal_of(cluster) as journal:
                sizes = [size for (size,) in journal.execute("SELECT length(record) FROM records ORDER BY 1")]
        cluster.cli("job", "kill", job)
        assert len(sizes) > tasks > 10
        return sizes[len(sizes) // 2]

    assert bytes_per_task(2000) == bytes_per_task(20)


def resume_under_another_version(cluster, script):
    """The script's last statement must take a while."""
    job = cluster.submit(script, SPREAD)
    wait_for(lambda: len(cluster.job(job)["statements"]) == script.count(";") + 1, "the last statement")
    with journal_of(cluster) as journal:
        stamped = journal.execute("SELECT position, record FROM records WHERE instr(record, ?)", [b"DuckDB v1."])
        ((position, record),) = stamped.fetchall()
        other = record.replace(b"DuckDB v1.", b"DuckDB v0.")
        journal.execute("UPDATE records SET record = ? WHERE position = ?", [other, position])
    return job


def test_a_job_that_resumes_under_another_version_plans_again_and_repeats_no_commit(start):
    cluster = start()
    job = resume_under_another_version(
        cluster,
        f"""SET VARIABLE step = (SELECT min(id) + 2 FROM {R}); CREATE TABLE t AS FROM {R};
            COPY (SELECT id, id % getvariable('step') AS p FROM t) TO 'out' (FORMAT parquet, PARTITION_BY p, APPEND);
            CREATE TABLE late AS SELECT id, random() AS x FROM t; {check_of(f"late WHERE {slowly()}")}""",
    )
    assert cluster.result(job) == INTACT
    assert "planning again" in cluster.coordinator.log()
    assert oracle.answer(check_of("'out/*/*.parquet'"), cluster.directory) == INTACT
    assert [statement["number"] for statement in cluster.job(job)["statements"]] == [1, 2, 3, 4, 5]
    cluster.assert_clean()


@pytest.mark.parametrize("table", ["FROM 'balance.csv'", "SELECT (random() * 1e9)::INT AS n"])
def test_it_fails_rather_than_contradict_what_it_has_published(start, table):
    cluster = start()
    (cluster.directory / "balance.csv").write_text("n\n100\n")
    job = resume_under_another_version(
        cluster, f"CREATE TABLE t AS {table}; COPY (SELECT n + 1 AS n FROM t) TO 'balance.csv'; {ENDLESS}"
    )
    published = (cluster.directory / "balance.csv").read_text()
    error = cluster.wait(job, "FAILED")["error"]
    assert error["code"] == "NOT_REPRODUCIBLE"
    assert "statement 1 had to run again" in error["message"]
    assert (cluster.directory / "balance.csv").read_text() == published
