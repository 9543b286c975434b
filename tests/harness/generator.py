"""Random tables, queries and settings. A seed decides everything."""

import random
from dataclasses import dataclass
from pathlib import Path

from tests.harness import oracle

# Every relation that a query builds has these columns, so any can feed any other. `id` is unique only in a table.
COLUMNS = "id, k, w, s, f, d, l"
TABLES = ("t0", "t1", "t2")


def make_tables(seed: int, directory: Path) -> str:
    """Writes the files, and returns the statements that make a view of each table."""
    chance = random.Random(seed)
    views = ""
    for table in TABLES:
        (directory / table).mkdir()
        rows, parts = chance.choice([0, 7, 300, 3000, 3000, 30000]), chance.randint(1, 5)
        keys = max(3, rows // chance.choice([1, 2, 10]))

        def draw(limit: int) -> str:
            return f"(hash(range, {chance.randrange(10**9)}) % {limit})::INT"

        def sometimes_null(value: str) -> str:
            return f"CASE WHEN {draw(100)} >= {chance.choice([0, 0, 5, 60])} THEN {value} END"

        key = chance.choice([f"range * {keys} // {rows + 1}", draw(keys), f"if({draw(40)} = 0, 1, {draw(keys)})"])
        floats = f"['nan', '-nan', 'inf', '0.0', '1.5', '-2.25', '1e10'][1 + {draw(7)}]::DOUBLE"
        texts = f"['', 'a', 'A', 'é', 'a,\"b', 'a string too long to be inline'][1 + {draw(6)}] || {draw(4)}"
        select = f"""SELECT range AS id, {sometimes_null(key)}::{chance.choice(["INT", "BIGINT"])} AS k,
            {sometimes_null(draw(9))} AS w, {sometimes_null(texts)} AS s, {sometimes_null(floats)} AS f,
            {sometimes_null(draw(2000))}::DECIMAL(9, 2) * 0.25 AS d,
            {sometimes_null(f"[{{'x': {sometimes_null(draw(2))}}}][:{draw(2)}]")} AS l"""
        cuts = [0, *sorted(chance.choice([0, chance.randint(0, rows)]) for _ in range(parts - 1)), rows]
        form = chance.choice(["parquet", "parquet", "parquet", "csv", "json"])
        options = "(ROW_GROUP_SIZE 2048)" if form == "parquet" else ""
        for part in range(parts):
            oracle.run(
                f"COPY ({select} FROM range({cuts[part]}, {cuts[part + 1]})) TO '{table}/{part}.{form}' {options}",
                directory,
            )
        types = "{id: BIGINT, k: BIGINT, w: INT, s: TEXT, f: DOUBLE, d: 'DECIMAL(12, 4)', l: 'STRUCT(x INT)[]'}"
        reader = {
            "parquet": "",
            "csv": f", columns={types}, header=true, auto_detect=false, escape='\"'",
            "json": f", columns={types}",
        }
        views += f"CREATE VIEW {table} AS FROM read_{form}('{table}/*.{form}'{reader[form]});\n"
    return views


@dataclass
class Case:
    sql: str
    settings: dict[str, object]
    ordered: bool


class _Generator:
    def __init__(self, seed: int):
        self.chance = random.Random(seed)
        self.pick = self.chance.choice
        self.sources = list(TABLES)

    def condition(self, of: str = "") -> str:
        n = self.chance.randint(0, 8)
        return self.pick(
            [
                f"{of}w < {n}", f"{of}w = {n}", f"{of}k % 3 = 1", f"{of}k < {n * 40}", f"{of}id % 5 <> {n}", f"{of}s >= 'a'",
                f"{of}w IS NULL OR {of}d > {n * 50}", f"{of}w IN (0, 2, 3, 5, 7, 8)", f"{of}id < 0", f"len({of}l) = 1",
            ]
        )  # fmt: skip

    def key(self) -> str:
        return self.pick(["k", "k", "id", "w", "s", "f", "d", "l", "k % 11"])

    def equality(self) -> str:
        """Selective enough to keep joins small."""
        main = self.pick(
            [
                "a.k = b.k",
                "a.id = b.id",
                "a.id = b.k",
                "a.k = b.id",
                "a.id + 1 = b.id",
                "a.id::TEXT = b.k::TEXT",
                "a.id IS NOT DISTINCT FROM b.k",
            ]
        )
        more = [
            "",
            "",
            " AND a.w = b.w",
            " AND a.w < b.w",
            " AND a.f IS NOT DISTINCT FROM b.f",
            " AND a.s COLLATE nocase = b.s",
            " AND a.l = b.l",
        ]
        return main + self.pick(more)

    def mixed_columns(self) -> str:
        return ", ".join(f"{self.pick('ab')}.{column}" for column in COLUMNS.split(", "))

    def small(self, depth: int) -> str:
        return f"(FROM {self.relation(depth)} ORDER BY ALL LIMIT {self.pick([1, 4, 30])})"

    def subquery(self, depth: int) -> str:
        inner = f"FROM {self.relation(depth)} b WHERE ({self.condition('b.')})"
        correlated = f"{inner} AND {self.pick(['a.k = b.k', 'a.id = b.k', 'a.k = b.id AND a.w <> b.w'])}"
        negation, column = self.pick(["", "NOT"]), self.pick(["id", "k", "s", "f", "l"])
        return self.pick(
            [
                f"{negation} EXISTS ({correlated})",
                f"a.k {negation} IN (SELECT b.k {inner})",
                f"(a.{column} IN (SELECT b.{column} {inner})) IS {self.pick(['NULL', 'TRUE', 'FALSE'])}",
                f"(a.w {negation} IN (SELECT b.w {correlated})) IS {self.pick(['NULL', 'TRUE', 'FALSE'])}",
                f"a.w <= (SELECT {self.pick(['max(b.w)', 'count(*)'])} {self.pick([inner, correlated])})",
                f"a.w = 1 OR EXISTS ({correlated})",
                f"a.k >= ALL (SELECT b.k FROM {self.small(0)} b)",
            ]
        )

    def relation(self, depth: int) -> str:
        if depth <= 0:
            source = self.pick(self.sources)
            return self.pick([source, f"(FROM {source} WHERE {self.condition()})"])
        a, kind = self.relation(depth - 1), self.chance.randrange(14)
        b = self.relation(self.chance.randrange(depth))
        outer = self.pick(["", "LEFT", "RIGHT", "FULL"])
        function = self.pick(["rank()", "count(*)", "sum(w)", "dense_rank()", "max(k)"])
        partition = self.pick(["", f"PARTITION BY {self.key()}", f"PARTITION BY {self.key()}, w"])
        grouped, by = self.pick(
            [("k, max(w) AS w", "k"), ("k, w", "k, w"), ("k, w", "ROLLUP (k, w)"), ("min(k) AS k, w", "w")]
        )
        forms = [
            f"SELECT {self.mixed_columns()} FROM {a} a {outer} JOIN {b} b ON {self.equality()}",
            f"SELECT {self.mixed_columns()} FROM {a} a {outer} JOIN {b} b ON {self.equality()}",
            f"SELECT a.* FROM {a} a {self.pick(['SEMI', 'ANTI'])} JOIN {b} b ON {self.equality()}",
            f"SELECT {self.mixed_columns()} FROM {a} a {outer} JOIN {self.small(0)} b ON a.w < b.w AND a.id % 9 <= b.w - 6",
            f"FROM {a} a WHERE {self.subquery(depth - 1)}",
            f"FROM {a} a WHERE {self.subquery(0)}",
            f"SELECT min(id) AS id, {grouped}, max(s) AS s, min(f) AS f, sum(d)::DECIMAL(18, 4) AS d, min(l) AS l FROM {a} GROUP BY {by}",
            f"FROM {a} {self.pick(['UNION ALL', 'UNION ALL', 'UNION', 'EXCEPT', 'EXCEPT ALL', 'INTERSECT', 'INTERSECT ALL'])} FROM {b}",
            f"SELECT * REPLACE (({function} OVER ({partition} ORDER BY id) + count(*) OVER (PARTITION BY {self.key()}))::INT % 9 AS w) FROM {a}",
            f"SELECT DISTINCT ON ({self.key()}) * FROM {a} ORDER BY {COLUMNS}",
            f"FROM {a} ORDER BY ALL {self.pick(['', 'DESC'])} LIMIT {self.pick([3, 200, 9000])} OFFSET {self.pick([0, 5])}",
            # DuckDB lets a NULL id match, so test_answers.py checks that case against a subquery.
            f"SELECT a.* REPLACE (b.w AS w) FROM (FROM {a} WHERE id NOT NULL) a ASOF {self.pick(['', 'LEFT'])} JOIN {self.pick(TABLES)} b ON a.k = b.k AND a.id >= b.id",
            f"SELECT * REPLACE (unnest([k, w]) AS k) FROM {a}",
            f"FROM {a} UNION ALL SELECT 1, 1, NULL, 'one', 1.5, 1.25, []",
        ]
        return f"({forms[kind]})"

    def aggregates(self) -> str:
        choices = [
            "count(*)", "sum(k)", "avg(w)", "sum(d)", "min(s)", "max(f)", "count(DISTINCT k)", "count(DISTINCT f)", "sum(DISTINCT w)",
            "var_pop(w)", "max(l)", "median(w)", "md5(string_agg(s, '' ORDER BY s))", "arg_min(id, id)", "first(w ORDER BY w DESC)",
            "bit_xor(id)", "bool_and(w > 0)", "count(s) FILTER (w > 4)", "avg(d) FILTER (k % 2 = 0)", "lower(min(s COLLATE nocase))",
            "count(DISTINCT s COLLATE nocase)", "avg(DISTINCT d)", "count(DISTINCT l)", "count(DISTINCT k) FILTER (w > 2)",
        ]  # fmt: skip
        return ", ".join(
            f"{each} AS a{number}" for number, each in enumerate(self.chance.sample(choices, self.chance.randint(1, 4)))
        )

    def in_file_order(self) -> str:
        rows = f"FROM {self.pick(TABLES)} WHERE {self.pick([self.condition(), 'true'])}"
        if self.chance.random() < 0.3:
            rows += f" UNION ALL FROM {self.pick(TABLES)}"
        limited = f"{rows} LIMIT {self.pick([1, 9, 700, 5000])} OFFSET {self.pick([0, 0, 40, 2100])}"
        return self.pick(
            [
                rows,
                limited,
                limited,
                f"FROM ({limited}) WHERE {self.condition()} LIMIT 5",
                f"SELECT {self.aggregates()} FROM ({limited}) a WHERE {self.subquery(0)}",
            ]
        )

    def hot_join(self) -> Case:
        """A key with more rows than a small container's hash table holds. Few pairs match, or this would not end."""
        kind = self.pick(["", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI", "IN"])
        keeps_both = kind not in ("SEMI", "ANTI", "IN")

        def side(hot_keys: list[str]) -> str:
            is_hot = self.pick(["range % 10 > 0", "range > 30000"])
            key = f"if({is_hot}, {self.pick(hot_keys)}, range * {self.pick([2, 3])})"
            count = self.pick([330_000, 400_000])
            return f"(SELECT range AS id, {key} AS k, nullif(range % 9, 4) AS w FROM range({count}))"

        table = f"(SELECT id, id AS k, w FROM {self.pick(TABLES)})"
        more = self.pick(["", "", " AND a.w < b.w"])
        shared_key = [] if keeps_both or more else ["6"]
        sides = [side(["6", "6", "NULL"]), self.pick([side(["range", "-1", "NULL", *shared_key])] * 3 + [table])]
        a, b = self.chance.sample(sides, 2)
        if kind == "IN":
            rows = f"SELECT *, k IN (SELECT k FROM {b}) AS other FROM {a}"
        else:
            rows = (
                f"SELECT a.*, {'b' if keeps_both else 'a'}.w AS other FROM {a} a {kind} JOIN {b} b ON a.k = b.k{more}"
            )
        group = self.pick(["k", "other"])
        sql = f"SELECT {group}, count(*) AS n, sum(id), sum(w), count(other) FROM ({rows}) GROUP BY 1 ORDER BY n DESC, 1 LIMIT 20"
        settings = self.settings(
            {"fragment_size": ["256KiB"], "partitions": [2, 7], "broadcast_threshold": [0, "1GiB"]}
        )
        return Case(sql, {**settings, "container_memory": "128MiB", "container_cores": 1}, True)

    def settings(self, options: dict[str, list[object]]) -> dict[str, object]:
        return {key: self.pick(values) for key, values in options.items() if self.chance.random() < 0.45}

    def query(self) -> tuple[str, bool]:
        if self.chance.random() < 0.18:
            return self.in_file_order(), True
        rows = self.relation(self.chance.randint(0, 3))
        sets = self.pick(
            ["ROLLUP (w, s)", "CUBE (w, s)", "GROUPING SETS ((w, s), (w))", "GROUPING SETS ((w), (s), (w))"]
        )
        return self.pick(
            [
                (f"FROM {rows}", False),
                (f"FROM {rows} ORDER BY {self.key()} {self.pick(['', 'DESC', 'NULLS FIRST'])}, {COLUMNS}", True),
                (f"SELECT {self.aggregates()} FROM {rows}", True),
                (f"SELECT {self.key()} AS g, {self.aggregates()} FROM {rows} GROUP BY 1 ORDER BY 1", True),
                (
                    f"SELECT lower(s) AS g, {self.aggregates()} FROM (SELECT * REPLACE (s COLLATE nocase AS s) FROM {rows}) GROUP BY s",
                    False,
                ),
                (f"SELECT w, s, grouping(s, w) AS g, {self.aggregates()} FROM {rows} GROUP BY {sets}", False),
            ]
        )

    def case(self) -> Case:
        if self.chance.random() < 0.06:
            return self.hot_join()
        prefix = ""
        if self.chance.random() < 0.3:
            prefix = self.pick(["CREATE TABLE c AS FROM {};\n", "WITH c AS MATERIALIZED (FROM {}) "]).format(
                self.relation(1)
            )
            self.sources += ["c", "c"]
        query, ordered = self.query()
        options: dict[str, list[object]] = {
            "fragment_size": ["4KiB", "32KiB", "200KiB"],
            "partitions": [1, 2, 7],
            "broadcast_threshold": [0, "2KiB", "1GiB"],
            "exchange": ["spool"],
        }
        return Case(prefix + query, self.settings(options), ordered)


def make_case(seed: int) -> Case:
    return _Generator(seed).case()
