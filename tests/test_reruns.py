"""Tables that the script has written out are lost, and computed again by containers of many threads."""

import contextlib

import pytest

from tests.harness import oracle
from tests.harness.data import R
from tests.harness.processes import children, descendants, paused, wait_for

# A task's input must be more than a row group, or one thread reads it.
FEW_TASKS = {"partitions": 2, "fragment_size": "1GiB", "speculation": "false"}
RANKED = f"(FROM {R} QUALIFY row_number() OVER (PARTITION BY id // 2 ORDER BY id DESC) = 1)"
TABLES = {
    "float sums": f"SELECT id % 200000 AS k, sum(id * 0.1::DOUBLE) AS v, avg(id / 7) FROM {R} GROUP BY k",
    "join": f"SELECT a.id AS k, b.id AS v FROM {R} a JOIN {R} b ON a.id = 999999 - b.id WHERE a.id % 2 = 0",
    "distinct": f"SELECT DISTINCT id // 3 AS k, id // 3 % 7 AS v FROM {R}",
    "deduplication": f"SELECT id AS k, id % 7 AS v FROM {RANKED}",
    "top n": f"SELECT id AS k, id % 7 AS v FROM {R} ORDER BY if(id < 1000, id, 1000) LIMIT 1000",
    "ordered lists": f"""SELECT id % 50000 AS k, list(id ORDER BY id DESC)[2] AS v, list(id ORDER BY id),
        [{{'total': sum(id * 0.1::DOUBLE)}}] FROM {R} GROUP BY k""",
    "partial step over a window": f"SELECT id % 1001 AS k, avg(id / 7) AS v FROM {RANKED} GROUP BY k",
    "bypassed arg_max": f"SELECT id % 900000 AS k, arg_max(id % 7, id) AS v FROM {R} GROUP BY k",
}
SUMMARY = "SELECT count(*) AS n, sum(k) AS k, sum(v::DOUBLE * (k % 10)) AS v FROM {}"


@pytest.fixture
def wide(start):
    return start(agent={"cores": 16})


@contextlib.contextmanager
def after_the_copy(cluster, table, settings):
    """Holds a job that has written its table out, and is about to read it again.

    The planner and the containers take turns, so neither can run past that point.
    """

    def runners():
        return [pid for agent in cluster.agents for pid in descendants(agent.pid)]

    def has_work():
        return any(block["state"] != "SUCCEEDED" for block in cluster.job(job)["blocks"])

    sql = f"CREATE TABLE t AS {table}; COPY t TO 't.parquet'; {SUMMARY.format('t')}"
    with contextlib.ExitStack() as runners_held:
        runners_held.enter_context(paused(*(agent.template() for agent in cluster.agents)))
        job = cluster.submit(sql, settings)
        wait_for(has_work, "the first block")
        while not (cluster.directory / "t.parquet").exists():
            with paused(*children(cluster.coordinator.template())):
                runners_held.close()
                wait_for(lambda: not has_work(), "the planned blocks to finish")
                runners_held.enter_context(paused(*runners()))
            wait_for(has_work, "the next block")
        yield job


def lose_every_disk(cluster, table):
    with after_the_copy(cluster, table, FEW_TASKS) as job:
        for agent in cluster.agents:
            agent.lose_disk()
    cluster.start(*cluster.agents)
    return job


def assert_agrees_with_duckdb_and_the_copy(cluster, job, table):
    answer = cluster.result(job)
    assert oracle.difference(answer, oracle.answer(SUMMARY.format(f"({table})"), cluster.directory)) is None
    assert oracle.difference(answer, oracle.answer(SUMMARY.format("'t.parquet'"), cluster.directory)) is None
    blocks = [block for block in cluster.job(job)["blocks"] if block["statement"] == 1]
    assert blocks[-1]["attempts"] > blocks[-1]["tasks"]


def test_an_ordinary_script_survives_the_loss_of_a_wide_node(wide):
    table = TABLES["float sums"]
    with after_the_copy(wide, table, {}) as job:
        blocks = [block for block in wide.job(job)["blocks"] if block["statement"] == 1]
        wide.agent(blocks[-1]["nodes"][0]).lose_disk()
    assert_agrees_with_duckdb_and_the_copy(wide, job, table)


@pytest.mark.parametrize("kind", TABLES)
def test_a_deterministic_table_may_come_back_in_another_order(wide, kind):
    job = lose_every_disk(wide, TABLES[kind])
    assert_agrees_with_duckdb_and_the_copy(wide, job, TABLES[kind])


@pytest.mark.parametrize(
    "table",
    [
        f"SELECT id AS k, 1e9 + random() AS v FROM {R}",
        f"SELECT id % 7 AS k, avg(random()) AS v FROM {R} GROUP BY k",
        f"SELECT id % 7 AS k, count(*) AS v FROM {R} WHERE random() < 0.5 GROUP BY k",
    ],
    ids=["value", "in a partial step", "below a partial step"],
)
def test_a_random_table_that_was_written_out_is_not_reproducible(wide, table):
    job = lose_every_disk(wide, table)
    assert wide.wait(job, "FAILED")["error"]["code"] == "NOT_REPRODUCIBLE"
