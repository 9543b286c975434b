"""Scripts, parameters, types and result formats."""

import json
from decimal import Decimal

import pytest

from tests.harness import oracle
from tests.harness.data import SHUFFLED, SPREAD, R

SCRIPTS = [
    f"""CREATE VIEW v AS FROM {R} WHERE id < 300000; CREATE MACRO half(x) AS x // 2;
        CREATE MACRO above(n) AS TABLE FROM v WHERE id > n; SET VARIABLE top = (SELECT max(id) FROM v);
        SELECT sum(half(id)), getvariable('top') FROM above(getvariable('top') - 1000)""",
    f"""CREATE TABLE t AS SELECT id, id % 5 AS k FROM {R} WHERE id % 3 = 0; INSERT INTO t (id) VALUES (-1);
        INSERT INTO t BY NAME SELECT k + 5 AS k, id FROM t WHERE id % 1000 = 0;
        CREATE OR REPLACE TABLE t AS FROM t WHERE k IS DISTINCT FROM 2; CREATE TABLE IF NOT EXISTS t AS SELECT 1; FROM t""",
    f"""CREATE SCHEMA s; CREATE TYPE mood AS ENUM ('low', 'high'); CREATE TABLE s.t (id INT NOT NULL, m mood DEFAULT 'high');
        CREATE TEMP TABLE e (x INT); INSERT INTO s.t (id) FROM {R} WHERE id < 200000; INSERT INTO s.t VALUES (1, 'low');
        SELECT m, count(*), (SELECT count(*) FROM e), (SELECT count(*) FROM s.t) FROM s.t GROUP BY 1 ORDER BY 1""",
    f"""CREATE TABLE t AS FROM {R} LIMIT 5; DROP TABLE t; CREATE TABLE t (id BIGINT); SELECT count(*) FROM t""",
    f"""CREATE TABLE t AS SELECT id % 100 AS k FROM {R}; WITH c AS (FROM t WHERE k < 2) SELECT k, count(*)
        FROM (FROM c UNION ALL FROM c) GROUP BY 1 ORDER BY 1""",
    f"""SET TimeZone = 'Asia/Kathmandu'; SELECT date_trunc('day', to_timestamp(id)), count(*), [min(to_timestamp(id))]
        FROM {R} GROUP BY 1 ORDER BY 1""",
    f"SET default_null_order = 'nulls_first'; SET default_collation = nocase; SELECT nullif(chr(65 + (id % 3)::INT * 16), 'Q') AS s, id FROM {R} WHERE id % 50 = 0 ORDER BY s, id",
    f"PIVOT (SELECT id % 3 AS r, 'c' || id % 4 AS c, id FROM {R}) ON c USING sum(id), count(*) GROUP BY r ORDER BY r",
    f"UNPIVOT (SELECT id, id + 1 AS a, id + 2 AS b FROM {R} WHERE id % 100000 = 0) ON a, b",
    f"SELECT column_name, column_type FROM (DESCRIBE FROM {R})",
    "CREATE VIEW v AS SELECT 1; SELECT view_name FROM duckdb_views() WHERE NOT internal",
    "SELECT file, count(*) FROM glob('r/0*'), range(30000) GROUP BY 1 ORDER BY 1",
    "COPY (SELECT range AS a FROM range(9)) TO 'a.csv'; CREATE TABLE t (b TINYINT); COPY t FROM 'a.csv'; FROM t",
]


@pytest.mark.parametrize("settings", [{}, SPREAD], ids=["default", "spread"])
@pytest.mark.parametrize("sql", SCRIPTS, ids=range(len(SCRIPTS)))
def test_a_script_gives_duckdbs_answer(same_as_duckdb, sql, settings):
    same_as_duckdb(sql, settings)


def test_summarize(same_as_duckdb):
    same_as_duckdb(f"SELECT column_name, min, max, avg, count FROM (SUMMARIZE FROM {R})")


def test_a_table_is_computed_once(cluster):
    sql = f"CREATE TABLE t AS SELECT random() AS x FROM {R}; SELECT count(*) AS n FROM (FROM t EXCEPT FROM t)"
    assert cluster.csv(sql, SPREAD) == "n\n0\n"


def test_now_is_one_value_and_random_is_many(cluster):
    sql = f"SELECT count(DISTINCT now() + to_seconds(id // 9999999)) AS a, count(DISTINCT uuid()) AS b FROM {R}"
    assert cluster.csv(sql, SPREAD) == "a,b\n1,1000000\n"


def test_only_the_last_query_is_printed_but_all_run(cluster):
    assert cluster.csv("SELECT 1 AS a; SELECT 2 AS b; CREATE VIEW v AS SELECT 3") == "b\n2\n"
    assert "boom" in cluster.error(f"SELECT error('boom') FROM {R}; SELECT 1")
    assert "NOT NULL constraint failed: t.x" in cluster.error(
        "CREATE TABLE t (x INT NOT NULL); INSERT INTO t VALUES (NULL)"
    )


@pytest.mark.parametrize("value", ["it's", "'; DROP TABLE t; --", "\\'", "$other", "a\nb", "", "é$$"])
def test_a_parameter_stays_text(cluster, value):
    sql = "CREATE VIEW v AS SELECT $Text AS t, '$text' AS \"$text\"; /* $none */ FROM v"
    assert json.loads(cluster.result(cluster.submit(sql, params={"text": value}), "json")) == [
        {"t": value, "$text": "$text"}
    ]


def test_a_parameter_binds_as_a_literal_would(cluster):
    params = {"out": "it's.parquet", "day": "2024-02-29", "n": "3"}
    sql = "COPY (SELECT DATE '2024-02-29' = $day AS hit FROM range(9) WHERE range < $n) TO $out; SELECT count_if(hit) AS n FROM read_parquet($out)"
    assert cluster.csv(sql, params=params) == "n\n3\n"
    assert "--param day=VALUE" in cluster.error("SELECT $day")
    assert "must have names" in cluster.error("SELECT ?")


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("ATTACH 'other.db'", "ATTACH"),
        ("INSTALL spatial", "spatial"),
        ("SET enable_external_access = true", "SET enable_external_access"),
        ("SET no_such_setting = 1", "no_such_setting"),
        ("EXPORT DATABASE 'dump'", "EXPORT"),
        ("IMPORT DATABASE 'dump'", "IMPORT"),
        ("SELECT 1; SELEC 2", "syntax error"),
    ],
)
def test_an_unsupported_statement_is_refused_before_any_effect(cluster, statement, name):
    assert name in cluster.error(f"COPY (SELECT 1) TO 'early.csv'; {statement}")
    assert not (cluster.directory / "early.csv").exists()


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("SELECT finalize(sum(x) EXPORT_STATE) FROM t", "EXPORT_STATE"),
        ("SELECT x % 2, avg(x) EXPORT_STATE FROM t GROUP BY 1", "EXPORT_STATE"),
    ],
)
def test_an_unsupported_expression_is_refused_by_name(cluster, query, name):
    assert f"{name} is not supported" in cluster.error(f"CREATE TABLE t AS FROM range(9) r(x); {query}")


@pytest.mark.parametrize(
    "statement",
    ["SET threads = 4", "PRAGMA memory_limit = '1GB'", "RESET threads", "PRAGMA enable_progress_bar", "LOAD json"],
)
def test_what_tunes_one_process_is_accepted_with_a_warning(cluster, statement):
    done = cluster.cli("submit", "-c", f"{statement}; SELECT 1 AS n", "--format", "csv")
    assert done.stdout == "n\n1\n"
    assert "no effect" in done.stderr


def test_explain_shows_blocks_and_only_analyze_has_an_effect(cluster):
    script = f"CREATE TABLE t AS FROM {R}; EXPLAIN {{}} DELETE FROM t WHERE id > 0"
    assert "block" in cluster.csv(script.format("")).lower()
    counts = [cluster.csv(script.format(word) + "; SELECT count(*) AS n FROM t") for word in ("", "ANALYZE")]
    assert counts == ["n\n1000000\n", "n\n1\n"]


def test_every_result_is_printed_on_request(cluster):
    script = f"SELECT 1 AS a; CREATE VIEW v AS FROM {R}; SELECT count(*) AS b FROM v"
    done = cluster.cli("submit", "-c", script, "--format", "jsonl", "--all-results")
    assert [json.loads(line) for line in done.stdout.split("\n") if line] == [{"a": 1}, {"b": 1000000}]


def test_every_type_crosses_an_exchange_unchanged(same_as_duckdb):
    rows = "(SELECT range AS n, * EXCLUDE (range, large_enum) FROM range(700), test_all_types())"
    job = same_as_duckdb(
        f"CREATE TABLE t AS FROM {rows}; SELECT DISTINCT n % 2, * EXCLUDE (n) FROM t", SHUFFLED, ordered=False
    )
    assert job["result_rows"] == 6
    assert len(job["blocks"]) > 2


def test_csv_is_what_duckdb_writes(cluster):
    sql = r"""SELECT * FROM (VALUES ('', 1), (NULL, 2), ('a,b', 3), ('q"', 4), (E'x\ny\r', 5), ('#', 6), (' é ', NULL)) t("a b", "a,"), (SELECT 1 AS x, 2 AS x)"""
    assert cluster.csv(sql) == oracle.answer(sql, cluster.directory)


def test_json_loses_no_digit(cluster):
    sql = """SELECT 170141183460469231731687303715884105727::HUGEINT AS h, 12345678901234567890.123456789012345678 AS d,
             {'d': [0.10000000000000000001], 'm': MAP {1: NULL}} AS s, 'nan'::DOUBLE AS a, '-inf'::FLOAT AS a,
             E'{"k":\\n 1}'::JSON AS j, true AS b, DATE '2024-01-02' AS t, NULL AS n, 0.5::DECIMAL(2, 2) AS z"""
    expected = {
        "h": 2**127 - 1,
        "d": Decimal("12345678901234567890.123456789012345678"),
        "s": {"d": [Decimal("0.10000000000000000001")], "m": {"1": None}},
        "a": "NaN",
        "a_1": "-Infinity",
        "j": {"k": 1},
        "b": True,
        "t": "2024-01-02",
        "n": None,
        "z": Decimal("0.5"),
    }
    job = cluster.submit(sql)
    assert json.loads(cluster.result(job, "json"), parse_float=Decimal) == [expected]
    assert [json.loads(line, parse_float=Decimal) for line in cluster.result(job, "jsonl").splitlines()] == [expected]


def test_json_is_valid_for_every_type(cluster):
    def refuse(constant):
        pytest.fail(f"{constant} is not JSON")

    job = cluster.submit("FROM test_all_types()")
    assert len(json.loads(cluster.result(job, "json"), parse_constant=refuse)) == 3


def test_an_empty_result_in_each_format(cluster):
    job = cluster.submit(f"FROM {R} WHERE id < 0")
    assert [cluster.result(job, form) for form in ("csv", "json", "jsonl")] == ["id\n", "[]\n", ""]
    assert cluster.result(job, "table").endswith("0 rows\n")
