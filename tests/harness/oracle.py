"""Plain DuckDB's answers, and how to compare ours with them."""

import contextlib
import csv
import io
import itertools
import math
import re
import tempfile
from pathlib import Path

import duckdb

csv.field_size_limit(1 << 30)

_FLOAT = re.compile(r"-?\d+\.\d+(?:e[-+]?\d+)?")


def connect(threads: int = 1) -> duckdb.DuckDBPyConnection:
    config: dict[str, str | bool | int | float | list[str]] = {
        "threads": threads,
        "autoinstall_known_extensions": False,
    }
    return duckdb.connect(config=config)


def run(sql: str, directory: Path) -> None:
    with contextlib.chdir(directory), connect() as connection:
        connection.execute(sql)


def statements(sql: str) -> list[str]:
    """DuckDB's shell parses them one by one, so that a SET can change how the next reads."""
    text = sql.encode()
    ends = [at for at, kind in duckdb.tokenize(sql) if kind == duckdb.token_type.operator and text[at] == ord(";")]
    pieces = (text[begin + 1 : end].decode() for begin, end in itertools.pairwise([-1, *ends, len(text)]))
    return [piece for piece in pieces if piece.strip()]


def answer(sql: str, directory: Path, threads: int = 1) -> str:
    """The script's last query, as DuckDB's COPY writes it."""
    with contextlib.chdir(directory), connect(threads) as connection, tempfile.TemporaryDirectory() as scratch:
        *earlier, last = statements(sql)
        for statement in earlier:
            connection.execute(statement)
        connection.sql(last).write_csv(f"{scratch}/answer.csv", header=True)
        return Path(scratch, "answer.csv").read_bytes().decode()


def rows(text: str) -> list[list[str]]:
    """NULL and the empty string stay apart: the latter becomes two quotes."""
    marked = re.sub(r'"(?:[^"]|"")*"', lambda quoted: '""""""' if quoted[0] == '""' else quoted[0], text)
    # The two NaNs are equal in SQL, so either may stand for a group.
    return list(csv.reader(io.StringIO(marked.replace("-nan", "nan"), newline="")))


def _is_close(ours: str, theirs: str) -> bool:
    """Sums of floats may differ in their last digits."""
    pairs = zip(_FLOAT.findall(ours), _FLOAT.findall(theirs), strict=False)
    return _FLOAT.sub("", ours) == _FLOAT.sub("", theirs) and all(
        math.isclose(float(a), float(b), rel_tol=1e-9, abs_tol=1e-9) for a, b in pairs
    )


def _rounded(row: list[str]) -> list[str]:
    return [_FLOAT.sub(lambda number: f"{float(number[0]) + 0.0:.7g}", cell) for cell in row]


def difference(ours: str, theirs: str, ordered: bool = True) -> str | None:
    if ours == theirs:
        return None
    mine, expected = rows(ours), rows(theirs)
    if not ordered:
        mine[1:], expected[1:] = (sorted(each[1:], key=lambda row: (_rounded(row), row)) for each in (mine, expected))
    for number, (a, b) in enumerate(zip(mine, expected, strict=False)):
        if a != b and not (len(a) == len(b) and all(map(_is_close, a, b))):
            return f"line {number}: {a} is not {b} ({len(mine) - 1} rows for {len(expected) - 1})"
    return None if len(mine) == len(expected) else f"{len(mine) - 1} rows for {len(expected) - 1}"
