"""Everyday jobs over a wide, skewed event log, beside plain DuckDB, with every answer checked."""

import shutil
from pathlib import Path

from bench.comparison import Job, beside_duckdb
from bench.measure import Options, data_set, note
from tests.harness import oracle

ROWS = 2_000_000
FILES = 8

# `u(i, n)` is the nth of a row's numbers in [0, 1). Its powers give a few users, pages and countries most rows.
_EVENTS = """
CREATE MACRO u(i, n) AS (hash(i * 31 + n) >> 11) / 2.0 ** 53;
CREATE MACRO skewed(i, n, size, power) AS floor(u(i, n) ** power * size)::BIGINT;
CREATE VIEW events AS
SELECT
    i AS event_id,
    TIMESTAMP '2025-03-01' + to_microseconds((i * 2592000000000 // {rows} + u(i, 0) * 6e8)::BIGINT) AS ts,
    skewed(i, 1, {rows} // 4, 4) AS user_id,
    md5(user_id || '-' || skewed(i, 2, 12, 1)) AS session_id,
    ['view', 'scroll', 'click', 'search', 'cart', 'purchase', 'error'][1 + skewed(i, 3, 7, 2.5)] AS kind,
    'C' || skewed(user_id, 4, 150, 3) AS country,
    ['android', 'ios', 'windows', 'mac', 'linux'][1 + skewed(user_id, 5, 5, 2)] AS device,
    skewed(i, 6, 200000, 3) AS page_id,
    'https://shop.example.com/catalog/' || page_id % 97 || '/' || md5(page_id::TEXT)
        || '?utm_source=campaign-' || skewed(i, 7, 40, 2) AS url,
    CASE WHEN u(i, 8) < 0.6 THEN 'https://site-' || skewed(i, 9, 5000, 3) || '.example.org/links/' || i % 50 END
        AS referrer,
    'Mozilla/5.0 (' || device || '; rv:' || skewed(user_id, 10, 90, 2)
        || '.0) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/' || 90 + user_id % 40 || '.0 Safari/537.36' AS agent,
    concat_ws('.', 10, user_id % 251, user_id // 251 % 256, skewed(i, 11, 4, 2)) AS ip,
    [200, 304, 302, 404, 500][1 + skewed(i, 12, 5, 6)] AS status,
    (5 + 4000 * u(i, 13) ** 5)::INTEGER AS latency_ms,
    skewed(i, 14, 5000000, 3) AS bytes,
    u(i, 15) AS score,
    CASE WHEN kind = 'purchase' THEN (1 + 900 * u(i, 16) ** 3)::DECIMAL(10, 2) END AS amount,
    u(user_id, 17) < 0.3 AS is_member,
    json_object('experiment', 'exp-' || user_id % 23, 'position', i % 30, 'note', 'said "ok", then left')::TEXT
        AS properties
FROM range({first}, {end}) t(i);
"""


def data_directory(rows: int = ROWS) -> Path:
    """Makes the log once: all of it as Parquet, a quarter as CSV, and an eighth each as JSON and as one gzip file."""
    data = data_set(1).with_name(f"events-{rows}")
    if data.exists():
        return data
    note(f"making {rows} events")
    draft = data.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    for folder in ("parquet", "csv", "json"):
        (draft / folder).mkdir(parents=True)
    for part in range(FILES):
        targets = [f"parquet/part-{part}.parquet"]
        targets += [f"csv/part-{part}.csv"] if part < 2 else []
        targets += ["json/part-0.json", "events.csv.gz"] if part == 0 else []
        view = _EVENTS.format(rows=rows, first=part * rows // FILES, end=(part + 1) * rows // FILES)
        copies = "".join(f"COPY part TO '{target}';" for target in targets)
        oracle.run(f"{view} CREATE TABLE part AS FROM events; {copies}", draft)
    return draft.rename(data)


def _digest(query: str) -> str:
    """One row that depends on every value of a large answer."""
    return f"SELECT count(*) AS n, sum(hash(t)) AS digest FROM ({query}) t"


def jobs(data: str, output: str) -> list[Job]:
    """`data` has the files of `data_directory`, and `output` is written to. Either may be on S3."""
    log = f"'{data}/parquet/*.parquet'"
    csv = f"'{data}/csv/*.csv'"

    def writes(name: str, query: str, target: str, options: str = "", files: str = "") -> Job:
        script = f"COPY ({query}) TO '{output}/{target}' {options}"
        return Job(name, script, _digest(f"FROM '{output}/{target}{files}'"))

    return [
        Job("peek_parquet", f"FROM {log} LIMIT 10"),
        Job("peek_csv", f"FROM {csv} LIMIT 10"),
        Job("look_up", f"FROM {log} WHERE user_id = 12345 ORDER BY event_id"),
        Job("daily", f"SELECT ts::DATE AS day, kind, count(*), sum(amount) FROM {log} GROUP BY ALL ORDER BY ALL"),
        Job(
            "search_text",
            f"""SELECT regexp_extract(agent, 'Chrome/([0-9]+)', 1) AS version, count(*) FROM {log}
            WHERE url LIKE '%campaign-1%' GROUP BY ALL ORDER BY ALL""",
        ),
        Job("sessions", _digest(f"SELECT session_id, count(*), min(ts), max(ts), sum(bytes) FROM {log} GROUP BY ALL")),
        Job("top_urls", f"SELECT url, count(*) AS n FROM {log} GROUP BY url ORDER BY n DESC, url LIMIT 20"),
        Job(
            "distinct_counts",
            f"SELECT kind, count(DISTINCT user_id), count(DISTINCT session_id) FROM {log} GROUP BY ALL ORDER BY ALL",
        ),
        Job(
            "approximate",
            f"""SELECT kind, approx_count_distinct(session_id), approx_quantile(bytes, 0.9) FROM {log}
            GROUP BY ALL ORDER BY ALL""",
            tolerance=0.05,
        ),
        Job("median", f"SELECT median(score), quantile_cont(bytes, [0.5, 0.9, 0.99]) FROM {log}"),
        Job(
            "percentiles",
            f"""SELECT device, median(latency_ms), quantile_disc(latency_ms, 0.99), mode(status), avg(bytes) FROM {log}
            GROUP BY ALL ORDER BY ALL""",
        ),
        Job(
            "sessionise",
            f"""SELECT count(*) FILTER (gap > INTERVAL 30 MINUTES), max(gap) FROM (
                SELECT ts - lag(ts) OVER (PARTITION BY user_id ORDER BY ts, event_id) AS gap FROM {log})""",
        ),
        Job(
            "running_total",
            _digest(
                f"SELECT event_id, row_number() OVER w, sum(bytes) OVER w FROM {log} WINDOW w AS (ORDER BY ts, event_id)"
            ),
        ),
        Job("ranking", _digest(f"SELECT event_id, rank() OVER (ORDER BY bytes DESC) FROM {log}")),
        Job(
            "moving_average",
            _digest(f"SELECT event_id, avg(latency_ms) OVER (ORDER BY ts, event_id ROWS 99 PRECEDING) FROM {log}"),
        ),
        Job("share_of_total", _digest(f"SELECT event_id, bytes / sum(bytes) OVER () FROM {log}")),
        Job(
            "deduplicate",
            _digest(
                f"""SELECT session_id, ts, url FROM {log}
                QUALIFY row_number() OVER (PARTITION BY session_id ORDER BY ts DESC, event_id) = 1"""
            ),
        ),
        Job(
            "funnel",
            f"""SELECT a.country, count(*), sum(b.amount) FROM {log} a JOIN {log} b USING (session_id)
            WHERE a.kind = 'cart' AND b.kind = 'purchase' AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 1 HOUR
            GROUP BY ALL ORDER BY ALL""",
        ),
        Job(
            "script_tables",
            f"""CREATE TABLE users AS SELECT user_id, count(*) AS n, sum(amount) AS spent FROM {log} GROUP BY ALL;
            CREATE TABLE buyers AS FROM users WHERE spent > 100;
            SELECT device, count(*), max(n) FROM {log} JOIN buyers USING (user_id) GROUP BY ALL ORDER BY ALL""",
        ),
        Job(
            "gzip_table",
            f"""CREATE TABLE t AS FROM '{data}/events.csv.gz';
            SELECT regexp_replace(url, '[0-9a-f]+', '', 'g') AS shape, count(DISTINCT md5(agent || ip)) FROM t
            GROUP BY ALL ORDER BY ALL""",
        ),
        writes("csv_to_parquet", f"FROM {csv}", "from_csv.parquet"),
        writes("json_to_parquet", f"FROM '{data}/json/*.json'", "from_json.parquet"),
        writes("to_csv", f"FROM {log} WHERE status <> 200", "errors.csv"),
        writes("to_gzip", f"SELECT event_id, ts, user_id, url FROM {log} WHERE kind = 'click'", "clicks.csv.gz"),
        writes("to_json", f"SELECT event_id, ts, user_id, url, amount FROM {log} WHERE is_member", "members.json"),
        writes(
            "partition",
            f"SELECT event_id, ts, user_id, kind, url, ts::DATE AS day FROM {log}",
            "days",
            "(FORMAT parquet, PARTITION_BY day, OVERWRITE)",
            "/*/*.parquet",
        ),
    ]


def events(options: Options) -> None:
    beside_duckdb("Event jobs", data_directory(), jobs, options, "1.05; no job over 1.5")
