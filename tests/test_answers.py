"""Kinds of wrong answer that other engines have shipped, and each operator against plain DuckDB."""

import itertools

import pytest

from tests.harness import oracle
from tests.harness.data import INTACT, SHUFFLED, SPREAD, R, check_of, write_parts
from tests.harness.queries import FIRST_AND_LAST, SPREAD_QUERIES, A, B

both_ways = pytest.mark.parametrize("settings", [{}, SHUFFLED], ids=["default", "shuffled"])


@both_ways
@pytest.mark.parametrize(
    ("extra", "t2", "count"),
    [("LIMIT 0", "range(1, 6)", 15), ("LIMIT 0", "unnest([1, 2, 3, 4, 5, NULL])", 0), ("", "range(0)", 21)],
)
def test_not_in_knows_of_every_null_and_of_emptiness(cluster, settings, extra, t2, count):
    quarters = [f"SELECT range AS x FROM range({n}, {n + 5})" for n in (1, 6, 11, 16)]
    write_parts(cluster.directory, "t1", *quarters, f"SELECT NULL::BIGINT AS x {extra}")
    write_parts(cluster.directory, "t2", f"SELECT y::BIGINT AS y FROM {t2} AS t(y)")
    sql = "SELECT count(*) AS n FROM 't1/*.parquet' WHERE x NOT IN (SELECT y FROM 't2/*.parquet')"
    assert cluster.csv(sql, settings) == f"n\n{count}\n"


@pytest.mark.parametrize("settings", [{}, {**SHUFFLED, "fragment_size": 1}])
def test_a_preserved_side_is_never_broadcast(cluster, settings):
    write_parts(cluster.directory, "l", "SELECT 5 AS x")
    write_parts(cluster.directory, "two", "SELECT 10 AS y", "SELECT 1 AS y")
    assert cluster.csv("FROM 'l/*.parquet' l LEFT JOIN 'two/*.parquet' r ON l.x < r.y", settings) == "x,y\n5,10\n"


@both_ways
def test_an_empty_block_still_gives_an_ungrouped_row(cluster, settings):
    join = f"FROM {R} a JOIN (SELECT id FROM {R} WHERE id % 2 = 5) b USING (id)"
    assert cluster.csv(f"SELECT count(*) AS n, sum(id) AS s {join}", settings) == "n,s\n0,\n"
    assert cluster.csv(f"SELECT count(*) AS n {join} GROUP BY id % 3", settings) == "n\n"


@both_ways
def test_equal_keys_meet(cluster, settings):
    write_parts(cluster.directory, "i", "SELECT range::INT AS k FROM range(1, 1001)")
    write_parts(cluster.directory, "b", "SELECT range AS k FROM range(1, 1001)")
    assert cluster.csv("SELECT count(*) AS n FROM 'i/*.parquet' JOIN 'b/*.parquet' USING (k)", settings) == "n\n1000\n"
    values = ["0.0::DOUBLE", "'-0.0'::DOUBLE", "'nan'::DOUBLE", "-('nan'::DOUBLE)"]
    write_parts(cluster.directory, "f", *(f"SELECT {value} AS k" for value in values))
    sql = "SELECT count(*) AS n FROM 'f/*.parquet' GROUP BY k"
    assert cluster.csv(sql, {**settings, "fragment_size": 1}) == "n\n2\n2\n"


@pytest.mark.parametrize("settings", [{}, {"broadcast_threshold": 0}])
def test_null_keys_do_not_pile_up(cluster, settings):
    a = f"(SELECT CASE WHEN id >= 900000 THEN id END AS k FROM {R}) a"
    b = f"(SELECT id AS k FROM {R} WHERE id >= 900000) b"
    small = {**settings, "container_memory": "128MiB"}
    assert cluster.csv(f"SELECT count(*) AS n FROM {a} JOIN {b} ON a.k = b.k", small) == "n\n100000\n"
    assert cluster.csv(f"SELECT count(*) AS n FROM {a} LEFT JOIN {b} ON a.k = b.k", small) == "n\n1000000\n"


@pytest.mark.parametrize("settings", [{}, {**SPREAD, "broadcast_threshold": 0}], ids=["default", "shuffled"])
@pytest.mark.parametrize("sql", SPREAD_QUERIES + FIRST_AND_LAST, ids=itertools.count())
def test_spreads_and_matches_duckdb_in_order(same_as_duckdb, sql, settings):
    assert max(block["tasks"] for block in same_as_duckdb(sql, settings)["blocks"]) > 1


@pytest.mark.parametrize(
    "sql",
    [
        f"WITH RECURSIVE t(n) AS (SELECT max(k) FROM {B} UNION SELECT k FROM t, {B} WHERE v = n * 499) FROM t ORDER BY 1",
        f"SELECT median(id), mode(g ORDER BY id) FROM {A}",
        f"SELECT count(*), sum(id * v) FROM {A} POSITIONAL JOIN {B}",
        f"SELECT count(*), count(x.v) FROM (FROM {B}) x FULL JOIN (FROM {B}) y ON x.v < y.k",
        f"FROM {B} LIMIT 1 PERCENT",
        f"SELECT first(id), last(id), count(DISTINCT k) FROM (FROM {A} ORDER BY s, id DESC)",
    ],
)
def test_what_cannot_spread_is_right_and_says_so(same_as_duckdb, sql):
    same_as_duckdb(sql, SPREAD, fallback=True)


def test_a_global_sort_is_shared_evenly(cluster):
    job = cluster.run(f"SELECT id FROM {R} ORDER BY md5(id::VARCHAR)", {"partitions": 8})
    assert job["blocks"][-2]["output"].startswith("range exchange")
    assert job["blocks"][-1]["tasks"] == 8
    assert job["blocks"][-1]["skew"] < 1.3


def test_repeats_of_a_distinct_argument_do_not_move(same_as_duckdb):
    job = same_as_duckdb(f"SELECT count(DISTINCT id % 100), count(DISTINCT id % 7), avg(id) FROM {R}")
    assert max(block["rows_out"] for block in job["blocks"]) < 2000


@pytest.mark.parametrize("key", ["id * 2", "nullif(id * 2, 10)"])
def test_a_large_not_in_is_not_broadcast(same_as_duckdb, key):
    sql = f"SELECT count(*) FROM {R} WHERE id % 2 = 0 AND id + 1 NOT IN (SELECT {key} FROM {R})"
    job = same_as_duckdb(sql, {"partitions": 8, "broadcast_threshold": "1MiB"})
    join = next(block for block in job["blocks"] if "shuffled mark join" in block["operators"])
    assert join["rows_in"] < 1_501_000


def decisions(job):
    return " ".join(decision for block in job["blocks"] for decision in block["decisions"])


UNIQUE = f"(SELECT id, hash(id % 900000) AS k, nullif(id % 5, 0) AS n, 'a string that is long ' || id AS s FROM {R})"


@pytest.mark.parametrize(
    "sql",
    [
        f"""SELECT k, count(*), count(n), sum(n), avg(n), var_pop(n), min(s), max([n]), arg_max(s, id), bool_or(n > 2),
            count(*) FILTER (n = 1), max(s) FILTER (n > 2), sum(id) FILTER (n > 9), sum(2) FROM {UNIQUE} GROUP BY k""",
        f"SELECT k::TEXT, [n], sum(id * 0.5) FROM {UNIQUE} GROUP BY ALL",
        f"SELECT DISTINCT k, n FROM {UNIQUE}",
        f"SELECT n, count(DISTINCT k), avg(id) FROM {UNIQUE} GROUP BY n",
    ],
    ids=itertools.count(),
)
def test_a_partial_step_that_does_not_reduce_is_skipped(same_as_duckdb, sql):
    job = same_as_duckdb(f"SELECT count(*), sum(hash(t::TEXT)) FROM ({sql}) t", {"fragment_size": "2MiB"})
    assert "skipped the partial step" in decisions(job)


@pytest.mark.parametrize(
    "sql", ["SELECT k, first(id) AS v FROM {} GROUP BY k", "SELECT n, sum(id) AS v FROM {} GROUP BY n"]
)
def test_a_partial_step_that_reduces_or_keeps_order_is_not_skipped(same_as_duckdb, sql):
    job = same_as_duckdb(f"SELECT sum(v) FROM ({sql.format(UNIQUE)})", {"fragment_size": "2MiB"})
    assert "skipped the partial step" not in decisions(job)


def test_clustered_files_are_joined_and_grouped_with_no_shuffle(same_as_duckdb):
    job = same_as_duckdb(
        f"SELECT count(*), sum(n) FROM (SELECT count(*) AS n FROM {R} a JOIN {R} b USING (id) GROUP BY a.id)"
    )
    assert "clustered" in decisions(job)
    assert sum(block["rows_out"] for block in job["blocks"]) < 100


def test_a_key_that_spans_row_groups_stays_in_one_task(cluster, same_as_duckdb):
    oracle.run(
        "COPY (SELECT range // 7 AS k, range AS v FROM range(300000)) TO 'k.parquet' (ROW_GROUP_SIZE 10000)",
        cluster.directory,
    )
    sql = "SELECT n, count(*) FROM (SELECT count(*) AS n FROM 'k.parquet' GROUP BY k) GROUP BY 1 ORDER BY 1"
    assert "clustered" in decisions(same_as_duckdb(sql, {"fragment_size": "100KiB"}))


def test_a_build_side_filters_the_scan_of_another_block(same_as_duckdb):
    job = same_as_duckdb(
        f"SELECT count(*) FROM {R} JOIN (SELECT id * 3 AS id FROM {R} WHERE id % 999 = 0) USING (id)",
        {"broadcast_threshold": 0},
    )
    assert "filtered by" in decisions(job)
    assert max(block["rows_out"] for block in job["blocks"]) < 2000


def test_a_skewed_partition_is_split(same_as_duckdb):
    probe = f"(SELECT id, CASE WHEN id % 10 > 0 THEN 1 ELSE id END AS k FROM {R})"
    sql = f"SELECT count(*), sum(id) FROM {probe} JOIN (SELECT range AS k FROM range(100000)) USING (k)"
    assert "skewed" in decisions(same_as_duckdb(sql, {"broadcast_threshold": 0}))


def test_containers_with_several_cores_keep_file_order(start):
    cluster = start(1, agent={"cores": 16})
    job = cluster.run(f"FROM {R}")
    assert cluster.result(job["id"]) == oracle.answer(f"FROM {R}", cluster.directory)
    assert cluster.csv(check_of(R), SPREAD) == INTACT
    assert {each["cores"] for each in cluster.get("containers?all=true")} == {4}


@both_ways
@pytest.mark.parametrize("equal", ["=", "IS NOT DISTINCT FROM"])
def test_an_asof_join_matches_no_null(cluster, settings, equal):
    rows = "SELECT nullif(range % 3, 0) AS j, nullif(range % 5, 0) AS k, if(range % 7 > 0, range, NULL) AS t FROM range(3000)"
    write_parts(cluster.directory, "a", rows)
    on = f"a.j {equal} b.j AND a.k = b.k AND a.t > b.t"
    asof = f"SELECT a.*, b.t AS u FROM 'a/*.parquet' a ASOF LEFT JOIN 'a/*.parquet' b ON {on} ORDER BY ALL"
    plain = f"SELECT *, (SELECT max(b.t) FROM 'a/*.parquet' b WHERE {on}) AS u FROM 'a/*.parquet' a ORDER BY ALL"
    assert cluster.csv(asof, settings) == oracle.answer(plain, cluster.directory)


@pytest.mark.parametrize(
    "join", ["ASOF JOIN {0} b ON a.id % 2 = b.id % 2 AND a.id >= b.id", "JOIN {0} b ON a.id <= b.id AND a.id >= b.id"]
)
def test_a_large_inequality_join_is_no_nested_loop(same_as_duckdb, join):
    same_as_duckdb(f"SELECT count(*), sum(b.id) FROM {R} a {join.format(R)}")
