"""Usage: python3.10 adbc.py DSN"""

import datetime
import decimal
import sys

import pyarrow as pa
from adbc_driver_postgresql import dbapi

TABLE = pa.table(
    {
        "id": pa.array([1, 2, None], pa.int64()),
        "small": pa.array([1, None, 3], pa.int16()),
        "x": [0.1, None, float("inf")],
        "s": ["é", "", None],
        "b": [b"\0\xff", None, b""],
        "flag": [True, False, None],
        "day": [datetime.date(1969, 12, 31), None, datetime.date(2026, 1, 2)],
        "at": pa.array([0, None, 1_700_000_000_123_456], pa.timestamp("us", "UTC")),
    }
)

with dbapi.connect(sys.argv[1]) as connection, connection.cursor() as cursor:
    cursor.execute("SELECT range AS id, range / 2 AS half, 'n' || range AS name, [range] AS l FROM range(300000)")
    big = cursor.fetch_arrow_table()
    assert big.schema.types[:3] == [pa.int64(), pa.float64(), pa.string()], big.schema
    assert big["id"].to_pylist() == list(range(300000))
    assert big.slice(7, 1).to_pylist() == [{"id": 7, "half": 3.5, "name": "n7", "l": [7]}]

    cursor.execute("SELECT 1 AS one WHERE false;")
    assert cursor.fetch_arrow_table().num_rows == 0
    cursor.execute("SELECT -12345678901234567890.012345::DECIMAL(30, 6), 0.0001, sum(range) FROM range(5)")
    assert [decimal.Decimal(each) for each in cursor.fetchone()] == [
        decimal.Decimal(each) for each in ("-12345678901234567890.012345", "0.0001", "10")
    ]

    assert cursor.adbc_ingest("loaded", TABLE) in (3, -1)
    cursor.adbc_ingest("loaded", TABLE, mode="append")
    cursor.adbc_ingest("passing", TABLE, temporary=True)
    cursor.adbc_ingest("passing", TABLE, mode="replace", temporary=True)
    connection.commit()
    cursor.execute("SELECT * FROM loaded")
    assert cursor.fetch_arrow_table().to_pylist() == TABLE.to_pylist() * 2
    cursor.execute("SELECT * FROM passing")
    assert cursor.fetch_arrow_table().to_pylist() == TABLE.to_pylist()

    cursor.executemany("INSERT INTO loaded (id, s) VALUES ($1, $2)", [(10, "a"), (11, "b")])
    cursor.execute("SELECT count(*) FROM loaded")
    assert cursor.fetchone() == (8,)
    assert connection.adbc_get_table_schema("loaded").names == TABLE.schema.names
    assert connection.adbc_get_info()["vendor_version"] == "150000"
    (catalog,) = connection.adbc_get_objects(catalog_filter="bobbin", table_name_filter="loaded").read_all().to_pylist()
    (table,) = (table for schema in catalog["catalog_db_schemas"] for table in schema["db_schema_tables"])
    assert [column["column_name"] for column in table["table_columns"]] == TABLE.schema.names
print("done")
