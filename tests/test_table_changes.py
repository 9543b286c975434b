"""Statements that change a script's tables, against plain DuckDB. BOBBIN_CASES and BOBBIN_FIRST_SEED widen it."""

import os

import duckdb
import pytest

from tests.harness import oracle
from tests.harness.changes import make_script
from tests.harness.data import INTACT, SHUFFLED, SPREAD, R, check_of
from tests.harness.processes import wait_for

FIRST = int(os.environ.get("BOBBIN_FIRST_SEED", "0"))
CASES = int(os.environ.get("BOBBIN_CASES", "30"))
TABLE = "CREATE TABLE t AS SELECT range::INT AS id, range % 3 AS k FROM range(9);"


@pytest.mark.parametrize("seed", range(FIRST, FIRST + CASES))
def test_a_generated_script_matches_duckdb(cluster, same_as_duckdb, seed):
    script, breaks_constraint = make_script(seed)
    settings = [{}, {**SHUFFLED, "fragment_size": "16KiB"}][seed % 2]
    if breaks_constraint:
        assert "Constraint Error" in cluster.error(script, settings)
    else:
        same_as_duckdb(script, settings)


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE t SET k = 9 WHERE id % 2 = 0; DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (-1, 0); FROM t",
        "ALTER TABLE t ADD c TEXT DEFAULT 'x'; ALTER TABLE t DROP k; ALTER TABLE t RENAME id TO n; FROM t",
        "ALTER TABLE t RENAME TO u; CREATE TABLE t (a INT); SELECT count(*), (SELECT count(*) FROM t) FROM u",
        "BEGIN; DROP TABLE t; CREATE TABLE t AS SELECT 1 AS x; CREATE VIEW v AS FROM t; ROLLBACK; FROM t",
        "CREATE INDEX i ON t (k); SELECT rowid, * FROM t WHERE k = 1",
        "PREPARE q AS SELECT id FROM t WHERE k = ? AND id > ?; DELETE FROM t WHERE id = 7; EXECUTE q(1, 1)",
        "PREPARE put AS INSERT INTO t VALUES ($1, $1 + 1); EXECUTE put(20); EXECUTE put(30); FROM t",
        "CREATE SEQUENCE s; CREATE TABLE u AS SELECT nextval('s') AS n, id FROM t; SELECT *, currval('s') FROM u",
        "SELECT bitstring_agg(id) FROM t WHERE k > 0",
        "FROM json_execute_serialized_sql(json_serialize_sql('SELECT count(*) FROM t'))",
        "PRAGMA table_info('t')",
        "SET integer_division = true; SELECT id / 2, 7 / 2 FROM t",
        "SET default_order = 'DESC'; SELECT list_sort([id, 5, NULL]) FROM t ORDER BY id",
        "SELECT sum(id) OVER w FROM t WINDOW w AS (); SELECT max(id) OVER w FROM t WINDOW w AS ()",
        "ATTACH ':memory:' AS m; CREATE TABLE m.u AS FROM t; USE m; DELETE FROM u WHERE k = 0; FROM u",
    ],
)
def test_a_statement_has_duckdbs_meaning(same_as_duckdb, sql):
    same_as_duckdb(TABLE + sql)


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("INSERT INTO t VALUES (20, 1) RETURNING id + k AS n", "n\n21\n"),
        ("UPDATE t SET k = 7 WHERE id = 2 RETURNING *", "id,k\n2,7\n"),
        ("DELETE FROM t WHERE id > 6 RETURNING id", "id\n7\n8\n"),
        (
            "MERGE INTO t USING (VALUES (1)) s(id) USING (id) WHEN MATCHED THEN DELETE RETURNING merge_action, id",
            "merge_action,id\nDELETE,1\n",
        ),
    ],
)
def test_returning_gives_the_changed_rows(cluster, sql, rows):
    assert cluster.csv(TABLE + sql) == rows


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE TABLE u (id INT PRIMARY KEY); INSERT INTO u VALUES (1); INSERT INTO u SELECT id FROM t",
        "CREATE TABLE u (a INT, b INT, UNIQUE (a, b)); INSERT INTO u FROM t; UPDATE u SET a = 0",
        "CREATE TABLE u (id INT CHECK (id < 8)); INSERT INTO u SELECT id FROM t",
        "CREATE UNIQUE INDEX i ON t (k)",
        "ALTER TABLE t ADD PRIMARY KEY (k)",
        "INSERT INTO t VALUES (NULL, 1); ALTER TABLE t ALTER id SET NOT NULL",
        "CREATE TABLE p (id INT PRIMARY KEY); CREATE TABLE c (id INT REFERENCES p); INSERT INTO c VALUES (1)",
    ],
)
def test_a_constraint_is_enforced(cluster, sql):
    with pytest.raises(duckdb.ConstraintException):
        oracle.run(TABLE + sql, cluster.directory)
    assert "Constraint Error" in cluster.error(TABLE + sql, SHUFFLED)


def test_a_large_change_is_spread(cluster):
    sql = f"""CREATE TABLE t (id BIGINT PRIMARY KEY); INSERT INTO t SELECT -id FROM {R}; UPDATE t SET id = -id;
              DELETE FROM t USING {R} r WHERE t.id = r.id * 2; INSERT OR IGNORE INTO t FROM {R}; {check_of("t")}"""
    job = cluster.run(sql, SPREAD)
    assert cluster.result(job["id"]) == INTACT
    assert all(block["tasks"] > 1 for block in job["blocks"] if block["rows_out"] > 100000)


def test_a_rollback_says_that_files_stay(cluster):
    (warning,) = cluster.run("BEGIN; COPY (SELECT 1) TO 'kept.csv'; ROLLBACK")["warnings"]
    assert warning["code"] == "NOT_ROLLED_BACK" and "kept.csv" in warning["message"]
    assert (cluster.directory / "kept.csv").exists()


def test_a_transaction_resumes_after_a_restart(start):
    cluster = start()
    sql = f"""CREATE SEQUENCE s; CREATE TABLE t AS FROM {R}; BEGIN; DELETE FROM t WHERE id % 2 = 0;
              INSERT INTO t SELECT nextval('s') FROM range(5); COPY (SELECT 1) TO 'reached.csv';
              SELECT max(md5(id::TEXT || range)) FROM {R}, range(9); ROLLBACK;
              SELECT count(*) AS n, nextval('s') AS next FROM t"""
    job = cluster.submit(sql)
    wait_for((cluster.directory / "reached.csv").exists, "the middle of the transaction")
    cluster.coordinator.stop()
    cluster.start(cluster.coordinator)
    assert cluster.result(job) == "n,next\n1000000,6\n"
