-- Turns one day of raw logs into Parquet. Running it again for a day replaces that day and no other.
CREATE TABLE events AS
SELECT
    day,
    ts,
    user_id,
    split_part(url, '?', 1) AS page,
    status,
    coalesce(ts - lag(ts) OVER (PARTITION BY user_id ORDER BY ts) > INTERVAL 30 MINUTE, true) AS starts_visit
FROM read_json('logs/*/*.json', columns = {ts: TIMESTAMP, user_id: BIGINT, url: TEXT, status: INTEGER})
WHERE day = $day AND url <> '/healthz';

COPY events TO 'events' (FORMAT parquet, PARTITION_BY (day), REPLACE_PARTITIONS);

SELECT page, count(*) AS views, count_if(starts_visit) AS visits, count_if(status >= 500) AS errors
FROM events
GROUP BY page
ORDER BY page;
