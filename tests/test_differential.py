"""Generated queries against plain DuckDB. BOBBIN_CASES sets how many, and BOBBIN_FIRST_SEED where they begin."""

import os

import duckdb
import pytest

from tests.harness import oracle
from tests.harness.generator import make_case, make_tables
from tests.harness.queries import SPREAD_QUERIES

AGENT = {"cores": 2}
PER_DATA_SET = 25
FIRST = int(os.environ.get("BOBBIN_FIRST_SEED", "0"))
CASES = int(os.environ.get("BOBBIN_CASES", "200"))
# With its sides swapped, DuckDB gets a semi or anti join on an inequality wrong.
KEEP_JOIN_SIDES = "SET disabled_optimizers = 'build_side_probe_side';"


@pytest.mark.parametrize("first", range(FIRST, FIRST + CASES, PER_DATA_SET))
def test_generated_queries_match_duckdb(cluster, first):
    views = make_tables(first, cluster.directory)
    wrong, compared = [], 0
    for seed in range(first, first + PER_DATA_SET):
        case = make_case(seed)
        job = cluster.wait(cluster.submit(views + case.sql, case.settings), None)
        try:
            expected = oracle.answer(KEEP_JOIN_SIDES + views + case.sql, cluster.directory)
        except duckdb.Error as error:
            problem = None if job["error"] else f"DuckDB refuses it: {error}"
        else:
            compared += 1
            problem = job["error"] or oracle.difference(cluster.result(job["id"]), expected, case.ordered)
        if problem:
            wrong.append(f"seed {seed}: {problem}\n  {case.sql}\n  {case.settings}")
    assert not wrong, "\n".join([*wrong, views])
    assert compared > PER_DATA_SET * 0.7


@pytest.mark.parametrize("settings", [{}, {"broadcast_threshold": 0, "partitions": 2}], ids=["default", "shuffled"])
@pytest.mark.parametrize("sql", SPREAD_QUERIES, ids=range(len(SPREAD_QUERIES)))
def test_containers_with_two_cores_match_duckdb_in_order(same_as_duckdb, sql, settings):
    same_as_duckdb(sql, {**settings, "container_cores": 2})
