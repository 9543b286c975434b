# shellcheck shell=bash
# Sourced by the other scripts. Creates the pinned environment (environment.yml) on first use and sets
# `root` (the checkout), `cache` (shared by all checkouts) and `env` (the environment's prefix).

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${BOBBIN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/bobbin}

# conda-forge's libduckdb has no header package, so the headers come from DuckDB's own npm package.
# Keep this version equal to libduckdb's.
duckdb_version=1.4.3
duckdb_sha256=502bcc065fabfd50fece0549300d2710063ea540e74a2c57e6c7d36342227186

env=$cache/env-$({ cat "$root/environment.yml"; echo "$duckdb_sha256"; } | sha256sum | cut -c1-12)

# Usage: create_conda_env PREFIX FILE
create_conda_env() {
  if command -v micromamba >/dev/null; then
    micromamba create -y -p "$1" -f "$2"
  elif command -v mamba >/dev/null; then
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true mamba env create -p "$1" -f "$2"
  elif command -v conda >/dev/null; then
    CONDA_ALWAYS_YES=true conda env create -p "$1" -f "$2"
  else
    echo "Bobbin's build needs micromamba, mamba or conda on PATH, and found none."
    echo "Install micromamba (https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html)"
    echo "and run this command again."
    return 2
  fi
}

add_duckdb_headers() (
  mkdir -p "$1/duckdb" && cd "$1/duckdb" &&
    PATH=$1/bin:$PATH npm pack --silent "duckdb@$duckdb_version" &&
    echo "$duckdb_sha256  duckdb-$duckdb_version.tgz" | sha256sum --check --quiet &&
    tar xzf "duckdb-$duckdb_version.tgz" --strip-components=3 --wildcards \
      'package/src/duckdb/*.h' 'package/src/duckdb/*.hpp' 'package/src/duckdb/*.tcc' &&
    rm "duckdb-$duckdb_version.tgz"
)

# Usage: ensure_env PREFIX FILE [COMMAND]   COMMAND completes a new environment, given its prefix.
ensure_env() {
  [[ -e $1/.complete ]] && return
  mkdir -p "$cache"
  (
    flock 9
    [[ -e $1/.complete ]] && exit
    echo "Creating $1 (once; about a minute)"
    rm -rf "$1"
    if ! { create_conda_env "$1" "$2" && "${3:-true}" "$1"; } >"$1.log" 2>&1; then
      tail -n 30 "$1.log"
      exit 2
    fi
    touch "$1/.complete"
  ) 9>"$1.lock" >&2
}

# Only the tests and the benchmarks need these.
servers=$cache/servers-$(sha256sum <"$root/tests/servers.yml" | cut -c1-12)
ensure_servers() { ensure_env "$servers" "$root/tests/servers.yml"; }

ensure_env "$env" "$root/environment.yml" add_duckdb_headers
