"""Kinds of wrong answer that other engines have shipped, and each operator against plain DuckDB."""

import pytest

from tests.harness import oracle
from tests.harness.data import INTACT, SHUFFLED, SPREAD, R, check_of, write_parts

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


A = f"(SELECT id, id % 1000 AS k, nullif(id % 7, 0) AS g, 'v' || id % 31 AS s FROM {R} WHERE id % 5 = 0) a"
B = f"(SELECT id AS v, nullif(id % 1500, 3) AS k FROM {R} WHERE id % 499 = 0) b"
SUMMARY = "count(*), sum(a.id), sum(b.v), count(a.k), count(b.k)"
SPREAD_QUERIES = [
    *(f"SELECT {SUMMARY} FROM {A} {kind} JOIN {B} ON a.k = b.k" for kind in ("INNER", "LEFT", "RIGHT", "FULL")),
    *(f"SELECT count(*), sum(id) FROM {A} {kind} JOIN {B} ON a.k = b.k" for kind in ("SEMI", "ANTI")),
    *(f"SELECT count(*), sum(v) FROM {B} {kind} JOIN {A} ON a.k = b.k" for kind in ("SEMI", "ANTI")),
    f"SELECT {SUMMARY} FROM {A} ASOF LEFT JOIN {B} ON a.k = b.k AND a.id >= b.v",
    f"SELECT {SUMMARY} FROM {A} JOIN {B} ON a.g IS NOT DISTINCT FROM b.k",
    f"SELECT count(*), sum(x.id) FROM {R} x FULL JOIN (FROM {R} WHERE id % 3 = 0) y ON x.id = y.id",
    f"SELECT count(*) FROM {A} WHERE id > (SELECT avg(v) FROM {B} WHERE b.k = a.k)",
    f"SELECT g, count(*) FROM {A} WHERE g NOT IN (SELECT b.k FROM {B} WHERE b.v % 1000 = a.k) GROUP BY 1 ORDER BY 1",
    f"WITH c AS MATERIALIZED (FROM {B}) SELECT count(*), sum(x.v - y.v) FROM c x JOIN c y USING (k)",
    f"SELECT g, avg(id), stddev(id), min(s), arg_max(s, id), bool_or(k = 5), sum(id * 0.5) FROM {A} GROUP BY 1 ORDER BY 1",
    f"SELECT g, count(DISTINCT k), median(id), md5(string_agg(s, ',' ORDER BY id DESC)) FROM {A} GROUP BY 1 ORDER BY 1",
    f"SELECT count(DISTINCT k), count(DISTINCT s), sum(DISTINCT g), max(id), count(*) FROM {A}",
    f"SELECT first(g), last(s), first(id ORDER BY id DESC), first(id) FILTER (id > 900000) FROM {A}",
    f"SELECT g, s, grouping(g, s), count(*), avg(k) FROM {A} GROUP BY CUBE (g, s) ORDER BY ALL",
    f"SELECT id, rank() OVER (PARTITION BY k ORDER BY id), sum(id) OVER (PARTITION BY g) FROM {A} ORDER BY id",
    f"SELECT id, row_number() OVER (), lag(s) OVER () FROM {A}",
    f"SELECT DISTINCT ON (k) k, id FROM {A} ORDER BY k, id DESC",
    *(
        f"SELECT k FROM {A} {operation} SELECT k FROM {B} ORDER BY 1"
        for operation in ("UNION", "UNION ALL", "EXCEPT", "EXCEPT ALL", "INTERSECT", "INTERSECT ALL")
    ),
    f"SELECT id FROM {A} UNION ALL SELECT -1 UNION ALL SELECT v FROM {B}",
    f"FROM {A} ORDER BY g DESC NULLS FIRST, s COLLATE nocase, id",
    f"FROM {A} ORDER BY s DESC, id LIMIT 10 OFFSET 5",
    f"FROM {A} ORDER BY s DESC, id LIMIT 50000 OFFSET 70000",
    f"FROM {A} LIMIT 20 OFFSET 123456",
    f"SELECT id, unnest([k, g]) FROM {A} WHERE k IN (5, 10, 15, 20, 25, 30, 35)",
    "SELECT range % 7, count(*), sum(range) FROM range(-500000, 900000, 3) GROUP BY 1 ORDER BY 1",
    "FROM generate_series(1000000, -100000, -7)",
]


@pytest.mark.parametrize("settings", [{}, {**SPREAD, "broadcast_threshold": 0}], ids=["default", "shuffled"])
@pytest.mark.parametrize("sql", SPREAD_QUERIES, ids=range(len(SPREAD_QUERIES)))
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
    ],
)
def test_what_cannot_spread_is_right_and_says_so(same_as_duckdb, sql):
    same_as_duckdb(sql, SPREAD, fallback=True)


def test_a_global_sort_is_shared_evenly(cluster):
    job = cluster.run(f"SELECT id FROM {R} ORDER BY md5(id::VARCHAR)", {"partitions": 8})
    assert job["blocks"][-2]["output"].startswith("range exchange")
    assert job["blocks"][-1]["tasks"] == 8
    assert job["blocks"][-1]["skew"] < 1.3


def decisions(job):
    return " ".join(decision for block in job["blocks"] for decision in block["decisions"])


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
