"""Types, parameters, transactions, cursors, settings and errors, through psycopg."""

import datetime
import io
import math
import uuid
from decimal import Decimal

import psycopg
import pytest

from tests.harness import oracle

UTC = datetime.UTC
TYPES = [
    ("true", "bool", True),
    ("(-128)::TINYINT", "int2", -128),
    ("255::UTINYINT", "int2", 255),
    ("65535::USMALLINT", "int4", 65535),
    ("4294967295::UINTEGER", "int8", 2**32 - 1),
    ("(-9223372036854775808)::BIGINT", "int8", -(2**63)),
    ("18446744073709551615::UBIGINT", "numeric", 2**64 - 1),
    (f"'{-(2**127) + 1}'::HUGEINT", "numeric", -(2**127) + 1),
    (f"'{2**128 - 1}'::UHUGEINT", "numeric", 2**128 - 1),
    (f"'{10**60}'::BIGNUM", "numeric", 10**60),
    ("'-0.00000000000000000000000000000000000001'::DECIMAL(38, 38)", "numeric", Decimal("-1e-38")),
    ("10000.5::DECIMAL(9, 2)", "numeric", Decimal("10000.50")),
    ("0::DECIMAL(4, 1)", "numeric", 0),
    ("1.5::FLOAT", "float4", 1.5),
    ("0.1::DOUBLE + 0.2::DOUBLE", "float8", 0.1 + 0.2),
    ("'-inf'::DOUBLE", "float8", -math.inf),
    ("'é\t'", "text", "é\t"),
    ("'b'::ENUM('a', 'b')", "text", "b"),
    (r"'\x00\xFFA'::BLOB", "bytea", b"\0\xffA"),
    ("'80000000-0000-0000-0000-000000000001'::UUID", "uuid", uuid.UUID(int=2**127 + 1)),
    ("DATE '0001-01-01'", "date", datetime.date.min),
    ("TIME '23:59:59.000001'", "time", datetime.time(23, 59, 59, 1)),
    ("'01:02:03-05:30'::TIMETZ", "timetz", datetime.time.fromisoformat("01:02:03-05:30")),
    ("TIMESTAMP '1969-12-31 23:59:59.5'", "timestamp", datetime.datetime.fromisoformat("1969-12-31 23:59:59.5")),
    ("'2026-01-02 03:04:05'::TIMESTAMP_S", "timestamp", datetime.datetime.fromisoformat("2026-01-02 03:04:05")),
    ("'2026-01-02 03:04:05.123456789'::TIMESTAMP_NS", "text", "2026-01-02 03:04:05.123456789"),
    ("TIMESTAMPTZ '1900-01-01 00:00:00Z'", "timestamptz", datetime.datetime(1900, 1, 1, tzinfo=UTC)),
    ("INTERVAL '-2 days 3.5 seconds'", "interval", datetime.timedelta(days=-2, seconds=3.5)),
    ("[1, NULL]", "int4", [1, None]),
    ("[]::DOUBLE[]", "float8", []),
    ("[1.5, 2]::DECIMAL(3, 1)[2]", "numeric", [Decimal("1.5"), Decimal(2)]),
    (r"""['', 'NULL', 'a "b",\', NULL]""", "text", ["", "NULL", 'a "b",\\', None]),
    ("[[1], [2, 3]]", "json", [[1], [2, 3]]),
    ("{'n': 18446744073709551615, 'l': ['a']}", "json", {"n": 2**64 - 1, "l": ["a"]}),
    ("MAP {1: 'a'}", "json", {"1": "a"}),
    ("union_value(k := 2)", "json", {"k": 2}),
    ("""'{"a": null}'::JSON""", "json", {"a": None}),
]


@pytest.fixture
def db(cluster):
    with psycopg.connect(cluster.dsn(), autocommit=True) as connection:
        yield connection


@pytest.fixture
def notices(db):
    heard = []
    db.add_notice_handler(lambda notice: heard.append((notice.sqlstate, notice.message_primary)))
    return heard


def one(db, sql, *values, **options):
    return db.execute(sql, values or None, **options).fetchone()[0]


def column(db, sql):
    return [value for (value,) in db.execute(sql)]


def state_of(db, sql, *values):
    with pytest.raises(psycopg.Error) as raised:
        db.execute(sql, values or None)
    return raised.value.sqlstate


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("source", ["(VALUES (0), (1)) t(n)", "range(2) t(n)"], ids=["planner", "cluster"])
def test_every_type_arrives_whole(db, source, binary):
    db.execute("SET TIME ZONE 'Europe/Amsterdam'")
    values = ", ".join(f"if(n = 0, [{sql}], NULL)[1]" for sql, _, _ in TYPES)
    cursor = db.execute(f"SELECT {values} FROM {source} ORDER BY n", binary=binary)
    assert [db.adapters.types[each.type_code].name for each in cursor.description] == [name for _, name, _ in TYPES]
    assert cursor.fetchall() == [tuple(value for _, _, value in TYPES), (None,) * len(TYPES)]


def test_all_of_duckdbs_test_values_survive_a_copy(db):
    for form in ("text", "csv", "binary"):
        db.execute("CREATE OR REPLACE TABLE a AS FROM test_all_types()")
        db.execute("CREATE OR REPLACE TABLE b AS FROM a LIMIT 0")
        names = [each.name for each in db.execute("FROM a LIMIT 0").description]
        # The binary format counts from 2000, and so lacks DuckDB's first 30 years.
        too_early = {"date", "timestamp", "timestamp_s", "timestamp_ms", "timestamp_tz"} if form == "binary" else set()
        for name in set(names) - too_early:
            data = io.BytesIO()
            with db.cursor().copy(f'COPY a ("{name}") TO STDOUT (FORMAT {form})') as out:
                data.writelines(out)
            with db.transaction(force_rollback=True):
                with db.cursor().copy(f'COPY b ("{name}") FROM STDIN (FORMAT {form})') as into:
                    into.write(data.getvalue())
                shown = f'SELECT "{name}"::VARCHAR FROM '
                assert column(db, shown + "b") == column(db, shown + "a"), (form, name)


@pytest.mark.parametrize("placeholder", ["%t", "%b"])
def test_parameters_are_values(db, placeholder):
    values = [value for sql, name, value in TYPES if name != "json" and value != []]
    values += ["'; DROP TABLE t; --", "{1}", "\\x00", 10**30, Decimal("1E+3"), Decimal("123456789.123456789012345678")]
    for value in values:
        if placeholder == "%t" and isinstance(value, list) and isinstance(value[0], str):
            assert one(db, "SELECT %t::TEXT[]", value) == value
        else:
            assert one(db, f"SELECT {placeholder}", value) == value


@pytest.mark.parametrize(
    ("oid", "text"), [(1184, b"soon"), (1185, b"{soon}"), (1114, b"soon"), (1082, b"soon"), (1266, b"soon")]
)
def test_a_time_that_cannot_be_read_is_an_error_and_no_null(db, oid, text):
    assert db.pgconn.exec_params(b"SELECT $1", [text], [oid]).error_field(ord("C")).startswith(b"22")


def test_parameters_take_the_type_of_their_place(db, cluster):
    files = f"{cluster.directory}/r/*.parquet"
    assert one(db, "SELECT count(*) FROM read_parquet(%s) WHERE id < %s AND id <> ALL(%s)", files, "10", ["3"]) == 9
    assert one(db, "SELECT DATE '2026-01-02' > %s LIMIT %s", "2026-01-01", 1) is True
    assert one(db, "SELECT 'a' = ANY(%s) AND 2 = ANY(%s)", ["a", "b"], [1, 2]) is True
    assert one(db, "SELECT %s::numeric", Decimal("0.123456")) == Decimal("0.123456")
    assert state_of(db, "SELECT %s", Decimal("0." + "1" * 50)) == "22003"


@pytest.mark.parametrize(
    ("sql", "state"),
    [
        ("SELEC 1", "42601"),
        ("SELECT 'unended", "42601"),
        ("'unended", "42601"),
        ("FROM nope", "42P01"),
        ("SELECT nope", "42703"),
        ("SELECT nope(1)", "42883"),
        ("CREATE TABLE t (a INT); CREATE TABLE t (a INT)", "42P07"),
        ("SELECT 'x'::INT", "22P02"),
        ("SELECT (range || 'x')::INT FROM range(3)", "22P02"),
        ("SELECT 127::TINYINT + 1::TINYINT", "22003"),
        ("CREATE TABLE t (a INT PRIMARY KEY); INSERT INTO t VALUES (1), (1)", "23505"),
        ("CREATE TABLE t (a INT NOT NULL); INSERT INTO t VALUES (NULL)", "23502"),
        ("FROM '/no/such/*.parquet'", "58P01"),
        ("EXPORT DATABASE 'x'", "0A000"),
        ("SET nope = 1", "42704"),
        ("SHOW nope", "42704"),
        ("SET bobbin.partition = 1", "42704"),
        ("SET bobbin.partitions = 0", "22023"),
        ("SET bobbin.queue = nope", "22023"),
        ("SET timezone = 'Mars/Olympus'", "22023"),
        ("SET client_encoding = 'LATIN1'", "22023"),
        ("SAVEPOINT s", "25P01"),
        ("FETCH nope", "34000"),
        ("DEALLOCATE nope", "26000"),
        ("SELECT $1", "42P02"),
        ("SET statement_timeout = 50; SELECT max(md5(range::TEXT)) FROM range(1000000000000)", "57014"),
    ],
)
def test_an_error_has_its_state_and_leaves_the_session_as_it_was(db, sql, state):
    db.execute("CREATE TABLE kept AS SELECT 7 AS n")
    assert state_of(db, sql) == state
    assert (column(db, "SHOW TABLES"), one(db, "FROM kept")) == (["kept"], 7)


@pytest.mark.parametrize("sql", ["SELECT 'é'; SELECT pg_catalog.abs(1), nope", "SELECT 'é'; BEGIN nope"])
def test_an_error_points_at_its_character(db, sql):
    with pytest.raises(psycopg.Error) as raised:
        db.execute(sql)
    assert int(raised.value.diag.statement_position) == sql.index("nope") + 1


def test_tags_count_rows_as_duckdb_does(db, cluster):
    duck = oracle.connect()
    for sql, verb in [
        ("CREATE TABLE t AS SELECT range AS id, 0 AS v FROM range(100)", "SELECT"),
        ("INSERT INTO t SELECT id + 100, 1 FROM t WHERE id < 5", "INSERT 0"),
        ("UPDATE t SET v = v WHERE id % 10 = 0", "UPDATE"),
        ("UPDATE t SET v = 2 FROM range(7) WHERE id = range", "UPDATE"),
        ("DELETE FROM t WHERE id > 101", "DELETE"),
        ("DELETE FROM t USING range(6) WHERE id = range // 2", "DELETE"),
        ("MERGE INTO t USING range(9) ON id = range WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT (id) VALUES (range)", "MERGE"),
        (f"COPY t TO '{cluster.directory}/t.csv'", "COPY"),
        ("DELETE FROM t", "DELETE"),
    ]:  # fmt: skip
        assert db.execute(sql).statusmessage == f"{verb} {duck.execute(sql).fetchone()[0]}"
    assert db.execute("INSERT INTO t VALUES (1, 2) RETURNING v").fetchall() == [(2,)]
    assert db.execute("CREATE OR REPLACE TEMP VIEW v AS FROM t").statusmessage == "CREATE VIEW"


def test_a_rollback_undoes_tables_views_macros_and_settings(db):
    db.execute("CREATE TABLE t AS SELECT 1 AS n")
    with db.transaction(force_rollback=True):
        db.execute("INSERT INTO t VALUES (2)")
        with db.transaction(force_rollback=True):
            db.execute("DROP TABLE t; CREATE VIEW v AS SELECT 1; CREATE MACRO m() AS 1")
            db.execute("SET bobbin.partitions = 3; SET integer_division = true")
        assert column(db, "FROM t") == [1, 2]
        assert (one(db, "SHOW bobbin.partitions"), one(db, "SELECT 1 / 2")) == ("auto", 0.5)
    assert (column(db, "FROM t"), column(db, "SHOW TABLES"), state_of(db, "SELECT m()")) == ([1], ["t"], "42883")


def test_a_failed_transaction_takes_only_its_end(db):
    db.execute("CREATE TABLE t (n INT); BEGIN; INSERT INTO t VALUES (1); SAVEPOINT s; INSERT INTO t VALUES (2)")
    assert state_of(db, "SELECT nope") == "42703"
    assert db.info.transaction_status == psycopg.pq.TransactionStatus.INERROR
    assert [state_of(db, sql) for sql in ("SELECT 1", "RELEASE s", "ROLLBACK TO nope")] == ["25P02", "25P02", "3B001"]
    db.execute("ROLLBACK TO SAVEPOINT s; COMMIT; BEGIN; INSERT INTO t VALUES (3)")
    state_of(db, "SELECT nope")
    assert db.execute("COMMIT").statusmessage == "ROLLBACK"
    assert column(db, "FROM t") == [1]


def test_a_pipeline_stands_or_falls_whole(db):
    db.execute("CREATE TABLE t (n INT NOT NULL)")
    db.cursor().executemany("INSERT INTO t VALUES (%s)", [(n,) for n in range(20)])
    with pytest.raises(psycopg.errors.NotNullViolation):
        db.cursor().executemany("INSERT INTO t VALUES (%s)", [(20,), (None,), (21,)])
    assert column(db, "FROM t") == list(range(20))


def test_a_transaction_has_one_time_and_may_be_read_only(db):
    db.execute("CREATE TABLE t (n INT)")
    db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL my.mark = 'x'")
    assert one(db, "SELECT now()") == one(db, "SELECT max(now()) FROM range(3)")
    assert (one(db, "SHOW transaction isolation level"), one(db, "SHOW my.mark")) == ("repeatable read", "x")
    assert state_of(db, "INSERT INTO t VALUES (1)") == "25006"
    db.execute("ROLLBACK; INSERT INTO t VALUES (1)")
    assert one(db, "SELECT current_setting('my.mark')") == ""


def test_warnings_come_as_notices(db, notices, cluster):
    db.execute("COMMIT; SET threads = 3; BEGIN; BEGIN")
    db.execute(f"COPY (SELECT 1) TO '{cluster.directory}/out.csv'; ROLLBACK")
    assert [(state, text.split()[0]) for state, text in notices] == [
        ("25P01", "there"),
        ("01000", "NO_EFFECT:"),
        ("25001", "there"),
        ("01000", "NOT_ROLLED_BACK:"),
    ]


@pytest.mark.parametrize("binary", [False, True])
def test_a_cursor_pages_and_scrolls(db, binary):
    with db.transaction(), db.cursor("c", binary=binary, scrollable=True) as cursor:
        cursor.execute("SELECT range, range::TEXT FROM range(%s)", (100000,))
        assert cursor.fetchmany(2) == [(0, "0"), (1, "1")]
        cursor.scroll(90000)
        assert cursor.fetchone() == (90002, "90002")
        cursor.scroll(5, "absolute")
        assert len(cursor.fetchall()) == 99995
        assert (one(db, "FETCH PRIOR FROM c"), one(db, "FETCH FIRST c"), one(db, "FETCH LAST c")) == (99999, 0, 99999)
    db.execute("BEGIN; DECLARE held CURSOR WITH HOLD FOR SELECT 1; DECLARE gone CURSOR FOR SELECT 2; COMMIT")
    assert (one(db, "FETCH ALL IN held"), state_of(db, "FETCH gone")) == (1, "34000")


def test_settings_reach_jobs_and_are_reset(cluster):
    with psycopg.connect(cluster.dsn(), autocommit=True, options="-c bobbin.partitions=3 -c search_path=public") as db:
        db.execute("SET bobbin.fragment_size = '1MiB'; SET timezone TO 'asia/tokyo'; SET default_order = 'desc'")
        assert db.info.parameter_status("TimeZone") == "Asia/Tokyo"
        assert column(db, "SELECT hour(to_timestamp(3600 * range)) FROM range(2) ORDER BY 1") == [10, 9]
        job = cluster.job(cluster.get("jobs")[0]["id"])
        assert job["settings"] == {"partitions": "3", "fragment_size": "1MiB"}
        db.execute("SET bobbin.partitions = 5; RESET ALL")
        shown = [one(db, f"SHOW {name}") for name in ("bobbin.partitions", "bobbin.fragment_size", "TimeZone")]
        assert shown == ["3", "auto", "UTC"]
        assert column(db, "FROM range(2) ORDER BY 1") == [0, 1]


def test_discard_and_deallocate(db):
    db.execute("CREATE TABLE t AS SELECT 1; CREATE TEMP TABLE passing (n INT); PREPARE p AS SELECT $1 + 1")
    assert (one(db, "EXECUTE p(1)"), one(db, "SELECT %s", 5, prepare=True)) == (2, 5)
    db.execute("DISCARD TEMP; DEALLOCATE ALL")
    assert (column(db, "SHOW TABLES"), state_of(db, "EXECUTE p(1)")) == (["t"], "26000")
    db.execute("SET bobbin.partitions = 2; DISCARD ALL")
    assert (column(db, "SHOW TABLES"), one(db, "SHOW bobbin.partitions")) == ([], "auto")


@pytest.mark.parametrize(
    ("data", "outcome"),
    [
        (b'\xef\xbb\xbf1,"a\r\n""b"""\r\n2,\r\n3,""', [(1, 'a\r\n"b"'), (2, None), (3, "")]),
        (b"1,a\n\\.\n", [(1, "a")]),
        (b"1,a\n2\n", "line 2: it has 1 field"),
        (b"1,a,b\n", "line 1: it has more fields"),
        (b'1,"a\n', "a quoted field has no end"),
        (b"1,a\nx,b\n", "Could not convert string 'x'"),
        (b"1,\xe9\n", "Invalid unicode"),
    ],
)
def test_copy_from_stdin_loads_all_or_names_the_fault(db, data, outcome):
    db.execute("CREATE TABLE t (n INT, s TEXT)")
    try:
        with db.cursor().copy("COPY t FROM STDIN (FORMAT csv)") as copy:
            for byte in data:
                copy.write(bytes([byte]))
    except psycopg.DataError as error:
        assert outcome in str(error)
        outcome = []
    assert db.execute("FROM t").fetchall() == outcome


def test_a_copy_of_several_batches_is_undone_whole(db):
    db.execute("CREATE TABLE t (s TEXT)")
    rows = (b"x" * 999 + b"\n") * 40000
    with pytest.raises(ZeroDivisionError), db.cursor().copy("COPY t FROM STDIN") as copy:
        copy.write(rows)
        raise ZeroDivisionError
    with db.cursor().copy("COPY t FROM STDIN") as copy:
        copy.write(rows)
    assert one(db, "SELECT count(*) FROM t") == 40000


def test_a_binary_copy_never_rounds(db):
    db.execute("CREATE TABLE t (d DECIMAL)")
    with pytest.raises(psycopg.errors.NumericValueOutOfRange), db.cursor().copy("COPY t FROM STDIN BINARY") as copy:
        copy.set_types(["numeric"])
        copy.write_row([Decimal("1.2345")])


def test_a_pattern_keeps_duckdbs_meaning_outside_the_catalog(db):
    assert one(db, "SELECT 'abc' ~ 'b'") is False
    assert column(db, "SELECT nspname FROM pg_namespace WHERE nspname ~ '^ma'") == ["main"]


def test_dates_are_read_by_postgresqls_patterns(db):
    sql = "SELECT to_date('2026-01-02', 'YYYY-MM-DD'), to_timestamp('1970-01-02 03:04:05.000006', 'YYYY-MM-DD HH24:MI:SS.US')"
    assert db.execute(sql).fetchone() == (datetime.date(2026, 1, 2), datetime.datetime(1970, 1, 2, 3, 4, 5, 6, UTC))
    assert one(db, "SELECT to_timestamp(greatest(0, 1))") == datetime.datetime.fromtimestamp(1, UTC)
