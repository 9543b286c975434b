"""Generates scripts that change tables, inside and outside transactions."""

import random

import duckdb

from tests.harness import oracle

SET_UP = [
    "CREATE SEQUENCE tickets START 100000",
    "CREATE TABLE keyed (id INT PRIMARY KEY, k INT, v BIGINT DEFAULT 7 CHECK (v < 1000000), s TEXT)",
    "CREATE TABLE heap (id INT NOT NULL DEFAULT nextval('tickets'), k INT, v BIGINT, s TEXT, w AS (v * 2))",
    "INSERT INTO keyed SELECT range, nullif(range % 17, 3), range * 3, 's' || range % 5 FROM range(3000)",
    "INSERT INTO heap SELECT range % 2000, range % 11, nullif(range % 100, 0), 't' || range % 7 FROM range(5000)",
]
CHECK = (
    """SELECT 'keyed' AS t, id, k, v, s FROM keyed UNION ALL SELECT 'heap', id, k, v + w, s FROM heap ORDER BY ALL"""
)


def _statement(chance: random.Random) -> str:
    table, other = chance.sample(["keyed", "heap"], 2)
    n, low = chance.randint(2, 12), chance.randrange(4000)
    condition = chance.choice(
        [
            f"id % {n} = 1",
            f"k = {n} OR v IS NULL",
            f"id BETWEEN {low} AND {low + 300}",
            f"id IN (SELECT v FROM {other} WHERE k = {n})",
            f"NOT EXISTS (FROM {other} o WHERE o.id = {table}.id + {low})",
            f"v > (SELECT avg(v) FROM {table})",
            "false",
        ]
    )
    change = chance.choice([f"v = v + {n}", "k = v % 13, v = k", "s = upper(s)", "v = DEFAULT", "id = id + 5000"])
    fresh = f"SELECT range AS id, range % {n} AS k, range AS v, 'new' AS s FROM range({low}, {low + 400})"
    totals = f"(SELECT id, count(*) AS n FROM {other} GROUP BY id)"
    return chance.choice(
        [
            f"UPDATE {table} SET {change} WHERE {condition}",
            f"UPDATE {table} SET {change}",
            f"UPDATE {table} SET v = o.n FROM {totals} o WHERE o.id = {table}.id AND k < {n}",
            f"DELETE FROM {table} WHERE {condition}",
            f"DELETE FROM {table} USING {other} o WHERE o.id = {table}.id AND o.k = {n}",
            f"INSERT INTO {table} {fresh}",
            f"INSERT INTO {table} (id, k) VALUES ({low}, {n}), ({low + 9000}, NULL)",
            f"INSERT INTO heap (k, v) SELECT 1, {n} FROM range({n})",
            f"INSERT OR IGNORE INTO keyed {fresh}",
            f"INSERT OR REPLACE INTO keyed {fresh}",
            f"INSERT INTO keyed {fresh} ON CONFLICT DO UPDATE SET v = v + excluded.k WHERE k <> {n}",
            f"""MERGE INTO {table} t USING ({fresh}) f ON t.id = f.id WHEN MATCHED AND t.k = 1 THEN DELETE
                WHEN MATCHED THEN UPDATE SET v = t.v + f.k WHEN NOT MATCHED THEN INSERT VALUES (f.id, f.k, f.v, f.s)""",
            f"MERGE INTO {table} t USING {totals} o USING (id) WHEN NOT MATCHED BY SOURCE AND k > {n} THEN DELETE",
            f"UPDATE {table} SET v = v * 1000 WHERE id % {n} = 0 AND v < 1000000",
            f"ALTER TABLE heap ALTER k TYPE BIGINT USING k + {n}",
            f"ALTER TABLE {table} ALTER s SET DEFAULT 'd{n}'",
            f"TRUNCATE {table}" if n == 2 else f"DELETE FROM {table} WHERE id = {low}",
        ]
    )


def make_script(seed: int) -> tuple[str, bool]:
    """Returns the script, and whether it ends with a statement that DuckDB refuses for breaking a constraint."""
    chance = random.Random(seed)
    statements = list(SET_UP)
    is_open = False
    while len(statements) < len(SET_UP) + 10:
        is_control = chance.random() < 0.25
        statement = (
            (chance.choice(["COMMIT", "ROLLBACK"]) if is_open else "BEGIN") if is_control else _statement(chance)
        )
        try:
            with oracle.connect() as connection:
                connection.execute(";".join([*statements, statement, *["COMMIT"] * (is_open != is_control)]))
        except duckdb.ConstraintException:
            if chance.random() < 0.2:
                return ";\n".join([*statements, statement]), True
        except (duckdb.TransactionException, duckdb.NotImplementedException):
            pass  # DuckDB's storage cannot alter a table that the transaction has changed.
        else:
            statements.append(statement)
            is_open = is_open != is_control
    return ";\n".join([*statements, CHECK]), False
