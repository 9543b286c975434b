-- Upserts one day of raw logs into a table, so it needs a warehouse. Running it again for a day, as when logs come late,
-- changes only the rows that differ.
CREATE TEMP TABLE fresh AS
SELECT
    day,
    ts,
    user_id,
    split_part(url, '?', 1) AS page,
    status,
    coalesce(ts - lag(ts) OVER (PARTITION BY user_id ORDER BY ts) > INTERVAL 30 MINUTE, true) AS starts_visit
FROM read_json('logs/*/*.json', columns = {ts: TIMESTAMP, user_id: BIGINT, url: TEXT, status: INTEGER})
WHERE day = $day AND url <> '/healthz';

CREATE TABLE IF NOT EXISTS lake.main.events AS FROM fresh LIMIT 0;
ALTER TABLE lake.main.events SET PARTITIONED BY (day);

MERGE INTO lake.main.events AS old
USING fresh USING (day, ts, user_id)
WHEN MATCHED AND (old.page, old.status, old.starts_visit) IS DISTINCT FROM (fresh.page, fresh.status, fresh.starts_visit)
    THEN UPDATE
WHEN NOT MATCHED THEN INSERT;

SELECT page, count(*) AS views, count_if(starts_visit) AS visits, count_if(status >= 500) AS errors
FROM lake.main.events
WHERE day = $day
GROUP BY page
ORDER BY page;
