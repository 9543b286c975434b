"""Queries that DuckDB 1.4.3 gets wrong without engine/duckdb_fixes.cc. The oracle has one thread and does not spill."""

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
