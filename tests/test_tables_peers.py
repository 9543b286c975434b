"""Tables against plain DuckDB, and against pyiceberg as a second reader and writer. BOBBIN_CASES widens the run."""

import datetime
import decimal
import json
import os
import uuid
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.types import DoubleType, LongType, StringType

from tests.harness import oracle
from tests.harness.table_changes import TableChanges

FIRST = int(os.environ.get("BOBBIN_FIRST_SEED", "0"))
CASES = int(os.environ.get("BOBBIN_CASES", "8"))
KINDS = ["directory", "s3", "postgres"]


def texts(source, where="true"):
    return f"SELECT COLUMNS(*)::VARCHAR FROM {source} WHERE {where} ORDER BY id::BIGINT"


def check_against_peer(lake, duck, changes):
    table = lake.table("t")
    for where in ["true", *changes.chance.sample(changes.conditions(), 3)]:
        duck.register("theirs", table.scan(row_filter=where).to_arrow())
        expected = duck.sql(texts("t", where)).fetchall()
        assert duck.sql(texts("theirs")).fetchall() == expected, where
        assert lake.rows(texts("t", where)) == expected, where


def check_random_sequences(lake, seeds):
    for seed in seeds:
        changes, duck = TableChanges(seed), oracle.connect()

        def both(sql, duck=duck, seed=seed):
            print(seed, sql)
            count, expected = lake.run(sql), duck.execute(sql).fetchall()
            assert not expected or sql.startswith("TRUNCATE") or [(count,)] == expected

        both(changes.create())
        for step in range(1, 17):
            dice = changes.chance.random()
            if dice < 0.2 or step == 1:
                lake.run(changes.partitioning())
            elif dice < 0.4:
                both(changes.alteration())
            elif dice < 0.45:
                lake.run("CALL compact('t'); CALL expire_snapshots('t', now())")
            elif dice < 0.6:
                for sql in (
                    "BEGIN",
                    changes.write(),
                    changes.write(),
                    changes.chance.choice(["COMMIT", "COMMIT", "ROLLBACK"]),
                ):
                    both(sql)
            else:
                both(changes.write())
            if step % 8 == 0:
                check_against_peer(lake, duck, changes)
        lake.run("DROP TABLE t")


@pytest.mark.parametrize("lake", KINDS, indirect=True)
def test_random_writes_and_schema_changes_give_duckdbs_rows(lake, request):
    kind = request.node.callspec.params["lake"]
    first = FIRST + 1000 * KINDS.index(kind)
    check_random_sequences(lake, range(first, first + (CASES if kind == "directory" else CASES // 4)))


def every_type():
    moment = datetime.datetime(1969, 12, 31, 23, 59, 59, 999999, datetime.UTC)
    values = {
        "flag": (pa.bool_(), True),
        "small": (pa.int32(), -7),
        "real": (pa.float32(), 1.5),
        "money": (pa.decimal128(9, 2), decimal.Decimal("-1.25")),
        "day": (pa.date32(), moment.date()),
        "clock": (pa.time64("us"), moment.time()),
        "naive": (pa.timestamp("us"), moment.replace(tzinfo=None)),
        "zoned": (pa.timestamp("us", "UTC"), moment),
        "word": (pa.string(), "é"),
        "bytes": (pa.binary(), b"\0\xff"),
        "token": (pa.uuid(), uuid.UUID(int=2**127 + 5).bytes),
        "items": (pa.list_(pa.struct([("a", pa.int32()), ("b", pa.string())])), [{"a": 1, "b": "x"}, None]),
        "lookup": (pa.map_(pa.string(), pa.list_(pa.int64())), [("k", [1, None])]),
        "nest": (
            pa.struct([("a", pa.int32()), ("deep", pa.struct([("c", pa.float64())]))]),
            {"a": 1, "deep": {"c": 0.5}},
        ),
    }
    return pa.table({"id": [1, 2], **{name: pa.array([value, None], kind) for name, (kind, value) in values.items()}})


def check_reads_as_peer(lake, name, *conditions):
    duck = oracle.connect()
    duck.execute("SET TimeZone = 'UTC'")
    duck.register("theirs", lake.table(name).scan().to_arrow())
    duck.execute("CREATE TABLE t AS FROM theirs")
    for where in ("true", *conditions):
        assert lake.rows(texts(name, where)) == duck.sql(texts("t", where)).fetchall(), where


@pytest.mark.parametrize("lake", ["directory", "s3"], indirect=True)
@pytest.mark.parametrize("version", [1, 2])
def test_what_pyiceberg_wrote_and_evolved_is_read(lake, version):
    lake.run("SHOW TABLES")
    rows = every_type()
    table = lake.peer.create_table("main.t", rows.schema, properties={"format-version": version})
    table.append(rows)
    table.update_spec().add_identity("word").add_identity("day").commit()
    table.append(rows.set_column(0, "id", pa.array([3, 4])))
    table.delete("id == 4")
    check_reads_as_peer(
        lake,
        "t",
        "word = 'é'",
        "word IS NULL",
        "money < 0",
        "zoned < '1970-01-01'",
        "token > '80000000-0000-0000-0000-000000000000'",
    )
    with table.update_schema() as schema:
        schema.rename_column("flag", "old").rename_column("nest.a", "z").rename_column("items.b", "y").delete_column(
            "bytes"
        )
        schema.add_column(("nest", "more"), StringType()).update_column("small", LongType()).update_column(
            "real", DoubleType()
        ).move_first("money")
    table.update_schema().add_column("flag", StringType()).commit()
    check_reads_as_peer(
        lake, "t", "small = -7", "real > 1", "flag IS NULL", "nest.z = 1", "nest.more IS NULL", "nest.deep.c > 0"
    )
    if version == 1:
        assert "format-version" in lake.error("DELETE FROM t")
        table.transaction().upgrade_table_version(2).commit_transaction()
    before = lake.rows(texts("t"))
    lake.run("UPDATE t SET id = id + 10")
    assert [row[2:] for row in lake.rows(texts("t"))] == [row[2:] for row in before]
    check_reads_as_peer(lake, "t")


def add_deletes(table, content, columns, equality_ids=None, partition=None, codec="deflate"):
    """pyiceberg writes no delete file, so this adds one to the table's current snapshot, in its place."""
    listing = Path(table.current_snapshot().manifest_list.removeprefix("file://"))
    path = listing.with_name(f"{uuid.uuid4()}.parquet")
    fields = [
        pa.field(name, values.type, metadata={"PARQUET:field_id": str(number)})
        for (name, number), values in columns.items()
    ]
    pq.write_table(pa.table(list(columns.values()), pa.schema(fields)), path)

    def read(avro):
        with open(avro, "rb") as file:
            reader = fastavro.reader(file)
            return json.loads(reader.metadata["avro.schema"]), list(reader)

    def write(avro, schema, records):
        with open(avro, "wb") as file:
            fastavro.writer(file, schema, records, codec)

    list_schema, manifests = read(listing)
    schema, (entry, *_) = read(manifests[0]["manifest_path"].removeprefix("file://"))
    entry["data_file"] |= {
        "content": content,
        "file_path": f"file://{path}",
        "file_size_in_bytes": path.stat().st_size,
        "equality_ids": equality_ids,
    }
    entry["data_file"] |= {
        "partition": partition or {},
        "lower_bounds": None,
        "upper_bounds": None,
        "split_offsets": None,
    }
    manifest = path.with_suffix(".avro")
    write(manifest, schema, [entry])
    added = {
        "manifest_path": f"file://{manifest}",
        "manifest_length": manifest.stat().st_size,
        "content": 1,
        "partitions": None,
        "added_files_count": 1,
    }
    write(listing, list_schema, [*manifests, manifests[0] | added])


def test_position_and_equality_deletes_apply_to_just_their_rows(lake):
    lake.run("CREATE TABLE t (id INT, p INT, s TEXT); ALTER TABLE t SET PARTITIONED BY (p)")
    lake.run("INSERT INTO t SELECT range, range % 2, nullif(range // 2, 3)::TEXT FROM range(10)")
    (even,) = (task.file.file_path for task in lake.table("t").scan(row_filter="p == 0").plan_files())
    lake.run("INSERT INTO t VALUES (11, 1, '1')")
    add_deletes(
        lake.table("t"),
        1,
        {("file_path", 2147483546): pa.array([even] * 2), ("pos", 2147483545): pa.array([0, 4])},
        partition={"p": 0},
    )
    add_deletes(lake.table("t"), 2, {("s", 3): pa.array(["1", None])}, [3], {"p": 1}, "null")
    left = [(1,), (2,), (4,), (5,), (6,), (9,), (11,)]
    assert lake.rows("SELECT id FROM t ORDER BY 1") == left
    assert lake.value("SELECT count(*) FROM t WHERE p = 1") == 4
    assert lake.run("UPDATE t SET s = '1' WHERE id = 9") == 1
    lake.run("ALTER TABLE t DROP s")
    assert lake.rows("SELECT id FROM t ORDER BY 1") == left
    lake.run("CALL compact('t')")
    assert lake.table("t").current_snapshot().summary["total-delete-files"] == "0"
    assert sorted(lake.table("t").scan().to_arrow()["id"].to_pylist()) == [each for (each,) in left]


@pytest.mark.parametrize("codec", ["snappy", "zstandard"])
def test_deletes_of_an_unpartitioned_spec_hold_everywhere_but_for_later_rows(lake, codec):
    lake.run("CREATE TABLE t AS SELECT range::INT AS id FROM range(4)")
    lake.run("INSERT INTO t VALUES (1)")
    add_deletes(lake.table("t"), 2, {("id", 1): pa.array([1, 3], pa.int32())}, [1], codec=codec)
    lake.run("ALTER TABLE t ALTER id TYPE BIGINT; ALTER TABLE t SET PARTITIONED BY (id); INSERT INTO t VALUES (3)")
    assert lake.rows("FROM t ORDER BY 1") == [(0,), (1,), (2,), (3,)]


def test_required_fields_within_a_column_are_checked(lake):
    lake.run("SHOW TABLES")
    needed = pa.field("a", pa.int64(), False)
    lake.peer.create_table(
        "main.t", pa.schema([("l", pa.list_(needed)), ("s", pa.struct([needed])), ("m", pa.map_(pa.string(), needed))])
    )
    assert lake.run("INSERT INTO t VALUES ([1], {'a': 1}, MAP {'k': 1}), (NULL, NULL, NULL)") == 2
    for column, value in (("l", "[NULL]"), ("s", "{'a': NULL}"), ("m", "MAP {'k': NULL}")):
        assert lake.error(f"INSERT INTO t ({column}) VALUES ({value})").startswith("23502")


def test_each_file_lies_in_the_partition_that_pyiceberg_computes(lake):
    lake.run("SHOW TABLES")
    lake.peer.create_table("main.source", every_type().schema).append(every_type())
    keys = "bucket(9, id), truncate(4, small), bucket(7, money), month(day), bucket(5, clock), hour(naive), year(zoned), bucket(99, word), truncate(1, bytes), bucket(99, token), nest.a, flag"
    lake.run(
        f"CREATE TABLE t AS FROM source LIMIT 0; ALTER TABLE t SET PARTITIONED BY ({keys}); INSERT INTO t FROM source"
    )
    table = lake.table("t")
    row = every_type().to_pylist()[0] | {"nest.a": 1}
    (task,) = table.scan(row_filter="small < 0").plan_files()
    for index, field in enumerate(table.spec().fields):
        name = table.schema().find_column_name(field.source_id)
        assert task.file.partition[index] == field.transform.transform(table.schema().find_type(name))(row[name]), name


def test_what_is_not_supported_is_refused_by_name(lake):
    lake.run("CREATE TABLE t AS SELECT 1 AS a")
    path = Path(lake.table("t").metadata_location.removeprefix("file://"))
    whole = path.read_text()
    for old, new, cause in [
        ('"format-version":2', '"format-version":3', "format version 3"),
        ('"type":"int"', '"type":"variant"', "variant"),
        ('"type":"int"', '"type":"int","initial-default":1', "default values"),
    ]:
        assert old in whole
        path.write_text(whole.replace(old, new))
        assert cause in lake.error("FROM t")
