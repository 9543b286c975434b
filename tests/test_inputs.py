"""The files that people have."""

import gzip
import os
import re
import shutil

import pytest

from tests.harness import oracle
from tests.harness.data import SPREAD, R, write_parts

SMALL = {"fragment_size": "4KiB"}
ROWS = """SELECT range AS id, 'name ' || range % 13 AS name, DATE '2024-01-01' + (range % 300)::INT AS day,
          nullif(range % 9, 0) / 4 AS amount FROM range(3000)"""


def test_csv_is_never_split_inside_quotes(cluster):
    (cluster.directory / "q.csv").write_text("id,text\n" + "".join(f'{n},"a\n7,x"\n' for n in range(100000)))
    job = cluster.run("SELECT count(*) AS n, sum(id) AS total FROM 'q.csv'", SMALL)
    assert cluster.result(job["id"]) == "n,total\n100000,4999950000\n"
    assert job["blocks"][0]["tasks"] > 100


@pytest.mark.parametrize(
    ("name", "options", "reader", "splits"),
    [
        ("a.csv", "", "'a.csv'", True),
        ("a.tsv", "(DELIMITER '\t', FORMAT csv)", "'a.tsv'", True),
        ("a.csv", "(NEW_LINE '\\r\\n', FORCE_QUOTE *)", "read_csv('a.csv', filename=true, types={'id': 'INT'})", True),
        ("a.csv", "(HEADER false, DATEFORMAT '%d/%m/%Y')", "read_csv('a.csv', skip=3, names=['a', 'b'])", True),
        ("a.csv", "(NULLSTR 'NA')", "read_csv('a.csv', nullstr='NA', force_not_null=['name'], all_varchar=true)", True),
        (
            "a.csv",
            "",
            "read_csv('a.csv', auto_detect=false, header=true, columns={a: INT, b: TEXT, c: DATE, d: FLOAT})",
            True,
        ),
        ("a.csv.gz", "", "'a.csv.gz'", False),
        ("a.csv.zst", "", "'a.csv.zst'", False),
        ("a.jsonl", "(FORMAT json)", "'a.jsonl'", True),
        ("a.json", "(DATEFORMAT '%d-%m-%Y')", "read_json('a.json', filename=true)", True),
        ("a.json", "", "read_ndjson_objects('a.json')", True),
        ("a.json", "(ARRAY)", "'a.json'", False),
        ("a.json.gz", "(FORMAT json)", "read_json('a.json.gz', columns={id: INT})", False),
        ("a.parquet", "(ROW_GROUP_SIZE 2048)", "read_parquet(['a.parquet', 'a.parquet'], file_row_number=true)", True),
        (
            "a.parquet",
            "(FIELD_IDS auto, ROW_GROUP_SIZE 2048)",
            "read_parquet('a.parquet', schema=MAP {0: {name: 'n', type: 'INT', default_value: NULL}})",
            True,
        ),
    ],
)
def test_a_format_is_read_as_duckdb_reads_it(cluster, same_as_duckdb, name, options, reader, splits):
    oracle.run(f"COPY ({ROWS}) TO '{name}' {options}", cluster.directory)
    assert (same_as_duckdb(f"FROM {reader}", SMALL)["blocks"][0]["tasks"] > 1) == splits


@pytest.mark.parametrize("form", ["parquet", "csv", "json"])
@pytest.mark.parametrize("union", ["true", "false"])
def test_the_schema_is_decided_once_for_all_files(cluster, same_as_duckdb, form, union):
    extra = ", 'x' AS extra" if union == "true" else ""
    for number, columns in enumerate(
        ["range AS a, -range AS b", f"-range AS b, range AS a {extra}", "range AS a, 1 AS b"]
    ):
        oracle.run(f"COPY (SELECT {columns} FROM range(2000)) TO 'f{number}.{form}'", cluster.directory)
    same_as_duckdb(f"FROM read_{form}('f*.{form}', union_by_name={union}, filename=true)", SMALL)


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_hive_partitions_are_pruned_before_files_are_opened(cluster, same_as_duckdb, form):
    oracle.run(
        f"COPY (SELECT range AS id, range % 12 AS p FROM range(99000)) TO 'h' (FORMAT {form}, PARTITION_BY p)",
        cluster.directory,
    )
    (cluster.directory / f"h/p=9/data_0.{form}").write_bytes(b"\xff\xfe not a table")
    same_as_duckdb(f"SELECT p, sum(id) FROM 'h/*/*.{form}' WHERE p IN (1, 2) GROUP BY 1 ORDER BY 1", SPREAD)
    same_as_duckdb(f"SELECT count(*) FROM 'h/*/*.{form}' WHERE p = 99", SPREAD)


def test_many_small_files_are_packed(cluster, same_as_duckdb):
    write_parts(cluster.directory, "many", "SELECT 1 AS x")
    for number in range(1, 600):
        shutil.copy(cluster.directory / "many/0.parquet", cluster.directory / f"many/{number}.parquet")
    assert same_as_duckdb("SELECT filename, x FROM 'many/*.parquet'")["blocks"][0]["tasks"] <= 8
    same_as_duckdb("SELECT sum(file_index) FROM 'many/*.parquet'")


@pytest.mark.parametrize(
    ("name", "good", "bad", "reader", "line"),
    [
        ("b.csv", "{},x\n", "oops,x\n", "read_csv('b.csv', columns={a: INT, b: TEXT})", "Line: 45001"),
        ("b.csv", "{},x\n", "1,x,y\n", "'b.csv'", "Line: 45001"),
        ("b.jsonl", '{{"a": {}}}\n', '{"a": oops}\n', "read_ndjson('b.jsonl', columns={a: INT})", "line 45001"),
        ("b.jsonl", '{{"a": {}}}\n', '{"a": "oops"}\n', "read_json('b.jsonl', columns={a: INT})", "line 45001"),
        ("b.jsonl", '{{"a": {}}}\n\n', '{"a": oops}\n', "'b.jsonl'", "line 90001"),
    ],
)
def test_a_bad_row_is_reported_with_its_line_in_the_whole_file(cluster, name, good, bad, reader, line):
    (cluster.directory / name).write_text("".join(bad if n == 45000 else good.format(n) for n in range(50000)))
    message = cluster.error(f"FROM {reader}", {"fragment_size": "64KiB"})
    assert name in message
    assert re.search(rf"{line}\b", message), message


@pytest.mark.parametrize("damage", ["page", "footer", "cut"])
def test_a_corrupt_parquet_file_is_named_and_not_retried(cluster, damage):
    write_parts(cluster.directory, "c", *["SELECT md5(range::VARCHAR) AS s FROM range(50000)"] * 2)
    path = cluster.directory / "c/1.parquet"
    data = path.read_bytes()
    path.write_bytes(
        {
            "page": data[:4] + b"\xff" * 300 + data[304:],
            "footer": data[:-60] + b"\xff" * 52 + data[-8:],
            "cut": data[:-100],
        }[damage]
    )
    job = cluster.wait(cluster.submit("SELECT max(s) FROM 'c/*.parquet'"), "FAILED")
    assert "c/1.parquet" in job["error"]["message"]
    assert job["error"]["code"] == "USER_ERROR"
    assert sum(attempt["state"] == "FAILED" for attempt in job["attempts"]) <= 1


def test_a_missing_file_is_named(cluster):
    assert "nowhere.parquet" in cluster.error("FROM 'nowhere.parquet'")
    os.mkfifo(cluster.directory / "pipe.csv")
    assert "pipe.csv" in cluster.error("FROM 'pipe.csv'")
    assert "only local paths and s3://" in cluster.error("FROM 'http://127.0.0.1:9/a.parquet'")


@pytest.mark.parametrize("change", ["changed", "vanished"])
def test_a_file_that_changes_during_the_job_fails_it_by_name(cluster, change):
    write_parts(cluster.directory, "late", "SELECT range AS id FROM range(2000000)")
    sql = f"SELECT count(*) FROM 'late/0.parquet' JOIN (SELECT id + 1 AS id FROM {R} WHERE id % 9 = 0) USING (id)"
    with cluster.between_blocks(sql) as job:
        (cluster.directory / "late/0.parquet").unlink()
        if change == "changed":
            write_parts(cluster.directory, "late", "SELECT range AS id FROM range(5)")
    assert re.search(f"late/0.parquet.*{change}", cluster.wait(job, "FAILED")["error"]["message"])


def test_a_truncated_gzip_file_is_named(cluster):
    whole = gzip.compress("".join(f"{n},{n * 7919 % 10007}\n" for n in range(200000)).encode())
    (cluster.directory / "cut.csv.gz").write_bytes(whole[: len(whole) // 2])
    assert "cut.csv.gz" in cluster.error("SELECT count(*) FROM 'cut.csv.gz'")


HEADER = "id,city,day,amount\n"
LINES = [f"{n},{['Lima', 'Oslo'][n % 2]},2024-03-{n + 1:02},{1000 + n}.5\n" for n in range(20)]
CLEAN = HEADER + "".join(LINES)
QUERY = "SELECT city, sum(amount), min(day) FROM read_csv('m.csv'{}) GROUP BY 1 ORDER BY 1"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Sales report,,,\n,,,\n" + CLEAN, "title"),
        (CLEAN.replace(",", ";").replace(".", ","), "decimal commas"),
        (CLEAN.replace("\n", "\r\n", 9), "mixed line endings"),
        (HEADER + LINES[0] + "   \n" + "".join(LINES[1:]), "line 3 is blank"),
        (CLEAN + "21,Lima,2024-03-30,N/A\n", "missing values"),
        (re.sub(r"1(\d\d\d\.5)", r'"1,\1"', CLEAN), "thousands"),
        (re.sub(r"1(\d\d\d)\.5", r"1.\1,5", CLEAN.replace(",", ";")), "thousands points"),
    ],
)
def test_an_untidy_csv_gets_the_option_that_mends_it(cluster, text, cause):
    (cluster.directory / "m.csv").write_text(CLEAN)
    expected = cluster.csv(QUERY.format(""))
    (cluster.directory / "m.csv").write_bytes(text.encode())
    advice = re.search(rf'In "m.csv", .*{cause}.*: use (.*) in read_csv', cluster.error(QUERY.format("")))
    assert cluster.csv(QUERY.format(", " + advice[1])) == expected


@pytest.mark.parametrize("infinity", ["inf", "-inf", "Infinity"])
def test_an_infinite_cell_gets_the_option_that_makes_it_a_number(cluster, infinity):
    (cluster.directory / "m.csv").write_text(CLEAN.replace("1000.5", infinity))
    advice = re.search(r"amount has an infinite value.*line 2.*: use (.*) in read_csv", cluster.error(QUERY.format("")))
    assert cluster.csv(f"SELECT isinf(sum(amount)) AS i FROM read_csv('m.csv', {advice[1]})") == "i\ntrue\n"


@pytest.mark.parametrize("separator", [",", ";", "|"])
def test_padding_and_empty_rows_are_warned_of(cluster, separator):
    def warnings(text, options=""):
        (cluster.directory / "m.csv").write_text(text.replace(",", separator))
        job = cluster.run(f"SELECT count(*) FROM read_csv('m.csv'{options})")
        return "".join(f"{each['code']} {each['message']}" for each in job["warnings"])

    assert re.search("UNTIDY_FILE.*m.csv.*a space follows", warnings(CLEAN.replace(",", ", ")))
    assert re.search("UNTIDY_FILE.*m.csv.*line 22 has only separators", warnings(CLEAN + ",,,\n,,,\n"))
    assert not warnings(CLEAN.replace(",", ", "), f", delim='{separator} '")
    assert not warnings(CLEAN + "21,,,\n")


@pytest.mark.parametrize(("text", "advice"), [("", "is empty.*columns="), (HEADER, "only a header.*types=")])
def test_a_csv_with_no_rows_says_so(cluster, text, advice):
    (cluster.directory / "m.csv").write_text(text)
    assert re.search(advice, cluster.error(QUERY.format("")))


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("m.csv", CLEAN.replace("1007.5", "#DIV/0!").encode(), "amount has a value unlike.*'#DIV/0!' on line 9"),
        ("m.csv.gz", gzip.compress((CLEAN + "Total,,,x\n").encode()), "amount has a value unlike.*line 22"),
        ("m.csv", CLEAN.replace(".5", ".5 kg").encode(), "units"),
        ("m.csv", CLEAN.encode("utf-16"), "UTF-16"),
        ("m.jsonl", b'{"amount": 1}\n{"amount": "n/a"}\n', "missing values.*line 2"),
        ("m.jsonl", b'{"amount": "1.5"}\n', "numbers in quotes"),
        ("m.jsonl", '{"amount": 1}\n'.encode("utf-16"), "UTF-16"),
        ("m.jsonl", b'# export\n{"amount": 1}\n', "line 1 is a comment"),
    ],
    ids=range(8),
)
def test_an_error_names_its_true_cause_in_the_file(cluster, name, data, cause):
    (cluster.directory / name).write_bytes(data)
    assert re.search(f'In "{name}", .*{cause}', cluster.error(f"SELECT sum(amount) FROM '{name}'"))


@pytest.mark.parametrize(
    ("form", "spelling"), [("csv", "%d %b %Y"), ("json", "%d.%m.%Y"), ("json", "%d/%m/%Y"), ("json", "%m/%d/%Y")]
)
def test_dates_that_are_left_as_text_are_warned_of(cluster, form, spelling):
    oracle.run(f"COPY ({ROWS}) TO 'd.{form}' (DATEFORMAT '{spelling}')", cluster.directory)
    assert not cluster.run(f"SELECT max(name) FROM 'd.{form}'")["warnings"]
    (warning,) = cluster.run(f"SELECT max(day) FROM 'd.{form}'")["warnings"]
    advice = re.search("dateformat='.*?'", warning["message"])[0]
    assert cluster.csv(f"SELECT max(day) AS d FROM read_{form}('d.{form}', {advice})") == "d\n2024-10-26\n"


def test_relative_paths_mean_the_submitters_directory(cluster):
    (cluster.directory / "sub dir").mkdir()
    (cluster.directory / "sub dir/here.csv").write_text("a\n7\n")
    assert (
        cluster.cli("submit", "-c", "FROM 'here.csv'", "--format", "csv", cwd=cluster.directory / "sub dir").stdout
        == "a\n7\n"
    )
    assert "not visible" in cluster.error("FROM 'here.csv'", working_directory="/no/such/place")
