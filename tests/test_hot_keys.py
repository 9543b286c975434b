"""Joins in which one key has more rows than a container could hold."""

import pytest

from tests.harness import oracle
from tests.harness.processes import SANITIZED

pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitizer's own memory exceeds the container's")

AGENT = {"memory": "256MiB"}
NO_RETRY = {"task_retries": 0}
SMALL = {**NO_RETRY, "container_memory": "128MiB"}
KEEP_BOTH = ["INNER", "LEFT", "RIGHT", "FULL"]


def rows(count, key, pad=40):
    return f"(SELECT range AS id, {key} AS k, repeat('x', {pad}) || range AS pad FROM range({count}))"


def mostly(key):
    return f"if(range % 10 > 0, {key}, range)"


def summary(kind, a, b, on="a.k = b.k"):
    """DuckDB builds on the side with fewer rows."""
    columns = "count(*), sum(a.id), count(a.k), max(a.pad)"
    if kind in KEEP_BOTH:
        columns += ", sum(b.id), count(b.k), max(b.pad)"
    return f"SELECT {columns} FROM {a} a {kind} JOIN {b} b ON {on}"


def decisions(job):
    return " ".join(decision for block in job["blocks"] for decision in block["decisions"])


def test_nine_tenths_of_two_million_build_rows_have_one_key(same_as_duckdb):
    same_as_duckdb(summary("INNER", rows(3_000_000, "range", 0), rows(2_000_000, mostly(7), 60)), NO_RETRY)


@pytest.mark.parametrize("kind", KEEP_BOTH)
def test_a_hot_key_on_the_build_side(same_as_duckdb, kind):
    same_as_duckdb(summary(kind, rows(700_000, "range * 7", 0), rows(600_000, mostly(7))), SMALL)


@pytest.mark.parametrize("kind", ["SEMI", "ANTI"])
@pytest.mark.parametrize("on", ["a.k = b.k", "a.k = b.k AND a.pad < b.pad"])
def test_a_hot_key_among_rows_that_are_only_looked_for(same_as_duckdb, kind, on):
    same_as_duckdb(summary(kind, rows(1_500_000, "range * 7", 0), rows(600_000, mostly(7)), on), SMALL)


@pytest.mark.parametrize("kind", ["SEMI", "ANTI"])
@pytest.mark.parametrize("others", [400_000, 1_500_000])
def test_a_semi_or_anti_join_with_one_hot_key_in_both_sides(same_as_duckdb, kind, others):
    job = same_as_duckdb(summary(kind, rows(600_000, mostly(7)), rows(others, mostly(7))), SMALL)
    assert "dropped the repeats" in decisions(job)


@pytest.mark.parametrize("kind", [*KEEP_BOTH, "SEMI", "ANTI"])
def test_one_hot_key_in_both_sides_of_which_only_some_rows_match(same_as_duckdb, kind):
    a, b = rows(5200, mostly(7), 4000), rows(5000, mostly(7), 4000)
    on = "a.k = b.k AND a.id + 4900 < b.id" + ("" if kind in KEEP_BOTH else " AND a.pad <> b.pad")
    assert "skewed partitions" in decisions(
        same_as_duckdb(summary(kind, a, b, on), {**SMALL, "fragment_size": "32KiB"})
    )


@pytest.mark.parametrize(("kind", "left", "right"), [("LEFT", 7, 9), ("FULL", "NULL", "NULL")])
def test_hot_keys_in_both_sides_that_do_not_match(same_as_duckdb, kind, left, right):
    job = same_as_duckdb(summary(kind, rows(500_000, mostly(left)), rows(450_000, mostly(right))), SMALL)
    assert "scattered" in decisions(job)


@pytest.mark.parametrize("key", [mostly(7), mostly("NULL")])
def test_a_hot_key_in_a_subquery_that_marks_rows(same_as_duckdb, key):
    marked = f"range IN (SELECT k FROM {rows(1_500_000, key)})"
    job = same_as_duckdb(f"SELECT {marked} AS found, count(*) FROM range(300000) GROUP BY 1 ORDER BY 1", SMALL)
    assert "dropped the repeats" in decisions(job)


@pytest.mark.parametrize("kind", ["INNER", "RIGHT"])
def test_a_split_key_is_grouped_once(same_as_duckdb, kind):
    joined = f"{rows(400_000, 'range')} a {kind} JOIN {rows(200_000, mostly(7), 120)} b ON a.k = b.k"
    sql = f"SELECT b.k, count(a.id), max(b.pad) FROM {joined} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5"
    assert "skewed partitions" in decisions(same_as_duckdb(sql, {"broadcast_threshold": 0, "fragment_size": "256KiB"}))


def test_swapped_sides_keep_their_columns_for_what_is_above(cluster, same_as_duckdb):
    oracle.run(f"COPY {rows(500_000, mostly(7))} TO 'hot.parquet'", cluster.directory)
    joined = f"SELECT a.id, b.id AS other, b.pad FROM {rows(600_000, 'range', 0)} a LEFT JOIN 'hot.parquet' b USING (k)"
    sql = f"""SELECT count(*), sum(x.id), sum(other), max(pad), sum(range)
              FROM ({joined}) x LEFT JOIN range(300000) ON other = range"""
    same_as_duckdb(sql, SMALL)
