"""Work that one task could do alone is shared, and gives the same rows in the same order."""

import gzip

import pytest

from tests.harness import oracle
from tests.harness.data import SPREAD, R

WIDE = f"SELECT id, 'row, ' || id AS s FROM {R} WHERE id % 3 > 0"


def largest_share(job):
    """The most rows that any block reads for each of its tasks."""
    return max(block["rows_in"] / block["tasks"] for block in job["blocks"] if block["tasks"])


@pytest.mark.parametrize(
    "call",
    [
        "id / sum(id) OVER ()",
        "rank() OVER (ORDER BY id % 1000)",
        "sum(id) OVER (ORDER BY hash(id))",
        "avg(id) OVER (ORDER BY -id ROWS BETWEEN 9 PRECEDING AND 9 FOLLOWING)",
    ],
)
def test_a_window_with_no_partitions_is_spread(same_as_duckdb, call):
    assert largest_share(same_as_duckdb(f"SELECT sum(hash(id, w)) FROM (SELECT id, {call} AS w FROM {R})")) < 600000


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.csv", ""),
        ("a.csv", "(HEADER false, NEW_LINE '\\r\\n')"),
        ("a.csv.gz", ""),
        ("a.json", ""),
        ("a.json.zst", "(FORMAT json)"),
    ],
)
@pytest.mark.parametrize("rows", [WIDE, WIDE + " AND id > 700000", WIDE + " AND id::TEXT = 'x' || id"])
def test_one_text_file_is_encoded_by_many_tasks(cluster, name, options, rows):
    job = cluster.run(f"COPY ({rows}) TO '{name}' {options}", SPREAD)
    assert job["blocks"][0]["output"].startswith("parts") and job["blocks"][0]["tasks"] > 1
    oracle.run(f"COPY ({rows}) TO 'their-{name}' {options}", cluster.directory)
    if name.endswith("zst"):
        ours, theirs = (oracle.answer(f"FROM '{each}{name}'", cluster.directory) for each in ("", "their-"))
    else:
        opener = gzip.open if name.endswith("gz") else open
        ours, theirs = (opener(cluster.directory / f"{each}{name}", "rb").read() for each in ("", "their-"))
    assert ours == theirs


def test_a_table_from_one_gzip_file_is_read_by_many_tasks(cluster, same_as_duckdb):
    oracle.run(f"COPY ({WIDE}) TO 'a.csv.gz'", cluster.directory)
    job = same_as_duckdb("CREATE TABLE t AS FROM 'a.csv.gz'; FROM t WHERE hash(s) % 9 = 0")
    assert [block["tasks"] > 1 for block in job["blocks"]] == [False, True]


def test_a_peek_is_one_task(cluster, same_as_duckdb):
    oracle.run(f"COPY ({WIDE}) TO 'a.csv'", cluster.directory)
    for files in ("'a.csv'", R):
        assert [block["tasks"] for block in same_as_duckdb(f"FROM {files} LIMIT 10 OFFSET 5")["blocks"]] == [1]


@pytest.mark.parametrize(
    "sql",
    [
        f"FROM {R} WHERE id < 5 OR id % 3 = 0 AND id > 200000",
        f"CREATE TABLE t AS {WIDE}; FROM t UNION ALL SELECT range, 'x' FROM range(300000)",
        f"{WIDE} ORDER BY hash(id)",
        f"COPY ({WIDE}) TO 'a.csv'; FROM 'a.csv'",
    ],
)
def test_a_lone_container_of_many_cores_keeps_order_with_no_exchange(start, sql):
    cluster = start(1, agent={"cores": 4})
    # So little memory makes the threads that are ahead wait.
    job = cluster.run(sql, {"container_cores": 4, "container_memory": "256MiB"})
    assert cluster.result(job["id"]) == oracle.answer(sql, cluster.directory)
    assert len(job["blocks"]) == len(oracle.statements(sql))
