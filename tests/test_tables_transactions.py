"""Transactions on tables: what they see, how they conflict, and what crashes leave of them."""

import concurrent.futures
import contextlib
import os
import shutil
import signal
import sqlite3

import psycopg
import pyarrow as pa
import pytest

from tests.harness.cluster import Cluster
from tests.harness.live_files import matching
from tests.harness.processes import wait_for


def unused_data(lake):
    tables = [name for _, name in lake.peer.list_tables("main")]
    used = {
        task.file.file_path.removeprefix("file://")
        for table in map(lake.table, tables)
        for snapshot in table.snapshots()
        for task in table.scan(snapshot_id=snapshot.snapshot_id).plan_files()
    }
    return set(map(str, matching(lake.cluster.directory, "warehouse/*/*/data/*/*"))) - used


def test_a_script_commits_several_tables_at_once_or_none(lake):
    lake.run("CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b (n INT)")
    move = "USE lake; BEGIN; CREATE TEMP TABLE held AS FROM a; DELETE FROM a; INSERT INTO b FROM held; UPDATE b SET n = n + 1;"
    lake.cluster.run(move + "ROLLBACK")
    assert "stop" in lake.cluster.error(move + "SELECT error('stop') FROM b; COMMIT")
    assert [warning["code"] for warning in lake.cluster.run(move)["warnings"]] == ["NOT_COMMITTED"]
    assert "read-only" in lake.cluster.error("BEGIN TRANSACTION READ ONLY; DELETE FROM lake.a")
    assert lake.rows("FROM a") == [(1,)] and not lake.rows("FROM b") and not unused_data(lake)
    lake.cluster.run(move + "COMMIT")
    assert lake.rows("FROM b") == [(2,)] and not lake.rows("FROM a")


def test_a_connection_sees_one_moment_and_its_own_writes(lake):
    lake.run("CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT 1 AS n")
    with lake.connect() as other:
        other.execute("BEGIN; FROM a")
        lake.run("UPDATE a SET n = 2; UPDATE b SET n = 2")
        assert other.execute("FROM b").fetchall() == [(1,)]
        other.execute("COMMIT; BEGIN; INSERT INTO a VALUES (3); SAVEPOINT s; INSERT INTO a VALUES (4); DROP TABLE b")
        with pytest.raises(psycopg.errors.UndefinedTable):
            other.execute("FROM b")
        other.execute("ROLLBACK TO s")
        assert other.execute("SELECT sum(n) FROM a").fetchall() == [(5,)] and lake.rows("FROM a") == [(2,)]
        other.execute("COMMIT; BEGIN; INSERT INTO b VALUES (9)")
        other.close()
    assert "22P02" in lake.error("INSERT INTO b VALUES (5); INSERT INTO b VALUES ('x')")
    assert lake.rows("FROM a UNION ALL FROM b ORDER BY 1") == [(2,), (2,), (3,)]
    lake.connection.close()
    lake.connection = lake.connect()
    wait_for(lambda: not unused_data(lake), "the files of the rolled back transactions to go")


@pytest.mark.parametrize(
    ("ours", "theirs", "conflicts"),
    [
        ("UPDATE t SET n = 1 WHERE p = 0", "UPDATE t SET n = 2 WHERE p = 0", True),
        ("UPDATE t SET n = 1 WHERE p = 0", "UPDATE t SET n = 2 WHERE p = 1", False),
        ("DELETE FROM t WHERE p = 0", "INSERT INTO t VALUES (0, 7)", True),
        ("INSERT INTO t VALUES (0, 7)", "DELETE FROM t", False),
        ("INSERT INTO t SELECT 5, count(*) FROM t WHERE p = 5", "INSERT INTO t VALUES (5, 0)", True),
        ("INSERT INTO u SELECT sum(n) FROM t", "UPDATE t SET n = (SELECT count(*) + 1 FROM u)", True),
        ("INSERT INTO t VALUES (0, NULL)", "ALTER TABLE t ALTER n SET NOT NULL", True),
        ("ALTER TABLE t ALTER n SET NOT NULL", "INSERT INTO t VALUES (0, NULL)", True),
        ("INSERT INTO t VALUES (0, 7)", "DROP TABLE t; CREATE TABLE t (p INT, n INT)", True),
        ("CREATE TABLE v (a INT)", "CREATE VIEW v AS SELECT 1", True),
    ],
)
def test_transactions_are_serialisable(lake, ours, theirs, conflicts):
    lake.run(
        "CREATE TABLE t (p INT, n INT); ALTER TABLE t SET PARTITIONED BY (p); INSERT INTO t VALUES (0, 0), (1, 0); CREATE TABLE u (n INT)"
    )
    with lake.connect() as connection:
        connection.execute("BEGIN;" + ours)
        lake.run(theirs)
        with pytest.raises(psycopg.errors.SerializationFailure) if conflicts else contextlib.nullcontext():
            connection.execute("COMMIT")
        assert connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
    assert not [path for path in unused_data(lake) if "DROP" not in theirs]


@pytest.mark.parametrize("lake", ["directory", "postgres"], indirect=True)
def test_no_write_is_lost_to_a_second_cluster_or_an_outside_writer(lake):
    lake.run("CREATE TABLE t AS SELECT 0 AS k, 0 AS n")
    shared = {
        key: value
        for key, value in lake.cluster.coordinator.config.items()
        if key.startswith(("warehouse", "catalog", "s3_"))
    }

    def work(cluster):
        for _ in range(4):
            cluster.run("UPDATE lake.t SET n = n + 1 WHERE k = 0; INSERT INTO lake.t VALUES (1, 1)")

    with Cluster(lake.cluster.directory, 1, shared) as second, concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [lake.cluster, second] * 2))
    assert lake.rows("SELECT k, sum(n) FROM t GROUP BY k ORDER BY k") == [(0, 16), (1, 16)]
    lake.run("BEGIN; UPDATE t SET n = n + 1 WHERE k = 0")
    lake.table("t").overwrite(pa.table({"k": pa.array([0], pa.int32()), "n": pa.array([100], pa.int32())}), "k == 0")
    assert lake.error("COMMIT").startswith("40001")
    assert lake.value("SELECT n FROM t WHERE k = 0") == 100


SCRIPT = """USE lake; UPDATE t SET n = n + 1; BEGIN; INSERT INTO t VALUES (10); INSERT INTO log SELECT sum(n) FROM t; COMMIT;
    ALTER TABLE log ADD more INT; SELECT (SELECT sum(n) FROM t) AS total, (SELECT list(n) FROM log) AS logged"""


def test_a_commit_happens_once_whichever_step_kills_the_coordinator(lake):
    cluster, coordinator = lake.cluster, lake.cluster.coordinator
    command = coordinator.command
    shim = os.environ.get("BOBBIN_CRASH_SHIM", str(cluster.program.parents[1] / "tests/libcrash_shim.so"))
    for step in range(1, 100):
        cluster.run("CREATE OR REPLACE TABLE lake.t AS SELECT 0 AS n; CREATE OR REPLACE TABLE lake.log (n INT)")
        coordinator.stop()
        coordinator.command = [
            "env",
            f"LD_PRELOAD={shim}",
            f"CRASH_BELOW={cluster.directory}/warehouse",
            f"CRASH_AT_STEP={step}",
            *command,
        ]
        cluster.start(coordinator)
        with contextlib.suppress(OSError):
            cluster.run(SCRIPT, idempotency_key=str(step))
            break
        assert coordinator.process.wait() == -signal.SIGKILL
        coordinator.command = command
        cluster.start(coordinator)
        assert cluster.csv(SCRIPT, idempotency_key=str(step)) == "total,logged\n11,[11]\n", step
    assert 6 < step < 99


@pytest.mark.parametrize("has_landed", [False, True])
def test_a_commit_happens_once_when_the_coordinator_dies_at_the_catalog(lake, has_landed):
    lake.run("CREATE TABLE t AS SELECT 0 AS n")
    cluster, warehouse = lake.cluster, lake.cluster.directory / "warehouse"
    with contextlib.closing(sqlite3.connect(warehouse / "catalog.sqlite")) as catalog:
        catalog.execute("BEGIN IMMEDIATE")
        job = cluster.submit("UPDATE lake.t SET n = n + 1")
        wait_for(lambda: matching(warehouse, "main/t/metadata/00001-*.json"), "the next metadata")
        if has_landed:
            # The journal is put back as it was, so the coordinator does not know that its commit has landed.
            shutil.copytree(cluster.state_dir, cluster.home / "earlier")
            catalog.rollback()
            cluster.wait(job)
        cluster.coordinator.stop()
    if has_landed:
        shutil.rmtree(cluster.state_dir)
        (cluster.home / "earlier").rename(cluster.state_dir)
    with Cluster(cluster.directory, 1, {"warehouse": str(warehouse)}) as second:
        second.run("UPDATE lake.t SET n = n + 10; CALL expire_snapshots('lake.t', now())")
    cluster.start(cluster.coordinator)
    cluster.wait(job)
    assert cluster.csv("FROM lake.t") == "n\n11\n"
