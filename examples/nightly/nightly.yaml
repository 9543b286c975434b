name: nightly-events
sql_file: nightly.sql
params:
  day: 2026-01-01  # override with --param day=...
settings:
  task_retries: 5
