"""Ordered queries over R, one or more for each rule that spreads an operator."""

from tests.harness.data import R

A = f"(SELECT id, id % 1000 AS k, nullif(id % 7, 0) AS g, 'v' || id % 31 AS s FROM {R} WHERE id % 5 = 0) a"
B = f"(SELECT id AS v, nullif(id % 1500, 3) AS k FROM {R} WHERE id % 499 = 0) b"
SUMMARY = "count(*), sum(a.id), sum(b.v), count(a.k), count(b.k)"
SPREAD_QUERIES = [
    *(f"SELECT {SUMMARY} FROM {A} {kind} JOIN {B} ON a.k = b.k" for kind in ("INNER", "LEFT", "RIGHT", "FULL")),
    *(f"SELECT count(*), sum(id) FROM {A} {kind} JOIN {B} ON a.k = b.k" for kind in ("SEMI", "ANTI")),
    *(f"SELECT count(*), sum(v) FROM {B} {kind} JOIN {A} ON a.k = b.k" for kind in ("SEMI", "ANTI")),
    f"SELECT {SUMMARY} FROM {A} ASOF LEFT JOIN {B} ON a.k = b.k AND a.id >= b.v",
    f"SELECT {SUMMARY} FROM {A} JOIN {B} ON a.g IS NOT DISTINCT FROM b.k",
    f"SELECT count(*), sum(x.id) FROM {R} x FULL JOIN (FROM {R} WHERE id % 3 = 0) y ON x.id = y.id",
    f"SELECT count(*) FROM {A} WHERE id > (SELECT avg(v) FROM {B} WHERE b.k = a.k)",
    f"SELECT g, count(*) FROM {A} WHERE g NOT IN (SELECT b.k FROM {B} WHERE b.v % 1000 = a.k) GROUP BY 1 ORDER BY 1",
    f"WITH c AS MATERIALIZED (FROM {B}) SELECT count(*), sum(x.v - y.v) FROM c x JOIN c y USING (k)",
    f"SELECT g, avg(id), stddev(id), min(s), arg_max(s, id), bool_or(k = 5), sum(id * 0.5) FROM {A} GROUP BY 1 ORDER BY 1",
    f"SELECT g, count(DISTINCT k), median(id), md5(string_agg(s, ',' ORDER BY id DESC)) FROM {A} GROUP BY 1 ORDER BY 1",
    f"SELECT sum(a), max(s), count(*) FROM (SELECT avg(id) AS a, min(id::TEXT) AS s FROM {R} GROUP BY hash(id % 900000))",
    f"SELECT count(DISTINCT k), count(DISTINCT s), sum(DISTINCT g), max(id), count(*) FROM {A}",
    f"SELECT g, count(DISTINCT k), avg(DISTINCT k), count(DISTINCT s) FILTER (k > 500), stddev(id), count(*) FROM {A} GROUP BY 1 ORDER BY 1",
    f"SELECT count(DISTINCT k), count(DISTINCT s), avg(id), count(*) FROM {A} WHERE s = 'v' || k || 'x'",
    f"SELECT g, s, count(DISTINCT k), avg(id) FROM {A} GROUP BY ROLLUP (g, s) ORDER BY ALL",
    f"SELECT k IN (SELECT k FROM {B}) AS x, id IN (SELECT v FROM {B}) AS y, count(*) FROM {A} GROUP BY ALL ORDER BY ALL",
    f"SELECT g, s, grouping(g, s), count(*), avg(k) FROM {A} GROUP BY CUBE (g, s) ORDER BY ALL",
    f"SELECT id, rank() OVER (PARTITION BY k ORDER BY id), sum(id) OVER (PARTITION BY g) FROM {A} ORDER BY id",
    f"SELECT id, row_number() OVER (), lag(s) OVER () FROM {A}",
    f"SELECT id, id / sum(id) OVER (), avg(g) OVER (), count(g) FILTER (k > 5) OVER () FROM {A}",
    f"""SELECT id, row_number() OVER w, sum(g) OVER w, min(k) OVER w, count(g) OVER w, ntile(7) OVER w, max(s) OVER ()
        FROM {A} WINDOW w AS (ORDER BY g DESC NULLS FIRST, id ROWS UNBOUNDED PRECEDING)""",
    f"""SELECT id, rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w, sum(id * 0.5) OVER w,
        rank() OVER (ORDER BY s COLLATE nocase DESC) FROM {A} WINDOW w AS (ORDER BY g, k) ORDER BY id""",
    f"""SELECT id, lag(s) OVER w, lead(g, 3, -1) OVER w, row_number() OVER w, avg(g) OVER (w ROWS 99 PRECEDING),
        last_value(g IGNORE NULLS) OVER (w ROWS BETWEEN 2 PRECEDING AND 5 FOLLOWING) FROM {A} WINDOW w AS (ORDER BY k, id)""",
    f"SELECT sum(hash(id, p)) FROM (SELECT id, lag(id, 60000) OVER (ORDER BY id DESC) AS p FROM {R})",
    f"SELECT count(DISTINCT p), count(*) FILTER (p = id) FROM (SELECT id, lag(id) OVER (ORDER BY g) AS p FROM {A})",
    f"SELECT g, abs(approx_quantile(id, 0.9) / 900000 - 1) < 0.01, max(s) FROM {A} GROUP BY 1 ORDER BY 1",
    f"SELECT DISTINCT ON (k) k, id FROM {A} ORDER BY k, id DESC",
    *(
        f"SELECT k FROM {A} {operation} SELECT k FROM {B} ORDER BY 1"
        for operation in ("UNION", "UNION ALL", "EXCEPT", "EXCEPT ALL", "INTERSECT", "INTERSECT ALL")
    ),
    f"SELECT id FROM {A} UNION ALL SELECT -1 UNION ALL SELECT v FROM {B}",
    f"FROM {A} ORDER BY g DESC NULLS FIRST, s COLLATE nocase, id",
    f"FROM {A} ORDER BY s DESC, id LIMIT 10 OFFSET 5",
    f"FROM {A} ORDER BY s DESC, id LIMIT 50000 OFFSET 70000",
    f"FROM {A} LIMIT 20 OFFSET 123456",
    f"SELECT id, unnest([k, g]) FROM {A} WHERE k IN (5, 10, 15, 20, 25, 30, 35)",
    "SELECT range % 7, count(*), sum(range) FROM range(-500000, 900000, 3) GROUP BY 1 ORDER BY 1",
    "FROM generate_series(1000000, -100000, -7)",
]

# SQL leaves these open, and with several threads DuckDB does too. On one core they follow file order.
FIRST_AND_LAST = [
    f"SELECT g, any_value(id), count(DISTINCT k) FROM (FROM {A} ORDER BY s, id DESC) GROUP BY 1 ORDER BY 1",
    f"SELECT g, count(DISTINCT k), first(id), last(s) FROM {A} GROUP BY 1 ORDER BY 1",
    f"SELECT first(g), last(s), first(id ORDER BY id DESC), first(id) FILTER (id > 900000) FROM {A}",
]
