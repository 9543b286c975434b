"""Generates writes and schema changes for one table, `t`, and conditions that pyiceberg can ask too."""

import random

# Each column's type, its value in terms of a number `n`, and the ways to partition by it.
COLUMNS = {
    "k": ("INT", "n % 7 - 3", ["k", "bucket(3, k)", "truncate(2, k)"]),
    "s": (
        "VARCHAR",
        "['', 'NULL', 'élan', 'éclair', repeat('z', 90), 'a/b'][n % 6 + 1]",
        ["s", "truncate(1, s)", "bucket(2, s)"],
    ),
    "d": ("DATE", "DATE '1969-11-20' + (n % 5 * 20)::INT", ["d", "month(d)", "year(d)", "bucket(2, d)"]),
    "ts": ("TIMESTAMP", "TIMESTAMP '1969-12-31 22:30:00' + INTERVAL (n % 4) HOUR", ["day(ts)", "hour(ts)"]),
    "m": ("DECIMAL(9, 2)", "n % 9 * 1.25 - 5", ["truncate(300, m)", "bucket(3, m)"]),
    "w": ("DECIMAL(30, 3)", "n % 4 * 100000000000000000000.5 - 1", []),
    "x": ("DOUBLE", "if(n % 400 = 9, 'nan'::DOUBLE, n / 8 - 20)", []),
    "b": ("BOOLEAN", "n % 2 = 0", ["b"]),
    "nest": ("STRUCT(a INT, l VARCHAR[])", "{'a': n, 'l': ['v' || n, NULL]}", []),
}
CONDITIONS = {
    "id": ["id < 300", "id >= 700 and id < 900", "id in (5, 500, 1005)"],
    "k": ["k = -1", "k < 0", "k is null", "k in (1, 3)"],
    "s": ["s = 'élan'", "s > 'b'", "s = ''", f"s >= '{'z' * 90}'"],
    "d": ["d < '1970-01-01'", "d = '1969-12-10'"],
    "ts": ["ts >= '1970-01-01T00:30:00'", "ts < '1969-12-31T23:00:00'"],
    "m": ["m = -1.25", "m > 0.00"],
    "x": ["x < 0.0"],
}


class TableChanges:
    def __init__(self, seed: int):
        self.chance = random.Random(seed)
        # By present name, the key of COLUMNS.
        self.columns = {name: name for name in self.chance.sample(list(COLUMNS), 5)}
        self.partitioned: set[str] = set()
        self.widened: set[str] = set()
        self.next_id = 0

    def create(self) -> str:
        return (
            f"CREATE TABLE t (id BIGINT NOT NULL, {', '.join(f'{name} {COLUMNS[name][0]}' for name in self.columns)})"
        )

    def conditions(self) -> list[str]:
        # pyiceberg fails on the narrow bounds of a widened column.
        usable = {"id": "id"} | {name: kind for name, kind in self.columns.items() if name not in self.widened}
        return [name + each[len(kind) :] for name, kind in usable.items() for each in CONDITIONS.get(kind, [])]

    def _value(self, name: str) -> str:
        kind, value, _ = COLUMNS[self.columns[name]]
        return f"CASE WHEN n % 11 <> {self.chance.randrange(11)} THEN ({value})::{kind} END"

    def _rows(self, first: int) -> str:
        end = first + self.chance.choice([1, 40, 400])
        self.next_id = max(self.next_id, end)
        values = "".join(f", {self._value(name)} AS {name}" for name in self.columns)
        return f"SELECT n AS id{values} FROM range({first}, {end}) AS numbers(n)"

    def write(self) -> str:
        chance = self.chance
        name, where = chance.choice(list(self.columns)), chance.choice([*self.conditions(), "id % 5 = 1"])
        if self.next_id == 0 or chance.random() < 0.3:
            return f"INSERT INTO t {self._rows(self.next_id)}"
        merge = f"MERGE INTO t USING ({self._rows(chance.randrange(self.next_id))}) AS s ON t.id = s.id"
        return chance.choice(
            [
                f"UPDATE t SET {name} = (SELECT {self._value(name)} FROM (SELECT id + 1 AS n)) WHERE {where}",
                f"UPDATE t SET {name} = NULL WHERE {where}",
                f"DELETE FROM t WHERE {where}",
                f"DELETE FROM t WHERE id IN (SELECT id * 3 FROM t WHERE {where})",
                f"{merge} WHEN MATCHED AND s.id % 3 = 0 THEN DELETE WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
                f"{merge} WHEN MATCHED THEN UPDATE SET {name} = s.{name} WHEN NOT MATCHED BY SOURCE AND t.id % 4 = 0 THEN DELETE",
                "TRUNCATE t" if chance.random() < 0.2 else f"{merge} WHEN NOT MATCHED THEN INSERT",
            ]
        )

    def alteration(self) -> str:
        name, kind = self.chance.choice(list(self.columns.items()))
        missing = [each for each in COLUMNS if each not in self.columns.values()]
        dice = self.chance.random()
        if dice < 0.35 and missing:
            added = self.chance.choice(missing)
            self.columns[added] = added
            self.widened.discard(added)
            return f"ALTER TABLE t ADD {added} {COLUMNS[added][0]}"
        if dice < 0.6 and kind not in self.partitioned and len(self.columns) > 2:
            del self.columns[name]
            return f"ALTER TABLE t DROP {name}"
        if kind == "k" and kind not in self.partitioned:
            self.widened.add(name)
            return f"ALTER TABLE t ALTER {name} TYPE BIGINT"
        self.columns = {(each + "_" if each == name else each): of for each, of in self.columns.items()}
        self.widened |= {name + "_"} if name in self.widened else set()
        return f"ALTER TABLE t RENAME {name} TO {name}_"

    def partitioning(self) -> str:
        """DuckDB's own tables have none."""
        able = [(name, kind) for name, kind in self.columns.items() if COLUMNS[kind][2] and name not in self.widened]
        keys = []
        for name, kind in self.chance.sample(able, min(len(able), self.chance.choice([0, 1, 1, 2]))):
            key = self.chance.choice(COLUMNS[kind][2])
            keys.append(name if key == kind else key.removesuffix(kind + ")") + name + ")")
            self.partitioned.add(kind)
        return f"ALTER TABLE t SET PARTITIONED BY ({', '.join(keys)})" if keys else "ALTER TABLE t RESET PARTITIONED BY"
