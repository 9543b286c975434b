"""Real clusters and plain DuckDB, for the tests and the benchmarks."""
