"""Every type, written to every format and read back, is exact or refused."""

import pytest

from tests.harness import oracle

with oracle.connect() as connection:
    ALL_TYPES = [name for name, *_ in connection.sql("DESCRIBE FROM test_all_types()").fetchall()]

VALUES = [
    "(SELECT sum(x) FROM (VALUES (9007199254740992), (1)) t(x))",
    "INTERVAL 1200 HOURS",
    "INTERVAL '1 month 2 days 3.004 seconds'",
    "[{n: 9007199254740993::UHUGEINT}]",
    "TIMESTAMP_NS '2024-01-01 00:00:00.123456789'",
    "0.1::DOUBLE + 0.2",
    "12345678901234567890.123456789012345678",
    "''",
    "E'a,\"b\"\\n'",
    "['', NULL, 'NULL', 'a, b', ' c ']",
]
SOURCES = {name: f'SELECT "{name}" AS v FROM test_all_types()' for name in ALL_TYPES if name != "large_enum"}
SOURCES |= {f"value{number}": f"SELECT {text} AS v" for number, text in enumerate(VALUES)}
# Parquet keeps a time's instant, and not its offset.
SOURCES["time_tz"] = "SELECT TIMETZ '10:00:00+00' AS v"


@pytest.mark.parametrize(("form", "options"), [("parquet", ""), ("csv", "(ALLOW_QUOTED_NULLS false)"), ("json", "")])
def test_a_round_trip_is_exact_or_refused(cluster, form, options):
    jobs = {}
    for name, source in SOURCES.items():
        if (name, form) == ("union", "csv"):
            continue  # CSV has a union's value as text, and no place for its tag.
        script = f"""CREATE TABLE t AS SELECT row_number() OVER () AS n, v FROM ({source}); COPY t TO '{name}.{form}';
                     CREATE TABLE back AS FROM t LIMIT 0; COPY back FROM '{name}.{form}' {options};
                     SELECT t.v AS written, back.v AS read FROM t FULL JOIN back USING (n)
                     WHERE t.v IS DISTINCT FROM back.v"""
        jobs[name] = cluster.wait(cluster.submit(script), None)
    refused = {name: job["error"] for name, job in jobs.items() if job["error"]}
    changed = {name: cluster.result(job["id"]) for name, job in jobs.items() if job["result_rows"]}
    assert not changed
    assert all(error["code"] == "USER_ERROR" for error in refused.values()), refused
    assert len(refused) < 10, refused


def test_a_zoned_time_keeps_its_instant_in_parquet(cluster):
    sql = "COPY (SELECT TIMETZ '12:00:00+02' AS t) TO 't.parquet'; FROM 't.parquet'"
    assert cluster.csv(sql) == "t\n10:00:00+00\n"


@pytest.mark.parametrize(
    "text", ["INTERVAL 1 MICROSECOND", "-INTERVAL 1 DAY", "(2 ** 126)::HUGEINT + (2 ** 125)::HUGEINT"]
)
def test_what_parquet_cannot_hold_is_refused_by_column(cluster, text):
    assert 'column "odd"' in cluster.error(f"COPY (SELECT {text} AS odd) TO 't.parquet'")
    assert not (cluster.directory / "t.parquet").exists()
