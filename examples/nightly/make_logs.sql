-- Makes three days of raw logs for nightly.yaml to read, as logs/day=YYYY-MM-DD/*.json.
COPY (
    SELECT
        TIMESTAMP '2026-01-01' + to_milliseconds(range * 864) AS ts,
        ts::DATE AS day,
        hash(range) % 5000 AS user_id,
        ['/', '/search?q=thread', '/cart', '/healthz'][1 + (hash(range, 1) % 4)::INT] AS url,
        if(hash(range, 2) % 50 = 0, 500, 200) AS status
    FROM range(300000)
) TO 'logs' (FORMAT json, PARTITION_BY (day), OVERWRITE);
