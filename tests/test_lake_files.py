"""Files as a data lake has them: damaged, drifting, and written by other engines."""

import bz2
import gzip
import re

import pytest

from tests.harness import oracle, other_python

LENIENT = {"lenient_reading": "true"}
SMALL = {"fragment_size": "16KiB"}


def parquet(cluster, **files):
    """Takes pairs of a path and a query."""
    for path, query in files.items():
        (cluster.directory / path).parent.mkdir(parents=True, exist_ok=True)
        oracle.run(f"COPY ({query}) TO '{path}' (FORMAT parquet)", cluster.directory)


def value(cluster, sql, settings=None):
    return cluster.csv(sql, settings).split("\n", 1)[1].strip()


def warnings(cluster, sql, settings=None):
    return "\n".join(f"{each['code']}: {each['message']}" for each in cluster.run(sql, settings)["warnings"])


def compressed(cluster, text, ending):
    if ending != "zst":
        return {"gz": gzip, "bz2": bz2}[ending].compress(text.encode())
    (cluster.directory / "plain").write_text(text)
    other_python.arrow(
        "with pa.CompressedOutputStream('packed', 'zstd') as out: out.write(open('plain', 'rb').read())",
        cluster.directory,
    )
    return (cluster.directory / "packed").read_bytes()


@pytest.mark.parametrize("ending", ["gz", "zst", "bz2"])
@pytest.mark.parametrize(("form", "head", "line"), [("csv", "id\n", "{}\n"), ("jsonl", "", '{{"id": {}}}\n')])
def test_a_compressed_file_is_read_whole_or_fails_by_name(cluster, ending, form, head, line):
    rows = "".join(map(line.format, range(60000)))
    whole = compressed(cluster, head + rows, ending)
    (cluster.directory / f"a.{form}.{ending}").write_bytes(whole + compressed(cluster, rows, ending))
    assert value(cluster, f"SELECT count(*) FROM 'a.{form}.{ending}'") == "120000"
    for damaged in (whole[: len(whole) // 2], whole[: len(whole) * 2 // 3], whole[:-1], whole + b"junk after it"):
        (cluster.directory / f"b.{form}.{ending}").write_bytes(damaged)
        assert f"b.{form}.{ending}" in cluster.error(f"SELECT count(*) FROM '*.{form}.{ending}'")


def test_gzips_checksum_is_checked(cluster):
    (cluster.directory / "a.csv.gz").write_bytes(gzip.compress(b"v\n100\n200\n", 0).replace(b"200", b"900"))
    assert "a.csv.gz" in cluster.error("SELECT sum(v) FROM 'a.csv.gz'")


@pytest.mark.parametrize("options", ["use_dictionary=False", "use_dictionary=True", "data_page_version='2.0'"])
def test_a_parquet_pages_checksum_is_checked(cluster, options):
    other_python.arrow(
        "pq.write_table(pa.table({'v': [100, 200, 300]}), 'a.parquet', compression='none', write_statistics=False, "
        f"write_page_checksum=True, {options})",
        cluster.directory,
    )
    assert value(cluster, "SELECT sum(v) FROM 'a.parquet'") == "600"
    path = cluster.directory / "a.parquet"
    path.write_bytes(path.read_bytes().replace((200).to_bytes(8, "little"), (1224).to_bytes(8, "little")))
    assert re.search(r"(?s)(?=.*a\.parquet)(?=.*checksum)", cluster.error("SELECT sum(v) FROM 'a.parquet'"))


def test_what_writers_leave_beside_the_data_is_not_read(cluster):
    one = "SELECT 1 AS v"
    parquet(cluster, **{"t/a.parquet": one, "t/_temporary/0/a.parquet": one, "t/.old/a.parquet": one})
    for marker in ("_SUCCESS", ".a.parquet.crc"):
        (cluster.directory / "t" / marker).write_text("{}")
    for path in ("t/**/*.parquet", "t/*", "t/", "t/_temporary/*/*.parquet"):
        assert value(cluster, f"SELECT count(*) FROM '{path}'") == "1", path
    assert re.fullmatch(r"SKIPPED_FILE: .*t/\.old.*", warnings(cluster, "FROM 't/'"))
    assert value(cluster, "SELECT count(*) FROM 't/**/*.parquet'", LENIENT) == "3"


def test_names_that_only_look_hidden_are_read(cluster):
    parquet(cluster, **{"t/_day=1/a.parquet": "SELECT 1 AS v"})
    assert cluster.csv("FROM 't/**/*.parquet'") == "v,_day\n1,1\n"
    for name in ("_2023.csv", "2024.csv"):
        (cluster.directory / name).write_text("v\n1\n")
    assert value(cluster, "SELECT count(*) FROM '*.csv'") == "2"


def test_an_empty_file_is_skipped_with_a_warning(cluster):
    parquet(cluster, **{"t/b.parquet": "SELECT 1 AS v"})
    (cluster.directory / "t/a.parquet").touch()
    assert value(cluster, "FROM 't/*.parquet'") == "1"
    assert re.match(r"SKIPPED_FILE: .*a\.parquet\" is empty", warnings(cluster, "FROM 't/*.parquet'"))


def test_a_directory_of_files_with_no_ending_is_a_table(cluster):
    parquet(cluster, **{"t/k=1/000000_0": "SELECT 1 AS v", "t/k=2/000000_0": "SELECT 2 AS v"})
    assert value(cluster, "SELECT sum(v * k) FROM 't/'") == "5"


def test_brackets_in_a_name_mean_that_file_if_it_exists(cluster):
    for name, number in (("r[1].csv", 10), ("r1.csv", 99), ("r2.csv", 1)):
        (cluster.directory / name).write_text(f"v\n{number}\n")
    assert value(cluster, "FROM 'r[1].csv'") == "10"
    assert value(cluster, "SELECT sum(v) FROM 'r[12].csv'") == "100"


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("1", "1.5::DOUBLE"),
        ("1.5::DECIMAL(4, 1)", "1.55"),
        ("1::DOUBLE", "9007199254740993"),
        ("1::FLOAT", "0.1::DOUBLE"),
        ("DATE '2024-01-01'", "TIMESTAMP '2024-01-01 10:00:00'"),
        ("true", "2"),
        ("{a: [1]}", "{a: [1.5::DOUBLE]}"),
    ],
)
def test_a_type_that_drifts_changes_no_value(cluster, first, later):
    parquet(cluster, **{"t/a.parquet": f"SELECT {first} AS v", "t/b.parquet": f"SELECT {later} AS v"})
    for settings in ({}, {"fragment_size": "1B"}):
        assert re.search(r'b\.parquet", column "v".*union_by_name', cluster.error("FROM 't/*.parquet'", settings))
    assert cluster.csv("FROM 't/*.parquet'", LENIENT) == oracle.answer("FROM 't/*.parquet'", cluster.directory)


def test_a_drift_that_loses_nothing_is_read(cluster):
    parquet(cluster, **{"t/a.parquet": "SELECT 1 AS v", "t/b.parquet": "SELECT 2::BIGINT AS v"})
    assert value(cluster, "SELECT sum(v) FROM 't/*.parquet'") == "3"


def test_a_column_that_only_later_files_have_is_warned_of(cluster):
    parquet(cluster, **{"t/a.parquet": "SELECT 1 AS id", "t/b.parquet": "SELECT 2 AS id, 'x' AS remark"})
    assert re.match(r'UNREAD_COLUMN: .*b\.parquet.*"remark"', warnings(cluster, "FROM 't/*.parquet'"))
    assert warnings(cluster, "SELECT sum(id) FROM 't/*.parquet'") == ""


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ("1", "1.5"),
        ("1", "1e-3"),
        ("1.5", "70000000000000000000001"),
        ("2024-01-01", "2024-01-01 10:00:00"),
        ("2024-01-01 10:00:00", "2024-01-01 10:00:00+02"),
    ],
)
@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_value_past_the_sample_is_never_changed(cluster, form, usual, odd):
    def line(text):
        return f"a,{text}\n" if form == "csv" else '{"k": "a", "v": %s}\n' % (f'"{text}"' if "2024" in text else text)

    (cluster.directory / f"a.{form}").write_text(("k,v\n" if form == "csv" else "") + line(usual) * 30000 + line(odd))
    for settings in ({}, SMALL):
        message = cluster.error(f"SELECT max(v) FROM 'a.{form}'", settings)
        assert f"a.{form}" in message and ('"v"' in message or odd in message), message


def test_long_integers_stay_apart(cluster):
    (cluster.directory / "a.csv").write_text("id\n70000000000000000000001\n70000000000000000000002\n")
    query = "SELECT count(DISTINCT id) FROM read_csv('a.csv'{})"
    advice = re.search(r"types=\{.*?\}", cluster.error(query.format("")))
    assert value(cluster, query.format(", " + advice[0])) == "2"


def test_rows_that_the_sniffer_skips_are_warned_of(cluster):
    (cluster.directory / "a.csv").write_text("id,v\n1,10\n2,20\n3,30,x\n4,40,y\n5,50,z\n")
    assert re.match(r"SKIPPED_LINES: .*a\.csv", warnings(cluster, "FROM 'a.csv'"))
    (cluster.directory / "b.csv").write_text("Report\nid,v\n1,10\n2,20\n")
    assert value(cluster, "SELECT sum(v) FROM 'b.csv'") == "30"


def test_a_zoned_time_never_turns_null(cluster):
    (cluster.directory / "a.csv").write_text("t\n2024-05-01T10:30:00Z\nnoon\n")
    assert '"noon"' in cluster.error("FROM read_csv('a.csv', types={'t': 'TIMESTAMPTZ'})")


def test_bad_rows_go_to_the_tables_of_store_rejects(cluster, same_as_duckdb):
    (cluster.directory / "a.csv").write_text(
        "v\n" + "".join("x\n" if n % 9000 == 7 else f"{n}\n" for n in range(30000))
    )
    sql = """CREATE TABLE t AS FROM read_csv('a.csv', types={'v': 'INT'}, store_rejects=true);
             SELECT line, csv_line, error_type, (SELECT count(*) FROM t) FROM reject_errors ORDER BY line"""
    same_as_duckdb(sql, SMALL)


def test_hives_null_is_read_and_written(cluster):
    rows = "(FROM (VALUES (1, 1), (NULL, 2)) t(k, v))"
    cluster.run(f"COPY {rows} TO 't' (FORMAT parquet, PARTITION_BY k)")
    assert sorted(path.name for path in (cluster.directory / "t").iterdir()) == ["k=1", "k=__HIVE_DEFAULT_PARTITION__"]
    assert cluster.csv("SELECT k + 1 AS n FROM 't/' ORDER BY v") == "n\n2\n\n"
    read = "answer = ds.dataset('t', partitioning='hive').to_table().sort_by('v')['k'].to_pylist()"
    assert other_python.arrow(read, cluster.directory) == [1, None]


def test_duckdbs_null_folder_is_read_and_replaced(cluster):
    copy = "COPY (SELECT NULL::INT AS k, {} AS v) TO 't' (FORMAT parquet, PARTITION_BY k, REPLACE_PARTITIONS)"
    cluster.run("SET null_partition_name = 'NULL';" + copy.format(1))
    assert (cluster.directory / "t/k=NULL").is_dir()
    assert value(cluster, "SELECT v FROM 't/' WHERE k IS NULL") == "1"
    cluster.run(copy.format(2))
    assert value(cluster, "SELECT v FROM 't/' WHERE k IS NULL") == "2"


def test_text_that_spells_null_comes_back_as_text(cluster):
    rows = "FROM (VALUES (1, 'NULL'), (2, '__HIVE_DEFAULT_PARTITION__'), (3, NULL), (4, 'null'), (5, 'a')) t(v, k)"
    cluster.run(f"COPY ({rows}) TO 't' (FORMAT parquet, PARTITION_BY k)")
    assert cluster.csv("FROM 't/' ORDER BY v") == cluster.csv(rows)


def test_partitions_of_mixed_depth_are_named(cluster):
    parquet(cluster, **{"t/y=2023/a.parquet": "SELECT 1 AS v", "t/y=2024/m=1/a.parquet": "SELECT 2 AS v"})
    assert re.search("y=2023.*y=2024/m=1", cluster.error("SELECT y, m FROM 't/**/*.parquet'"))
    assert warnings(cluster, "SELECT v FROM 't/**/*.parquet'").startswith("MIXED_PARTITIONS")


@pytest.mark.parametrize(("condition", "count"), [("v <= 3", 2), ("v > 3", 1), ("v = 'nan'", 1), ("v <> 2", 3)])
def test_statistics_that_leave_out_nan_hide_no_row(cluster, condition, count):
    other_python.arrow("pq.write_table(pa.table({'v': [1, float('nan'), 3]}), 'a.parquet')", cluster.directory)
    assert value(cluster, f"SELECT count(*) FROM 'a.parquet' WHERE {condition}") == str(count)


def test_a_field_of_a_struct_that_a_file_lacks_can_be_filtered_on(cluster):
    parquet(cluster, **{"t/a.parquet": "SELECT 1 AS id, {a: 7} AS s", "t/b.parquet": "SELECT 2 AS id"})
    query = "SELECT id FROM read_parquet('t/*.parquet', union_by_name=true) WHERE "
    assert value(cluster, query + "s.a = 7") == "1"
    assert value(cluster, query + "s.a IS NULL") == "2"


def test_a_seed_is_warned_of(cluster):
    assert "setseed" in warnings(cluster, "SELECT setseed(0.25); SELECT count(*) FROM 'r/*' WHERE random() < 0.5")
