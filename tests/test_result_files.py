"""--output, and --format parquet."""

import pytest

from tests.harness import oracle

TYPED = r"""SELECT range::UTINYINT AS n, (range / 7)::DECIMAL(30, 20) AS d, range / 7 AS x, '' AS "a ""b", NULL::TEXT AS z,
    '2026-01-02 03:04:05.123456789'::TIMESTAMP_NS AS t, to_timestamp(range * 1e6 - 1e9) AS tz, '\x00\xFF'::BLOB AS b,
    ['NULL', NULL, ' a, ''b'' \', ''] AS l, {'m': MAP {'k=': [range]}} AS s, '{"a": 1}'::JSON AS j FROM range(200)"""


def test_parquet_has_the_columns_own_types(cluster):
    cluster.cli("submit", "-c", f"SET TimeZone = 'Europe/Paris'; {TYPED}", "--format", "parquet", "--output", "it's.pq")
    oracle.run(f"COPY ({TYPED}) TO 'duck.parquet'", cluster.directory)
    for query in ("FROM {}", "DESCRIBE FROM {}"):
        ours, theirs = (query.format(f"read_parquet('{name}')") for name in ("it''s.pq", "duck.parquet"))
        assert oracle.answer(ours, cluster.directory) == oracle.answer(theirs, cluster.directory)


def test_parquet_keeps_large_sums_and_empty_results(cluster):
    for sql, rows in (("SELECT sum(9223372036854775807) AS n FROM range(3)", "27670116110564327421\n"), ("SELECT 1 AS n LIMIT 0", "")):  # fmt: skip
        cluster.cli("job", "result", cluster.submit(sql), "--format", "parquet", "--output", "out.parquet")
        assert oracle.answer("FROM 'out.parquet'", cluster.directory) == "n\n" + rows


@pytest.mark.parametrize("form", ["table", "csv", "json", "jsonl"])
def test_output_gets_what_would_be_printed(cluster, form):
    command = ("submit", "-c", "FROM range(3)", "--format", form)
    assert cluster.cli(*command, "--output", "out").stdout == ""
    assert (cluster.directory / "out").read_text() == cluster.cli(*command).stdout


def test_a_failure_leaves_the_file_as_it_was(cluster):
    (cluster.directory / "out").write_text("old")
    cluster.cli("submit", "-c", "SELECT error('no')", "--output", "out", status=1)
    inexact = "SET TimeZone = 'Europe/Paris'; SELECT to_timestamp(-3e9)"
    assert (
        "to the second"
        in cluster.cli("submit", "-c", inexact, "--format", "parquet", "--output", "out", status=None).stderr
    )
    assert "needs --output" in cluster.cli("submit", "-c", "SELECT 1", "--format", "parquet", status=2).stderr
    assert "cannot write" in cluster.cli("submit", "-c", "SELECT 1", "--output", "no/such", status=2).stderr
    assert (cluster.directory / "out").read_text() == "old"
