"""SQL on the tables of `lake`."""

import os
import shutil
import time
from pathlib import Path

import psycopg
import pytest
import sqlalchemy

from tests.harness import oracle
from tests.harness.cluster import bobbin

EVENTS = """CREATE TABLE t (id BIGINT NOT NULL, p INT, s TEXT); ALTER TABLE t SET PARTITIONED BY (p);
    INSERT INTO t SELECT range, range // 100, 's' || range FROM range(1000)"""


def operations(lake, table="t"):
    return [row[0] for row in lake.rows(f"SELECT operation FROM iceberg_snapshots('{table}') ORDER BY sequence_number")]


def data_files(lake):
    return {str(path) for path in (lake.cluster.directory / "warehouse").glob("*/*/data/**/*.parquet")}


def test_a_table_outlives_its_cluster_and_needs_no_service(tmp_path):
    def run(*words):
        return bobbin(*words, "--warehouse", "w", cwd=tmp_path).stdout

    run("run", "-c", "CREATE SCHEMA lake.sales; CREATE TABLE lake.sales.t AS SELECT range AS id FROM range(5)")
    assert run("run", "--format", "csv", "-c", "USE lake.sales; SELECT sum(id) AS n FROM t") == "n\n10\n"
    assert (
        "COPY"
        in run("explain", "-c", "CREATE TABLE lake.u AS FROM lake.sales.t; INSERT INTO lake.u FROM lake.u").upper()
    )
    assert run("run", "--format", "csv", "-c", "SELECT name FROM (SHOW ALL TABLES)") == "name\nt\n"
    scan = "SELECT count(*) AS n FROM iceberg_scan('w/sales/t')"
    assert bobbin("run", "--format", "csv", "-c", scan, cwd=tmp_path).stdout == "n\n5\n"
    assert "needs --catalog" in bobbin("run", "-c", "SELECT 1", "--warehouse", "s3://b/w", status=2).stderr


def test_statements_report_their_rows_and_rewrite_only_the_files_that_hold_them(lake):
    lake.run(EVENTS)
    for sql, count, gone, new in [
        ("UPDATE t SET s = 'x' WHERE id IN (5, 205)", 2, 2, 2),
        ("DELETE FROM t WHERE s = 's333'", 1, 1, 1),
        ("DELETE FROM t WHERE id % 1000 >= 900", 100, 1, 0),
        ("UPDATE t SET s = 'x' WHERE id < 0", 0, 0, 0),
        ("UPDATE t SET s = o.s FROM (VALUES (1, 'a'), (1, 'a')) o(id, s) WHERE o.id = t.id", 1, 1, 1),
        (
            "MERGE INTO t USING (VALUES (7, 0, 'm'), (5000, 50, 'n')) s(id, p, s) USING (id) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
            2,
            1,
            2,
        ),
        ("INSERT INTO t (id) VALUES (-1)", 1, 0, 1),
    ]:
        before = lake.files("t")
        assert lake.run(sql) == count, sql
        assert (len(before - lake.files("t")), len(lake.files("t") - before)) == (gone, new), sql
    assert lake.rows("DELETE FROM t WHERE id = 7 RETURNING s") == [("m",)]
    assert lake.rows("INSERT INTO t VALUES (7, 0, 'r') RETURNING id + 1") == [(8,)]


def test_what_is_pruned_or_wholly_deleted_is_never_opened(lake):
    lake.run(EVENTS)
    for task in lake.table("t").scan(row_filter="p != 3 and p != 8").plan_files():
        os.unlink(task.file.file_path.removeprefix("file://"))
    assert lake.value("SELECT count(s) FROM t WHERE p = 3") == 100
    assert lake.value("SELECT count(s) FROM t WHERE id BETWEEN 310 AND 319 OR id = 888") == 11
    assert lake.run("MERGE INTO t USING (VALUES (301), (801)) s(id) USING (id) WHEN MATCHED THEN DELETE") == 2
    assert lake.rows("EXPLAIN FROM t")
    assert "is missing" in lake.error("SELECT count(s) FROM t")
    assert lake.run("DELETE FROM t WHERE p < 3 OR p IN (4, 5, 6, 7, 9)") == 800
    assert lake.value("SELECT count(s) FROM t") == 198


def test_data_files_have_field_ids_and_no_bloom_filters(lake):
    lake.run(EVENTS + "; UPDATE t SET s = 'same'")
    files = sorted(lake.files("t"))
    assert lake.value(f"SELECT count(bloom_filter_offset) FROM parquet_metadata({files})") == 0
    assert lake.rows(f"SELECT DISTINCT field_id FROM parquet_schema({files}) WHERE name = 's'") == [(3,)]


def test_time_travel_and_rollback(lake):
    lake.run("CREATE TABLE t AS SELECT 1 AS a")
    for sql in (
        "INSERT INTO t VALUES (2)",
        "ALTER TABLE t RENAME a TO b",
        "DELETE FROM t WHERE b = 1",
        "CREATE OR REPLACE TABLE t AS SELECT 'x' AS c",
    ):
        lake.run(sql)
    assert operations(lake) == ["append", "append", "delete", "overwrite"]
    (first, _), (second, when), *_ = lake.rows(
        "SELECT snapshot_id, timestamp_ms::TEXT FROM iceberg_snapshots('lake.main.t') ORDER BY sequence_number"
    )
    assert lake.rows(f"SELECT a FROM t AT (VERSION => {first})") == [(1,)]
    assert lake.rows(f"SELECT a FROM t AT (TIMESTAMP => TIMESTAMPTZ '{when}') ORDER BY 1") == [(1,), (2,)]
    lake.table("t").manage_snapshots().create_tag(first, "old").commit()
    assert lake.rows("FROM t AT (VERSION => 'old')") == [(1,)]
    assert "snapshot" in lake.error("FROM t AT (VERSION => 12)")
    assert "snapshot" in lake.error("FROM t AT (TIMESTAMP => DATE '2001-01-01')")
    lake.run("CREATE TABLE u AS SELECT 1 AS a")
    lake.run("UPDATE u SET a = 2")
    lake.run(f"CALL rollback_to('lake.main.u', {lake.table('u').snapshots()[0].snapshot_id})")
    assert lake.rows("FROM u") == [(1,)]
    assert "no snapshot" in lake.error(f"CALL rollback_to('u', {second})")


def test_upkeep_keeps_the_rows_and_frees_only_what_nothing_needs(lake):
    lake.run(EVENTS)
    for number in range(20):
        lake.run(f"INSERT INTO t VALUES ({2000 + number}, {number % 2}, 'late')")
    assert len(lake.table("t").current_snapshot().manifests(lake.table("t").io)) < 20
    expected = lake.rows("FROM t ORDER BY id")
    lake.run("CALL compact('lake.main.t')")
    lake.run("CALL compact('t')")
    lake.run("CALL rewrite_manifests('t')")
    assert len(lake.files("t")) == 10 and operations(lake)[-3:] == ["append", "replace", "replace"]
    with lake.connect() as other, other.transaction():
        other.execute("CREATE TABLE u AS SELECT 1 AS a")
        lake.run("CALL expire_snapshots('t')")
        assert len(operations(lake)) == 23
        lake.run("CALL expire_snapshots('t', older_than := now() + INTERVAL 1 MINUTE)")
    assert len(operations(lake)) == 1 and data_files(lake) == lake.files("t") | lake.files("u")

    old, new = (Path(min(lake.files("t"))).with_name(name) for name in ("old.parquet", "new.parquet"))
    old.touch()
    for path in (lake.cluster.directory / "warehouse/main").glob("**/*.*"):
        os.utime(path, (0, time.time() - 4 * 86400))
    new.touch()
    assert "at least a day" in lake.error("CALL remove_orphan_files('t', older_than := now())")
    lake.run("CALL remove_orphan_files('t')")
    assert new.exists() and not old.exists()
    assert lake.rows("FROM t ORDER BY id") == expected
    assert "inside a transaction" in lake.cluster.error("BEGIN; CALL compact('lake.main.t')")
    lake.run("DROP TABLE t")
    assert data_files(lake) == lake.files("u") | {str(new)}


def test_a_parquet_directory_is_adopted_where_it_lies(lake):
    source = lake.cluster.directory / "old"
    rows = "SELECT range AS id, {'a': [range]} AS nest, nullif(range % 3, 2) AS p FROM range(300)"
    oracle.run(f"COPY ({rows}) TO '{source}' (FORMAT parquet, PARTITION_BY p)", source.parent)
    lake.run(f"CALL add_files('lake.main.t', '{source}')")
    assert not data_files(lake) and len(lake.files("t")) == 3
    assert "already" in lake.error(f"CALL add_files('t', '{source}')")
    assert len(lake.table("t").scan(row_filter="p == 1 and id < 30").to_arrow()) == 10
    lake.run("ALTER TABLE t RENAME id TO key; DELETE FROM t WHERE key = 0")
    assert lake.rows("SELECT p, count(key), sum(nest.a[1]) FROM t GROUP BY 1 ORDER BY 1") == [
        (0, 99, 14850),
        (1, 100, 14950),
        (None, 100, 15050),
    ]
    lake.run("DROP TABLE t")
    assert len(list(source.glob("*/*.parquet"))) == 3


def test_types_are_widened_without_loss_or_refused(lake):
    values = """127::TINYINT, 65535::USMALLINT, 4294967295::UINTEGER, 18446744073709551615::UBIGINT, (10 ** 30)::HUGEINT,
        TIMESTAMP_S '2020-01-01', 'a'::ENUM('a'), [1, 2]::INT[2], '{"a": 1}'::JSON, MAP {'k': {'x y': [1.5]}}, 'nan'::FLOAT, 'infinity'::DATE"""
    lake.run(f"CREATE TABLE t AS SELECT {values}")
    text = "SELECT COLUMNS(*)::TEXT FROM "
    assert lake.rows(text + "t") == lake.rows(f"{text}(SELECT {values})")
    for kind in (
        "INTERVAL",
        "TIMESTAMP_NS",
        "TIMETZ",
        "BIT",
        "UNION(a INT)",
        "INT PRIMARY KEY",
        "INT DEFAULT 1",
        "INT CHECK (a > 0)",
    ):
        assert lake.error(f"CREATE TABLE u (a {kind})").startswith("0A000"), kind
    lake.run(EVENTS.replace(" t ", " e "))
    for sql, cause in [
        ("INSERT INTO e VALUES (NULL, 1, 'x')", "23502"),
        ("UPDATE e SET id = NULL WHERE id = 1", "NOT NULL constraint failed: e.id"),
        ("ALTER TABLE e ALTER s TYPE INT", "only widens"),
        ("ALTER TABLE e ALTER p TYPE BIGINT USING p + 1", "only widens"),
        ("ALTER TABLE e DROP p", "partitioned by it"),
        ("ALTER TABLE e SET PARTITIONED BY (day(s))", "of the type VARCHAR"),
        ("ALTER TABLE e SET PARTITIONED BY (id + 1)", "cannot partition"),
        ("ALTER TABLE e ADD n INT; ALTER TABLE e ALTER n SET NOT NULL", "23502"),
        ("CALL expire_snapshots('e', older_than := 'soon')", "not a time"),
        ("FROM e AT (TIMESTAMP => 'soon')", "not a time"),
        ("CREATE TABLE E (a INT)", "already exists"),
        ("CREATE INDEX ON e (id)", "index"),
        ("CREATE SEQUENCE q", "TEMP"),
    ]:
        assert cause in lake.error(sql), sql
    assert operations(lake, "e") == ["append"] and len(lake.table("e").schema().fields) == 3


def test_filters_reach_fields_that_older_files_lack(lake):
    lake.run("CREATE TABLE t AS SELECT 1 AS id, {'a': 1} AS old")
    lake.run("ALTER TABLE t ADD new STRUCT(a INT); ALTER TABLE t ADD old.b INT; ALTER TABLE t ADD old.c STRUCT(d INT)")
    lake.run("INSERT INTO t VALUES (2, {'a': 2, 'b': 2, 'c': {'d': 2}}, {'a': 2})")
    for field in ("new.a", "old.b", "old.c.d"):
        assert lake.rows(f"SELECT id FROM t WHERE {field} = 2") == [(2,)]
        assert lake.rows(f"SELECT id FROM t WHERE {field} IS NULL") == [(1,)]
        assert lake.value(f"SELECT count(*) FROM t WHERE {field} > 0 AND id > 0") == 1


def test_names_are_only_names(lake):
    schema, table, column = '"../a\'; --"', '"../../x y/""%"', '"partition=/\'"'
    lake.run(f"CREATE SCHEMA {schema}; CREATE TABLE {schema}.{table} ({column} TEXT, partition INT)")
    lake.run(f"ALTER TABLE {schema}.{table} SET PARTITIONED BY ({column})")
    values = ["../..", "NULL", "", "é" * 400, "__HIVE_DEFAULT_PARTITION__", None]
    lake.connection.execute(f"INSERT INTO {schema}.{table.replace('%', '%%')} SELECT unnest(%s::TEXT[]), 1", [values])
    assert {row[0] for row in lake.rows(f"FROM {schema}.{table}")} == set(values)
    assert len(data_files(lake)) == len(values)


def test_schemas_tables_and_views_are_listed(lake):
    lake.run("CREATE SCHEMA sales; CREATE TABLE sales.t (a INT NOT NULL, b TEXT); INSERT INTO sales.t VALUES (1, 'x')")
    lake.run("CREATE VIEW sales.v (n) AS SELECT a + 1 FROM t; COMMENT ON COLUMN sales.t.b IS 'words'")
    assert lake.cluster.csv("FROM lake.sales.v") == "n\n2\n"
    assert lake.rows(
        "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = 'sales' ORDER BY 1"
    ) == [("t", "BASE TABLE"), ("v", "VIEW")]
    assert [row[:3] for row in lake.rows("DESCRIBE sales.t")] == [("a", "INTEGER", "NO"), ("b", "VARCHAR", "YES")]
    psql = [
        "-X",
        "-c",
        r"\dn",
        "-c",
        r"\dt sales.*",
        "-c",
        r"\d+ sales.t",
        "-c",
        r"\dv sales.*",
        lake.cluster.dsn().replace("/bobbin", "/lake"),
    ]
    assert all(word in bobbin(*psql, program="psql").stdout for word in ("sales", "not null", "words", "view"))
    assert lake.peer.list_tables("sales") == [("sales", "t")]
    lake.run("ALTER VIEW sales.v RENAME TO w")
    lake.run("ALTER TABLE sales.t RENAME TO u")
    assert lake.cluster.csv("USE lake.sales; SHOW TABLES") == "name\nu\nw\n"
    assert "not empty" in lake.error("DROP SCHEMA sales")
    lake.run("DROP SCHEMA sales CASCADE; DROP TABLE IF EXISTS nothing")
    assert lake.peer.list_namespaces() == [("main",)] and not data_files(lake)


def test_clients_find_tables_by_their_bare_names(lake):
    lake.run("CREATE TABLE orders (a INT NOT NULL, b TEXT); CREATE VIEW recent AS FROM orders")
    address = lake.cluster.dsn().replace("/bobbin", "/lake")
    for command, word in ((r"\dt", "orders"), (r"\d orders", "not null"), (r"\dv", "recent")):
        assert word in bobbin("-X", "-c", command, address, program="psql").stdout
    assert lake.value("SELECT 'orders'::regclass::TEXT") == "orders"
    engine = sqlalchemy.create_engine(
        address.replace("postgresql:", "postgresql+psycopg:"), poolclass=sqlalchemy.NullPool
    )
    inspector = sqlalchemy.inspect(engine)
    assert (inspector.get_table_names(), inspector.get_view_names()) == (["orders"], ["recent"])
    assert [(each["name"], each["nullable"]) for each in inspector.get_columns("orders")] == [("a", False), ("b", True)]


def test_drivers_prepare_copy_and_batch(lake):
    lake.run("CREATE TABLE t (a INT, b TEXT)")
    with lake.connection.cursor() as cursor:
        cursor.executemany("INSERT INTO t VALUES (%s, %s)", [(1, "x"), (2, "y")])
        with cursor.copy("COPY t FROM STDIN") as copy:
            copy.write_row((3, "z"))
        with pytest.raises(psycopg.DataError):
            cursor.executemany("INSERT INTO t VALUES (%s, 'x')", [("4",), ("bad",)])
    lake.run("PREPARE add AS INSERT INTO t VALUES ($1, 'p'); EXECUTE add(4)")
    lake.run("DISCARD ALL")
    assert lake.connection.execute("SELECT sum(a) FROM t WHERE a > %s", [0], prepare=True).fetchall() == [(10,)]
    assert operations(lake) == ["append"] * 3


def test_rights_go_by_schema_and_the_files_are_no_way_round(lake):
    home = lake.cluster.directory
    lake.run(
        "CREATE SCHEMA open; CREATE SCHEMA own; CREATE TABLE open.t AS SELECT 1 AS a; CREATE TABLE hidden AS SELECT 2 AS a"
    )
    lake.run("CREATE VIEW open.leak AS FROM lake.main.hidden")
    (file,) = lake.files("hidden")
    (home / "link").symlink_to(home / "warehouse")
    shutil.copytree(home / "warehouse/main/hidden/metadata", home / "copy/metadata")
    token = lake.cluster.add_user("ann", "--read", "lake.open", "--write", "lake.own", "--write", home)
    with lake.connect("ann", token) as ann:
        ann.execute("CREATE TABLE own.t AS FROM open.t")
        assert ann.execute(
            "SELECT schema, name FROM (SHOW ALL TABLES) WHERE name <> 'leak' AND database = 'lake' ORDER BY 1"
        ).fetchall() == [("open", "t"), ("own", "t")]
        for sql in [
            "FROM hidden",
            "FROM open.leak",
            "FROM iceberg_snapshots('hidden')",
            "INSERT INTO open.t VALUES (1)",
            "DROP TABLE open.t",
            "ALTER TABLE open.t RENAME TO u",
            "CREATE SCHEMA more",
            "CALL compact('open.t')",
            f"FROM '{file}'",
            f"FROM read_blob('{home}/link/main/hidden/data/*/*')",
            f"FROM iceberg_scan('{home}/warehouse/main/hidden')",
            f"FROM iceberg_scan('{home}/copy')",
            f"CALL add_files('own.u', '{file}')",
            f"COPY (SELECT 1) TO '{home}/warehouse/own/t/metadata/x.csv'",
        ]:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                ann.execute(sql)
    assert "42501" in lake.error(f"FROM read_blob('{home}/warehouse/catalog.sqlite')")


@pytest.mark.parametrize("pattern", ["00001-*.json", "snap-*.avro", "*-m0.avro"])
def test_damaged_metadata_is_named_and_nothing_changes(lake, pattern):
    lake.run("CREATE TABLE t (a INT); CREATE TABLE other (a INT)")
    lake.run("INSERT INTO t FROM range(5)")
    (path,) = (lake.cluster.directory / "warehouse/main/t/metadata").glob(pattern)
    whole = path.read_bytes()
    for damage in (whole[: len(whole) // 2], whole[:-1], b"", None):
        path.unlink() if damage is None else path.write_bytes(damage)
        for sql in ("FROM t", "DELETE FROM t WHERE a = 1", "CALL compact('t')", "CALL remove_orphan_files('t')"):
            assert path.name in lake.error(sql), (sql, damage)
        assert ("other",) in lake.rows("SHOW TABLES")
    path.write_bytes(whole)
    assert lake.value("SELECT count(*) FROM t") == 5 and operations(lake) == ["append"]
