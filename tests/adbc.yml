# ADBC's driver needs an older libpq than servers.yml has. Tests reach it as `python3.10`.
channels: [conda-forge]
dependencies:
  - python=3.10
  - adbc-driver-postgresql=0.11.0
  - importlib_resources
  - pyarrow
