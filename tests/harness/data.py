"""Data and queries that many tests share."""

from pathlib import Path

from tests.harness import oracle

SHUFFLED = {"broadcast_threshold": 0, "partitions": 5, "fragment_size": "2KiB"}
SPREAD = {"partitions": 4, "fragment_size": "512KiB"}

R = "'r/*.parquet'"
INTACT = "n,distinct_ids,total\n1000000,1000000,499999500000\n"
ENDLESS = "SELECT max(md5(range::VARCHAR)) FROM range(1000000000000)"


def make_r(directory: Path) -> None:
    """R is the ids 0..999,999 in 16 files."""
    (directory / "r").mkdir()
    copy = "COPY (SELECT range AS id FROM range({}, {})) TO 'r/{:02}.parquet';"
    oracle.run("".join(copy.format(62500 * part, 62500 * (part + 1), part) for part in range(16)), directory)


def check_of(relation: str) -> str:
    """A query that gives INTACT if the relation is R."""
    return f"SELECT count(*) AS n, count(DISTINCT id) AS distinct_ids, sum(id) AS total FROM {relation}"


def slowly(column: str = "id", rounds: int = 6) -> str:
    """A condition that always holds, and takes about 0.15 s a round for all of R."""
    return "md5(" * rounds + f"{column}::VARCHAR" + ")" * rounds + " <> ''"


def shuffled_r(key: str = "id % 1000", before: str = "true", after: str = "true") -> str:
    """R through an exchange on `key`, with a condition on each side of it."""
    grouped = f"SELECT unnest(list(id)) AS id FROM {R} WHERE {before} GROUP BY {key}"
    return f"(SELECT id FROM ({grouped}) WHERE {after})"


def write_parts(directory: Path, name: str, *selects: str) -> None:
    (directory / name).mkdir(exist_ok=True)
    oracle.run("".join(f"COPY ({each}) TO '{name}/{n}.parquet';" for n, each in enumerate(selects)), directory)
