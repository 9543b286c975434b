"""A LIMIT runs only the tasks that it needs, and gives DuckDB's rows in DuckDB's order."""

import pytest

from tests.harness import oracle

FILES = 200
A_TASK_TO_A_FILE = {"fragment_size": "1B"}


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """The ids 0..19,999 in 200 files of each format."""
    directory = tmp_path_factory.mktemp("many")
    copy = "COPY (SELECT range AS id, 'v' || range AS s FROM range({}, {})) TO '{:03}.{}';"
    forms = ("parquet", "csv", "json")
    oracle.run("".join(copy.format(n * 100, n * 100 + 100, n, form) for n in range(FILES) for form in forms), directory)
    return directory


def tasks(job):
    return sum(block["tasks"] for block in job["blocks"])


@pytest.mark.parametrize(("form", "size"), [("parquet", "1B"), ("csv", "1KiB"), ("json", "2KiB")])
@pytest.mark.parametrize(
    ("rest", "most"), [("LIMIT 10", 3), ("LIMIT 10 OFFSET 450", 10), ("WHERE id % 50 = 7 LIMIT 10", 10)]
)
def test_a_limit_reads_few_files(same_as_duckdb, many, form, size, rest, most):
    assert tasks(same_as_duckdb(f"FROM '{many}/*.{form}' {rest}", {"fragment_size": size})) <= most


@pytest.mark.parametrize(
    "sql",
    [
        "FROM range(1000000000000) WHERE range % 3 = 1 LIMIT 5 OFFSET 2",
        "SELECT sum(id) FROM (FROM '{many}/*.parquet' LIMIT 150)",
        "FROM (FROM '{many}/*.parquet' UNION ALL FROM '{many}/*.parquet') LIMIT 10",
        "COPY (FROM '{many}/*.parquet' LIMIT 10) TO 'out.parquet'; FROM 'out.parquet'",
    ],
)
def test_a_limit_stops_early_wherever_it_stands(same_as_duckdb, many, sql):
    assert tasks(same_as_duckdb(sql.format(many=many), {} if "range" in sql else A_TASK_TO_A_FILE)) <= 6


def test_a_limit_reads_little_of_a_table(start):
    cluster = start(1, agent={"cores": 8})
    sql = "CREATE TABLE t AS FROM range(1000000); FROM t LIMIT 10 OFFSET 3"
    job = cluster.run(sql)
    assert cluster.result(job["id"]) == oracle.answer(sql, cluster.directory)
    assert [block["tasks"] for block in job["blocks"]] == [8, 1, 1, 1]


@pytest.mark.parametrize("condition", ["s LIKE '%9999'", "s LIKE '%none'"])
def test_a_selective_filter_still_spreads(same_as_duckdb, many, condition):
    job = same_as_duckdb(f"FROM '{many}/*.parquet' WHERE {condition} LIMIT 10", A_TASK_TO_A_FILE)
    waves = [block for block in job["blocks"] if "partial limit" in block["operators"]]
    assert sum(wave["tasks"] for wave in waves) == FILES
    assert len(waves) <= 5
    assert {node for wave in waves for node in wave["nodes"]} == {"node-1", "node-2"}
