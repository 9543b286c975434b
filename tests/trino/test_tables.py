"""Bobbin and Trino share a catalog in PostgreSQL, and read what the other wrote. `run` runs this."""

import contextlib
import urllib.parse

import pytest
from peer_env import ensure_env
from peers import Options, Trino, write_properties

from tests.harness.s3 import CREDENTIALS


class IcebergTrino(Trino):
    plugins = ("hive", "iceberg")


@pytest.fixture
def trino(lake, tmp_path):
    ours = lake.cluster.coordinator.config
    address = urllib.parse.urlsplit(ours["catalog"])
    lake.run("SHOW TABLES")
    catalog = {
        "connector.name": "iceberg",
        "iceberg.catalog.type": "jdbc",
        "iceberg.jdbc-catalog.catalog-name": "lake",
        "iceberg.jdbc-catalog.driver-class": "org.postgresql.Driver",
        "iceberg.jdbc-catalog.connection-url": f"jdbc:postgresql://{address.hostname}{address.path}",
        "iceberg.jdbc-catalog.connection-user": address.username,
        "iceberg.jdbc-catalog.connection-password": address.password,
        "iceberg.jdbc-catalog.default-warehouse-dir": lake.peer_settings["warehouse"],
        "iceberg.file-format": "PARQUET",
    }
    if "s3_endpoint" in ours:
        catalog |= {
            "hive.s3.endpoint": ours["s3_endpoint"],
            "hive.s3.path-style-access": "true",
            "hive.s3.aws-access-key": CREDENTIALS["AWS_ACCESS_KEY_ID"],
            "hive.s3.aws-secret-key": CREDENTIALS["AWS_SECRET_ACCESS_KEY"],
        }
    write_properties(tmp_path / "trino/etc/catalog/lake.properties", catalog)
    peer = IcebergTrino(Options(ensure_env("trino"), tmp_path / "trino", 2, 2, {}))
    with contextlib.ExitStack() as stack:
        stack.callback(peer.stop)
        peer.start()
        peer.execute_first("SELECT count(*) FROM lake.information_schema.tables")
        yield lambda sql: [tuple(row) for row in peer.execute(sql).rows]


ROWS = """SELECT n AS id, CAST(n % 5 AS INT) AS k, 's' || CAST(n % 7 AS VARCHAR) AS s, CAST(n * 0.25 AS DECIMAL(9, 2)) AS m,
    CAST(TIMESTAMP '1969-12-30 00:00:00' + INTERVAL '1' HOUR * (n % 96) AS TIMESTAMP(6)) AS ts, ARRAY[n, NULL] AS items FROM {}"""
CONDITIONS = ["true", "k = 3", "id = 77", "s = 's1' AND m > 100", "ts < TIMESTAMP '1969-12-31 05:00:00'"]


def check_alike(lake, trino, count):
    for where in CONDITIONS:
        sql = f"SELECT id, k, s, CAST(m AS VARCHAR), day(ts), hour(ts), items[1] FROM lake.main.t WHERE {where} ORDER BY id"
        assert lake.rows(sql) == trino(sql), where
    assert lake.value("SELECT count(*) FROM t") == count


@pytest.mark.parametrize("lake", ["postgres", "s3+postgres"], indirect=True)
def test_each_reads_and_changes_what_the_other_wrote(lake, trino):
    rows = ROWS.format("UNNEST(sequence(0, 999)) AS numbers(n)")
    trino(f"CREATE TABLE lake.main.t WITH (partitioning = ARRAY['day(ts)', 'bucket(id, 3)']) AS {rows}")
    trino("DELETE FROM lake.main.t WHERE id % 10 = 0")
    trino("UPDATE lake.main.t SET s = 'theirs' WHERE k = 1")
    assert int(lake.table("t").current_snapshot().summary["total-delete-files"]) > 0
    check_alike(lake, trino, 900)
    lake.run(
        "DELETE FROM t WHERE id IN (1, 2); UPDATE t SET s = 'ours' WHERE id = 3; ALTER TABLE t ALTER k TYPE BIGINT"
    )
    check_alike(lake, trino, 898)
    lake.run("CALL compact('t'); CALL expire_snapshots('t', now())")
    check_alike(lake, trino, 898)

    lake.run(f"DROP TABLE t; CREATE TABLE t AS {ROWS.format('range(500) AS numbers(n)')}")
    lake.run(
        f"ALTER TABLE t SET PARTITIONED BY (month(ts), truncate(2, s), bucket(2, id)); INSERT INTO t {ROWS.format('range(500, 1000) AS numbers(n)')}"
    )
    check_alike(lake, trino, 1000)
    trino("DELETE FROM lake.main.t WHERE id % 4 = 0")
    check_alike(lake, trino, 750)

    trino("CREATE TABLE lake.main.orc WITH (format = 'ORC') AS SELECT 1 AS a")
    assert "ORC" in lake.error("FROM orc")
