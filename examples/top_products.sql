-- A join, an aggregate and a sort over a small shop's files, which the first two statements make.
COPY (
    SELECT range AS product_id, 'product ' || range AS name, (2 + range * 37 % 90)::DECIMAL(6, 2) AS price
    FROM range(200)
) TO 'example-products.csv';

COPY (
    SELECT range AS sale_id, hash(range) % 200 * (hash(range, 1) % 200) // 200 AS product_id, 1 + range % 4 AS quantity
    FROM range(2000000)
) TO 'example-sales' (FORMAT parquet, PER_THREAD_OUTPUT, OVERWRITE);

SELECT name, count(*) AS sales, sum(quantity * price) AS revenue
FROM 'example-sales/*.parquet' JOIN 'example-products.csv' USING (product_id)
GROUP BY name
ORDER BY revenue DESC
LIMIT 5;
