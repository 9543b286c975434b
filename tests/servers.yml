channels: [conda-forge]
dependencies:
  - minio-server=2025.01.20.14.49.07
  - nginx=1.31.1
  # Other readers and writers, and a second oracle. Tests reach them as `python3.12`.
  - python=3.12
  - python-duckdb=1.5.1
  - duckdb-cli=1.5.1
  - pyarrow=25.0.0
  # PostgreSQL's server, its shell, and drivers. The tests of those run in this Python.
  - pytest=9.1.1
  - pyyaml=6
  - postgresql=18.6
  - psycopg=3.3.3
  - psycopg2=2.9.11
  - sqlalchemy=2.1.4
  - pandas=3.0.6
