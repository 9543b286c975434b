channels: [conda-forge]
dependencies:
  # A second reader and writer of tables, and a REST catalog. The tests of tables run in this Python.
  - python=3.13
  - pyiceberg=0.11.1
  - pyarrow
  - sqlalchemy
  - fastavro
  - cramjam
  - psycopg
  - psycopg2
  - python-duckdb=1.4.4
  - pytest=9.1.1
  - pyyaml=6
  - seaweedfs=4.18
