"""Usage: PYTHON drivers.py MEASURE ARGUMENTS_AS_JSON   Runs in a Python that has the driver, and prints JSON."""

import concurrent.futures
import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any


def medians(runs: int, works: list[Callable[[], object]]) -> list[float]:
    times: list[list[float]] = [[] for _ in works]
    for _ in range(runs):
        for work, taken in zip(works, times, strict=True):
            start = time.perf_counter()
            work()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]


def connect(dsn: str) -> Any:
    import psycopg

    return psycopg.connect(dsn, autocommit=True, prepare_threshold=None)


def rows_of(connection: Any, sql: str) -> Any:
    return connection.execute(sql).fetchall()


def open_session(runs: int, queries: list[tuple[str, str]]) -> list[float]:
    return medians(runs, [partial(rows_of, connect(dsn), sql) for dsn, sql in queries])


def new_session(runs: int, dsns: list[str]) -> list[float]:
    def answer(dsn: str) -> None:
        with connect(dsn) as connection:
            assert rows_of(connection, "SELECT 1") == [(1,)]

    return medians(runs, [partial(answer, dsn) for dsn in dsns])


def to_arrow(runs: int, rows: int, queries: list[tuple[str, str]]) -> list[float]:
    from adbc_driver_postgresql import dbapi

    def fetch(connection: Any, sql: str) -> None:
        with connection.cursor() as cursor:
            cursor.execute(sql)
            assert cursor.fetch_arrow_table().num_rows == rows

    return medians(runs, [partial(fetch, dbapi.connect(dsn, autocommit=True), sql) for dsn, sql in queries])


def crowd(connections: int, seconds: float, dsn: str, sql: str) -> list[float]:
    """The time of every query. An error ends it."""

    def keep_asking(_: int) -> list[float]:
        times = []
        with connect(dsn) as connection:
            while (start := time.perf_counter()) < deadline:
                assert rows_of(connection, sql)
                times.append(time.perf_counter() - start)
        return times

    deadline = time.perf_counter() + seconds
    with concurrent.futures.ThreadPoolExecutor(connections) as pool:
        return sorted(each for times in pool.map(keep_asking, range(connections)) for each in times)


MEASURES: dict[str, Callable[..., list[float]]] = {
    "open_session": open_session,
    "new_session": new_session,
    "to_arrow": to_arrow,
    "crowd": crowd,
}
json.dump(MEASURES[sys.argv[1]](*json.loads(sys.argv[2])), sys.stdout)
