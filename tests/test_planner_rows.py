"""Rows that the planner computes: answers that need no container, and large values that travel in a plan."""

import hashlib
import random

import pytest

from tests.harness.cluster import bobbin
from tests.harness.data import R

CONSTANT = [
    "SELECT 1",
    "SELECT 1 WHERE false",
    "SELECT a, sum(b), rank() OVER (ORDER BY a) FROM (VALUES (1, 2.5), (1, NULL), (2, 3)) t(a, b) GROUP BY a ORDER BY a",
    "WITH c AS MATERIALIZED (VALUES (1), (2)) FROM c x WHERE col0 < (SELECT max(col0) FROM c WHERE col0 <> x.col0)",
    "SELECT unnest([1, 2]) AS a, b FROM unnest(['x']) t(b)",
    "SET TimeZone = 'Asia/Kathmandu'; SET VARIABLE v = 7; SELECT to_timestamp(getvariable('v')) AS t",
    "SELECT 1 AS unused; SELECT 2 AS used",
    f"DESCRIBE FROM {R}",
    "CREATE TABLE t (a INT); CREATE VIEW v AS FROM t; SHOW TABLES",
    "CREATE TABLE t (a INT); SHOW ALL TABLES",
    "CREATE TABLE t (a INT); SELECT table_name, column_count FROM duckdb_tables()",
    "CREATE TABLE t (a INT); SELECT column_name, data_type FROM information_schema.columns WHERE table_name = 't'",
]
TEN = "(VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9))"


@pytest.mark.parametrize("sql", CONSTANT)
def test_constants_and_the_catalog_need_no_container(same_as_duckdb, sql):
    assert same_as_duckdb(sql)["attempts"] == []


@pytest.mark.parametrize(
    "sql",
    [
        "FROM range(1)",
        "FROM range(0)",
        "SELECT unnest(generate_series(1, 3)) AS n",
        "SELECT unnest(string_split(s, ',')) AS part FROM (VALUES ('a,b'), ('c')) t(s)",
        "SELECT lpad('x', n, '.') AS s FROM (VALUES (2), (3)) t(n)",
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3) FROM r",
        "CREATE TABLE t (a INT); FROM t",
        f"FROM {R} WHERE false",
        "SELECT count(*) FROM glob('r/*')",
        f"SELECT count(*) FROM {', '.join(f'{TEN} t{n}' for n in range(7))}",
        f"SELECT md5(concat(*COLUMNS(*))) AS s FROM {', '.join(f'{TEN} t{n}(c{n})' for n in range(5))} ORDER BY s",
    ],
)
def test_what_may_be_large_or_slow_runs_in_a_container(same_as_duckdb, sql):
    assert same_as_duckdb(sql, fallback="RECURSIVE" in sql)["attempts"]


def test_the_planner_renders_and_fails_as_a_container_does(cluster):
    values = """SET TimeZone = 'America/St_Johns'; SELECT TIMESTAMPTZ '2024-07-01 12:00:00+00' AS t, [t] AS l,
        {'d': 0.10000000000000000001, 'm': MAP {1: NULL}} AS s, 'nan'::DOUBLE AS n, '\\xFF'::BLOB AS b, '' AS e"""
    here, there = cluster.run(values), cluster.run(values + " FROM range(1)")
    assert (len(here["attempts"]), len(there["attempts"]), here["result_rows"]) == (0, 1, 1)
    for form in ("csv", "json", "table"):
        assert cluster.result(here["id"], form) == cluster.result(there["id"], form)

    failing = "SELECT s::INT\nFROM (VALUES ('1'), ('x')) t(s)"
    assert cluster.error(failing) == cluster.error(failing + ", range(1)")
    assert cluster.error(failing + "; SELECT 1") == cluster.error(failing)


def test_views_of_a_job_show_a_block_of_no_tasks(cluster):
    job = cluster.run("SELECT 1")["id"]
    for shown in (
        cluster.cli("job", "show", job),
        cluster.cli("explain", "--analyze", "-c", "SELECT 1"),
        bobbin("explain", "-c", "SELECT 1"),
    ):
        assert "Block 0: 0 tasks\n" in shown.stdout
        assert "computed in the planner" in shown.stdout


@pytest.fixture
def large_text(cluster):
    """More than an RPC request may hold."""
    text = random.Random(1).randbytes(9_000_000).hex()
    (cluster.directory / "large.txt").write_text(text)
    return text


def test_read_blob_gives_the_bytes_of_a_large_file(cluster, large_text):
    assert cluster.csv("SELECT content FROM read_blob('large.txt')") == f"content\n{large_text}\n"


def test_a_large_variable_reaches_the_tasks(cluster, large_text):
    sql = """SET VARIABLE v = (SELECT content FROM read_text('large.txt'));
        SELECT md5(getvariable('v') || range) AS digest FROM range(1)"""
    assert cluster.csv(sql) == f"digest\n{hashlib.md5(f'{large_text}0'.encode()).hexdigest()}\n"


@pytest.mark.usefixtures("large_text")
def test_an_error_that_quotes_a_large_value_reaches_the_user(cluster):
    job = cluster.wait(cluster.submit("SELECT content::INT FROM read_text('large.txt')"), "FAILED")
    assert (job["error"]["code"], len(job["attempts"])) == ("USER_ERROR", 1)
    assert "Could not convert" in job["error"]["message"]


def test_too_much_for_a_plan_is_refused_before_it_is_read(cluster):
    for name in ("a.bin", "b.bin"):
        with (cluster.directory / name).open("wb") as sparse:
            sparse.truncate(129 << 20)
    job = cluster.wait(cluster.submit("FROM read_blob('*.bin')"), "FAILED")
    assert (job["error"]["code"], job["blocks"]) == ("USER_ERROR", [])
    assert "read_blob would take 258" in job["error"]["message"]
    assert "over the limit of 256" in job["error"]["message"]
    assert cluster.csv("SELECT sum(size) AS n FROM read_blob('*.bin')") == f"n\n{258 << 20}\n"
