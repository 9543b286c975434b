"""Each real client, doing what its users do."""

import datetime
import decimal
import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psycopg2
import psycopg2.extras
import pytest
import sqlalchemy as sa

from tests.harness.cluster import ROOT
from tests.harness.data import slowly
from tests.harness.processes import PATIENCE, wait_for

CLIENTS = ROOT / "tests/clients"
JDBC_DRIVER = Path("/usr/share/java/postgresql.jar")
SCHEMA = """CREATE TABLE t (id INTEGER PRIMARY KEY, s TEXT DEFAULT 'x', d DECIMAL(10, 2) CHECK (d > 0), l BIGINT[]);
    CREATE TABLE u (t_id INTEGER REFERENCES t (id), seen TIMESTAMPTZ NOT NULL UNIQUE); COMMENT ON TABLE t IS 'things';
    CREATE VIEW v AS SELECT id, d FROM t; CREATE SCHEMA other; CREATE TABLE other.hidden (x DOUBLE)"""


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=2 * PATIENCE, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def psql(cluster, *commands, **options):
    flags = (word for command in commands for word in ("-c", command))
    return output_of("psql", "-XqA", "-v", "ON_ERROR_STOP=1", cluster.dsn(), *flags, cwd=cluster.directory, **options)


@pytest.mark.parametrize(
    ("command", "lines"),
    [
        (r"\dt", ["main|t|table|admin", "main|u|table|admin", "(2 rows)"]),
        (r"\dt other.*", ["other|hidden|table|admin", "(1 row)"]),
        (r"\dt+ t", ["main|t|table|admin|permanent|heap||things"]),
        (r"\dv", ["main|v|view|admin", "(1 row)"]),
        (r"\dn", ["main|admin", "other|admin", "(2 rows)"]),
        (r"\d", ["main|v|view|admin", "(3 rows)"]),
        (r"\d t", ["id|integer||not null|", "s|text|||'x'", "d|numeric(10,2)|||", "l|bigint[]|||"]),
        (r"\d+ u", ["seen|timestamp with time zone||not null||plain|||"]),
        (r"\d+ v", ["d|numeric(10,2)||||plain|", "SELECT id, d FROM t;"]),
        (r"\l bobbin", ["(1 row)"]),
        (r"\df", ["(0 rows)"]),
    ],
)
def test_psql_describes(cluster, command, lines):
    jobs = len(cluster.get("jobs"))
    assert set(lines) <= set(psql(cluster, SCHEMA, command).splitlines())
    assert len(cluster.get("jobs")) == jobs


@pytest.mark.parametrize("options", ["", "csv header", "(format csv, delimiter ';', null 'nil')", "(format binary)"])
def test_psql_copies_out_and_in(cluster, options):
    made = r"""CREATE TABLE a AS SELECT range AS id, [NULL, '', e'a\tb\n"c",\\;', '\.', 'nil'][range % 5 + 1] AS s,
        (range / 8)::DECIMAL(12, 3) AS d, [s, 'x'] AS l, {'s': s} AS st, encode(s) AS b FROM range(30000)"""
    shown = psql(
        cluster,
        made,
        "CREATE TABLE b AS FROM a LIMIT 0",
        rf"\copy a to 'rows' {options}",
        rf"\copy b from 'rows' {options}",
        "SELECT (SELECT count(*) FROM b) AS n, count(*) AS missing FROM (FROM a EXCEPT FROM b)",
    )
    assert shown.splitlines()[:2] == ["n|missing", "30000|0"]


def test_psql_is_interrupted_by_control_c(cluster):
    slow = f"SELECT count(*) FROM range(10000000000) t(id) WHERE {slowly()}"
    shell = subprocess.Popen(["psql", "-X", cluster.dsn(), "-c", slow], stderr=subprocess.PIPE, text=True)
    job = wait_for(lambda: next((each["job"] for each in cluster.get("sessions")), None), "the statement's job")
    shell.send_signal(signal.SIGINT)
    assert "the statement was cancelled" in shell.communicate(timeout=PATIENCE)[1]
    cluster.wait(job, "KILLED")


def test_psycopg2_writes_its_values_as_literals(cluster):
    values = (
        "it's \\ %",
        decimal.Decimal("1.234567890123456789"),
        datetime.datetime(2026, 1, 2, 3, 4, 5, 6, datetime.UTC),
        datetime.timedelta(days=-1, seconds=5),
        [1, None],
        float("inf"),
        None,
    )
    connection = psycopg2.connect(cluster.dsn())
    cursor = connection.cursor()
    cursor.execute("SELECT %s, %s, %s, %s, %s, %s, %s", values)
    assert cursor.fetchone() == values
    cursor.execute("SELECT %s, 1 = ANY(%s), 1 = ANY(%s)", (b"\0\xffA", [], [1]))
    assert [(bytes(blob), *rest) for blob, *rest in cursor] == [(b"\0\xffA", False, True)]
    cursor.execute("CREATE TABLE t (a INTEGER, b TEXT)")
    psycopg2.extras.execute_values(cursor, "INSERT INTO t VALUES %s", [(n, str(n)) for n in range(100)])
    assert cursor.rowcount == 100
    with connection.cursor("paged") as paged:
        paged.itersize = 7
        paged.execute("SELECT a FROM t WHERE a >= %s", (10,))
        assert [a for (a,) in paged] == list(range(10, 100))
    connection.close()


@pytest.fixture(params=["psycopg", "psycopg2"])
def engine(request, cluster):
    made = sa.create_engine(cluster.dsn().replace("postgresql", f"postgresql+{request.param}"), poolclass=sa.StaticPool)
    yield made
    made.dispose()


def test_sqlalchemy_reflects(engine):
    with engine.begin() as connection:
        connection.exec_driver_sql(SCHEMA)
    about = sa.inspect(engine)
    assert about.get_schema_names() == ["information_schema", "main", "other"]
    assert sorted(about.get_table_names()) == ["t", "u"]
    assert (about.get_table_names("other"), about.get_view_names()) == (["hidden"], ["v"])
    assert (about.has_table("t"), about.has_table("hidden")) == (True, False)
    assert about.get_view_definition("v") == "SELECT id, d FROM t;"
    tables = sa.MetaData()
    tables.reflect(engine, views=True)
    t, u = tables.tables["t"], tables.tables["u"]
    assert [str(column.type) for column in t.columns] == ["INTEGER", "TEXT", "NUMERIC(10, 2)", "ARRAY"]
    assert (t.comment, t.primary_key.columns.keys(), u.c.seen.nullable) == ("things", ["id"], False)
    assert u.c.t_id.references(t.c.id)
    assert [each["column_names"] for each in about.get_unique_constraints("u")] == [["seen"]]


def test_pandas_writes_and_reads(engine, cluster):
    frame = pd.DataFrame(
        {"n": [1, 2], "x": [0.1, None], "s": ["é", None], "seen": pd.to_datetime(["2026-01-02 03:04:05.000006", None])}
    )
    frame.to_sql("frame", engine, index=False)
    frame.to_sql("frame", engine, index=False, if_exists="replace")
    pd.testing.assert_frame_equal(pd.read_sql("frame", engine), frame)
    query = sa.text(f"SELECT count(*) AS n FROM '{cluster.directory}/r/*.parquet' WHERE id < :most")
    assert pd.read_sql(query, engine, params={"most": 10}).n[0] == 10


def test_adbc(cluster):
    assert output_of("python3.10", CLIENTS / "adbc.py", cluster.dsn()) == "done\n"


def test_node_pg(cluster):
    environment = {**os.environ, "NODE_PATH": f"{sys.prefix}/node_modules"}
    assert output_of("node", CLIENTS / "node_pg.cjs", cluster.dsn(), env=environment) == "done\n"


@pytest.mark.skipif(not JDBC_DRIVER.exists(), reason="needs Debian's libpostgresql-jdbc-java")
def test_pgjdbc(cluster):
    url = f"jdbc:postgresql://{cluster.host}:7072/bobbin"
    assert output_of("java", "-cp", JDBC_DRIVER, CLIENTS / "Jdbc.java", url, cluster.secret) == "done\n"
