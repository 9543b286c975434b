"""Queries that DuckDB 1.4.4 gets wrong and Bobbin must not. Each reference takes a path that is sound."""

import zoneinfo
from datetime import UTC, datetime

import pytest

from tests.harness import oracle
from tests.harness.processes import SANITIZED

AGENT = {"cores": 2}

# Whole chunks of one key come before chunks that have NULLs.
KEY = "CASE WHEN id < 4096 THEN -1 WHEN id % 100 > 0 THEN id END"
# The grand total is a chunk of one row, whose keys are constant.
ROLLUP = "(SELECT w FROM (SELECT range % 50 AS k, hash(range % 40) AS w FROM range(600)) GROUP BY ROLLUP (k, w))"


@pytest.mark.skipif(SANITIZED, reason="a sanitizer's own memory exceeds the container's")
@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("kind", ["INNER", "LEFT"])
def test_a_join_that_spills_keeps_its_matches_after_a_constant_key(cluster, same_as_duckdb, kind, cores):
    oracle.run("COPY (SELECT range AS id FROM range(2000000)) TO 'ids.parquet'", cluster.directory)
    sql = f"""SELECT count(pad) AS n, max(len(pad || k)) AS m FROM (SELECT range % 2000000 AS k FROM range(4000000))
              {kind} JOIN (SELECT id, repeat('x', 100) || id AS pad FROM 'ids.parquet') ON k = {KEY}"""
    settings = {"container_memory": "256MiB", "container_cores": cores, "fragment_size": "1GiB", "partitions": 1}
    assert any(block["spill_bytes"] for block in same_as_duckdb(sql, settings)["blocks"])


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT count(*) AS n FROM (SELECT w FROM {ROLLUP} GROUP BY w)",
        f"SELECT count(*) AS n FROM (SELECT DISTINCT w FROM {ROLLUP})",
        f"SELECT count(DISTINCT w) AS n FROM {ROLLUP}",
    ],
    ids=["group", "distinct", "count"],
)
def test_two_threads_repeat_no_group_after_a_constant_key(cluster, sql):
    # Which thread meets which chunk is a race, so one job runs the query many times.
    script = "CREATE TABLE counts (n BIGINT);" + f"INSERT INTO counts {sql};" * 100 + "SELECT DISTINCT n FROM counts"
    assert cluster.csv(script, {"container_cores": 2}) == oracle.answer(sql, cluster.directory)


@pytest.mark.skipif(SANITIZED, reason="a sanitizer's own memory exceeds the container's")
def test_an_aggregate_repeats_no_group_when_one_of_two_threads_spills(cluster):
    # One thread gets many groups, and the other a few that keep it busy for longer.
    for name, columns, rows in (
        ("many", "range AS k, 0 AS n", 6000000),
        ("few", "range % 5000 AS k, 20000 AS n", 100000),
    ):
        oracle.run(
            f"COPY (SELECT {columns} FROM range({rows})) TO '{name}.parquet' (ROW_GROUP_SIZE {rows})", cluster.directory
        )
    groups = "SELECT k FROM '*.parquet' WHERE md5(repeat((k % 9)::TEXT, n)) > '' GROUP BY k"
    # A recursive CTE runs in one task, with no merge that would hide repeats.
    sql = f"WITH RECURSIVE r AS (SELECT count(*) AS n FROM ({groups}) UNION ALL FROM r WHERE n < 0) FROM r"
    assert cluster.csv(sql, {"container_cores": 2, "container_memory": "384MiB"}) == "n\n6000000\n"


@pytest.fixture
def tables(cluster):
    """A small `a` and a larger `b` that repeat their keys. The text in `b` is dictionary-encoded, and partly JSON."""
    texts = """['{"x": 1}', 'not json', '[1, 2]', '{"x": "a text too long to be inline"}']"""
    for name, rows, limit in (("a", 1000, 50), ("b", 10000, 25)):
        columns = (
            f"range AS id, range % 100 AS k, nullif(hash(range, {rows}) % {limit}, 3) AS w, {texts}[1 + range % 4] AS s"
        )
        oracle.run(f"COPY (SELECT {columns} FROM range({rows})) TO '{name}.parquet'", cluster.directory)

    def check(sql, reference):
        views = "CREATE VIEW a AS FROM 'a.parquet'; CREATE VIEW b AS FROM 'b.parquet';"
        expected = oracle.answer(views + reference, cluster.directory)
        for settings in ({}, {"broadcast_threshold": 0, "partitions": 3}, {"container_cores": 2}):
            assert cluster.csv(views + sql, settings) == expected, settings

    return check


@pytest.mark.parametrize("kind", ["SEMI", "ANTI"])
@pytest.mark.parametrize("more", ["a.w < b.w", "a.w <> b.w", "a.w IS DISTINCT FROM b.w", "a.w <= b.w AND a.id > b.id"])
def test_a_semi_or_anti_join_checks_its_inequalities_for_each_row(tables, kind, more):
    sql = f"SELECT id FROM a {kind} JOIN b ON a.k = b.k AND {more} ORDER BY id"
    matched = f"SELECT a.id FROM a JOIN b ON a.k = b.k AND {more}"
    tables(sql, f"SELECT id FROM a {'INTERSECT' if kind == 'SEMI' else 'EXCEPT'} {matched} ORDER BY id")


@pytest.mark.parametrize(
    "rows", ["(FROM a UNION ALL FROM b)", "(SELECT a.id FROM b FULL JOIN a ON a.id = b.id - 9500)"]
)
def test_a_window_with_no_order_remembers_all_earlier_rows(tables, rows):
    windows = "count(*) OVER (ROWS UNBOUNDED PRECEDING) AS n, lag(1) OVER () AS p, lead(1) OVER () AS f"
    tables(
        f"SELECT max(n) AS n, count(p) AS p, count(f) AS f FROM (SELECT {windows} FROM {rows})",
        f"SELECT count(*) AS n, count(*) - 1 AS p, count(*) - 1 AS f FROM {rows}",
    )


@pytest.mark.parametrize("call", ["json_type(s)", "s ->> 'x'", "json_array_length(s)"])
@pytest.mark.parametrize("guard", ["TRY({})", "if(json_valid(s), {}, NULL)"])
def test_a_bad_entry_in_a_dictionary_spoils_no_other(tables, call, guard):
    sql = f"SELECT {guard.format(call)} AS v, count(*) AS n FROM b GROUP BY ALL ORDER BY ALL"
    # A table holds its strings one by one.
    tables(sql, "CREATE TABLE copied AS FROM b;" + sql.replace("FROM b", "FROM copied"))


@pytest.mark.parametrize(
    "call", ["date_trunc('month', d)", "datetrunc('hour', d)", "date_trunc('day', t)", "date_trunc('second', t)"]
)
def test_a_truncated_null_is_null(cluster, call):
    days = "if(range % 10 > 0, DATE '2020-01-01' + range::INT, NULL)"
    oracle.run(f"COPY (SELECT {days} AS d, d::TIMESTAMP AS t FROM range(1000)) TO 'days.parquet'", cluster.directory)
    assert cluster.csv(f"SELECT count({call}) AS n FROM 'days.parquet'") == "n\n900\n"
    assert cluster.csv(f"SELECT count(*) AS n FROM 'days.parquet' WHERE {call} IS NULL") == "n\n100\n"
    assert cluster.csv(f"SELECT count(*) AS n FROM 'days.parquet' WHERE year({call}) NOT NULL") == "n\n900\n"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(a) AS a, count(a < b) AS n FROM t",
        "SELECT count(a) AS a, count(b > a) AS n, count(b) AS b FROM t",
        "SELECT count(a) AS a FROM t WHERE a < b OR id % 2 = 0",
        "SELECT count(x.a) AS a, count(x.a < y.b) AS n FROM t x JOIN t y ON x.id = y.id + 1",
        "SELECT count(y.a) AS a, count(y.a < x.b) AS n FROM t x JOIN t y ON x.id = y.id + 1",
    ],
    ids=range(5),
)
def test_a_comparison_that_statistics_decide_leaves_its_operands_alone(cluster, sql):
    columns = "range AS id, if(range % 3 > 0, range, NULL) AS a, if(range % 5 > 0, 100000 + range % 5, NULL) AS b"
    oracle.run(f"COPY (SELECT {columns} FROM range(10000)) TO 't.parquet'", cluster.directory)
    sql = "CREATE VIEW t AS FROM 't.parquet';" + sql
    assert cluster.csv(sql) == oracle.answer("PRAGMA disable_optimizer;" + sql, cluster.directory)


@pytest.mark.parametrize("key", ["s", "upper(s)"])
def test_a_partitioned_write_may_begin_a_chunk_with_null(cluster, key):
    texts = "if(range % 2048 > 0, 'a text too long to be inline ' || range % 2, NULL)"
    oracle.run(f"COPY (SELECT range AS id, {texts} AS s FROM range(10000)) TO 'texts.parquet'", cluster.directory)
    rows = f"(SELECT id, {key} AS p FROM 'texts.parquet')"
    copy = f"SET null_partition_name = 'NULL'; COPY {rows} TO 'out' (FORMAT parquet, PARTITION_BY (p))"
    cluster.run(copy, {"task_retries": 0})
    totals = "SELECT p, sum(id) AS total FROM {} GROUP BY p ORDER BY p"
    written, expected = (oracle.answer(totals.format(each), cluster.directory) for each in ("'out/*/*.parquet'", rows))
    assert written == expected


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SELECT b, TRY(b - a) FROM (VALUES (2000000000, -2000000000), (5, NULL)) t(a, b)", "-2000000000, ,"),
        (
            "SELECT t, p FROM (VALUES (1), (2)) l(t) ASOF LEFT JOIN (SELECT 0 AS t, 9 AS p WHERE false) r USING (t)",
            "1, 2,",
        ),
        (
            """SELECT id, count(*) FROM (VALUES (1, 2), (2, -1), (3, 3)) t(id, n),
               range(TIMESTAMP '2025-01-01', TIMESTAMP '2025-01-01' + to_days(n), INTERVAL 1 DAY) GROUP BY id ORDER BY id""",
            "1,2 3,3",
        ),
        (
            "SELECT id, count(*) FROM (VALUES (1, 2), (2, -1), (3, 3)) t(id, n), range(0, n) GROUP BY 1 ORDER BY 1",
            "1,2 3,3",
        ),
        (
            """CREATE TABLE t AS FROM (VALUES (1), (NULL)) v(x);
               SELECT count(*) FROM t WHERE NOT EXISTS (FROM t u WHERE u.x IS DISTINCT FROM t.x)""",
            "0",
        ),
        (
            "SELECT count(*) OVER (ORDER BY k RANGE BETWEEN 1 PRECEDING AND 0 PRECEDING) FROM (VALUES (1), (1), (1), (2)) t(k)",
            "3 3 3 4",
        ),
        (
            "SELECT count(*) OVER (ORDER BY k RANGE BETWEEN 0 FOLLOWING AND 1 FOLLOWING) FROM (VALUES (1), (1), (1), (2)) t(k)",
            "4 4 4 1",
        ),
        (
            """CREATE TABLE a (s TEXT COLLATE NOCASE); CREATE TABLE b (s TEXT COLLATE NOCASE);
               INSERT INTO a VALUES ('a'), ('b'); INSERT INTO b VALUES ('A');
               (FROM a EXCEPT FROM b) UNION ALL SELECT count(*)::TEXT FROM (FROM a INTERSECT FROM b)""",
            "b 1",
        ),
        ("WITH RECURSIVE r(x) AS (SELECT 1 UNION SELECT 1) FROM r", "1"),
        (
            """COPY (SELECT i AS id, CASE WHEN i >= 2048 THEN {a: i} END AS s FROM range(4096) t(i)) TO 's.parquet';
               SELECT s.a, s IS NULL FROM (SELECT s FROM 's.parquet' WHERE id = 2048 OFFSET 0)""",
            "2048,false",
        ),
    ],
    ids=range(10),
)
def test_a_query_has_the_answer_that_sql_defines(cluster, sql, rows):
    for settings in ({}, {"broadcast_threshold": 0, "partitions": 3}):
        assert cluster.csv(sql, settings).split("\n")[1:-1] == rows.split(" ")


@pytest.mark.parametrize("comparison", ["<", "<=", "=", "<>", ">=", ">"])
@pytest.mark.parametrize("bound", ["DATE '2025-01-01'", "DATE '2025-01-10'", "TIMESTAMP '2025-02-01 00:00:00'"])
def test_a_truncated_date_compares_as_it_reads(cluster, comparison, bound):
    days = "(SELECT DATE '2024-12-20' + range::INT AS d FROM range(90))"
    sql = f"SELECT count(*) FROM {days} WHERE date_trunc('month', d) {comparison} {bound}"
    assert cluster.csv(sql) == oracle.answer("PRAGMA disable_optimizer;" + sql, cluster.directory)


def test_zones_agree_with_the_zone_database(cluster):
    seconds = [0, 1000000000, 1751371200, 1797768000, 1814443200, 2200000000]
    rows = oracle.rows(
        cluster.csv(
            f"""SELECT name, s, epoch(to_timestamp(s) AT TIME ZONE name)::BIGINT - s AS ahead
                FROM pg_timezone_names(), unnest({seconds}) u(s) WHERE name LIKE '%/%'"""
        )
    )[1:]
    known = zoneinfo.available_timezones()
    compared = [(name, int(second), int(ahead)) for name, second, ahead in rows if name in known]
    assert ("America/Vancouver", 1797768000, -7 * 3600) in compared and len(compared) > 3000
    for name, second, ahead in compared:
        moment = datetime.fromtimestamp(second, UTC).astimezone(zoneinfo.ZoneInfo(name))
        assert moment.utcoffset().total_seconds() == ahead, (name, second)


@pytest.mark.parametrize(
    "rows",
    [
        "FROM a LIMIT 15",
        "FROM a ORDER BY id LIMIT 15 OFFSET 2",
        "SELECT DISTINCT ON (k % 5) * FROM a ORDER BY k % 5, id",
    ],
)
def test_a_joins_keys_do_not_change_which_rows_are_picked_below_it(tables, rows):
    sql = f"SELECT id FROM ({rows}) JOIN (SELECT id FROM b WHERE id IN (4, 20)) USING (id) ORDER BY id"
    tables(sql, "PRAGMA disable_optimizer;" + sql)
