"""Generated queries on generated clusters, against plain DuckDB of our release and of a later one.

BOBBIN_CASES sets how many, and BOBBIN_FIRST_SEED where they begin.
"""

import collections
import os

import duckdb
import pytest

from tests.harness import oracle, other_python
from tests.harness.generator import make_case, make_tables
from tests.harness.queries import SPREAD_QUERIES
from tests.harness.shapes import cluster_of, make_shape

AGENT = {"cores": 2}
PER_DATA_SET = 25
FIRST = int(os.environ.get("BOBBIN_FIRST_SEED", "0"))
CASES = int(os.environ.get("BOBBIN_CASES", "200"))
# With its sides swapped, DuckDB gets a semi or anti join on an inequality wrong.
KEEP_JOIN_SIDES = "SET disabled_optimizers = 'build_side_probe_side';"
LATER_DUCKDB = """
import duckdb
answer = []
for script in given:
    try:
        duckdb.connect(config={"threads": 1}).sql(script).write_csv("later.out", header=True)
        answer.append(open("later.out", newline="").read())
    except duckdb.Error:
        answer.append(None)
"""


def submit_in_turn(cluster, shape, views, seeds):
    """Yields each seed with its case and its ended job, while the next few run."""
    running = collections.deque()
    for seed in seeds:
        case = make_case(seed)
        case.settings = {**shape.job_settings(seed), **case.settings}
        running.append((seed, case, cluster.submit(views + case.sql, case.settings)))
        while len(running) >= (1 if seed == seeds[-1] else shape.jobs_at_once):
            oldest, its_case, job_id = running.popleft()
            yield oldest, its_case, cluster.wait(job_id, None)


@pytest.mark.parametrize("first", range(FIRST, FIRST + CASES, PER_DATA_SET))
def test_generated_queries_match_duckdb(tmp_path, first):
    views, shape = make_tables(first, tmp_path), make_shape(first)
    wrong, compared = [], 0
    seeds = range(first, first + PER_DATA_SET)
    later = other_python.run(LATER_DUCKDB, tmp_path, [views + make_case(seed).sql for seed in seeds])
    with cluster_of(shape, tmp_path) as cluster:
        for seed, case, job in submit_in_turn(cluster, shape, views, seeds):
            try:
                expected = oracle.answer(KEEP_JOIN_SIDES + views + case.sql, tmp_path)
            except duckdb.Error as error:
                problem = None if job["error"] else f"DuckDB refuses it: {error}"
            else:
                compared += 1
                problem = job["error"] or oracle.difference(cluster.result(job["id"]), expected, case.ordered)
                if not problem and (second := later[seed - first]) is not None:
                    problem = oracle.difference(expected, second, case.ordered)
                    problem = problem and f"DuckDB 1.5 disagrees: {problem}"
            if problem:
                wrong.append(f"seed {seed}: {problem}\n  {case.sql}\n  {case.settings}")
    assert not wrong, "\n".join([*wrong, views, str(shape)])
    assert compared > PER_DATA_SET * 0.7


@pytest.mark.parametrize("settings", [{}, {"broadcast_threshold": 0, "partitions": 2}], ids=["default", "shuffled"])
@pytest.mark.parametrize("sql", SPREAD_QUERIES, ids=range(len(SPREAD_QUERIES)))
def test_containers_with_two_cores_match_duckdb_in_order(same_as_duckdb, sql, settings):
    same_as_duckdb(sql, {**settings, "container_cores": 2})
