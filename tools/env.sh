# shellcheck shell=bash
# Sourced by the other scripts. Creates the pinned environment (environment.yml) on first use and sets
# `root` (the checkout), `cache` (shared by all checkouts) and `env` (the environment's prefix).

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${BOBBIN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/bobbin}

# conda-forge has no DuckDB library with headers, so both come from DuckDB's own npm packages.
duckdb_headers=duckdb@1.4.4
duckdb_headers_sha256=5bb967dcbcd517670ba5f169f238fb9d6787e53752c60ebe24386169d76941ed
duckdb_library=@duckdb/node-bindings-linux-x64@1.4.4-r.4
duckdb_library_sha256=732fac4dc6b8f198870b9c4bb6ddf13544466daca00ad28ba2f1d80de5d7aa4b

env=$cache/env-$({ cat "$root/environment.yml"; echo "$duckdb_headers_sha256 $duckdb_library_sha256"; } | sha256sum | cut -c1-12)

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

# Usage: unpack_npm PACKAGE SHA256 TAR_ARGUMENT...
unpack_npm() {
  local archive
  archive=$(npm pack --silent "$1") &&
    echo "$2  $archive" | sha256sum --check --quiet &&
    tar xzf "$archive" "${@:3}" &&
    rm "$archive"
}

add_duckdb() {
  local PATH=$1/bin:$PATH
  mkdir -p "$1/duckdb" "$1/lib" && cd "$1/duckdb" &&
    unpack_npm "$duckdb_headers" "$duckdb_headers_sha256" --strip-components=3 --wildcards \
      'package/src/duckdb/*.h' 'package/src/duckdb/*.hpp' 'package/src/duckdb/*.tcc' &&
    unpack_npm "$duckdb_library" "$duckdb_library_sha256" --strip-components=1 package/libduckdb.so package/LICENSE &&
    mv libduckdb.so "$1/lib"
}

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
node_driver=pg@8.23.1
servers=$cache/servers-$({ cat "$root/tests/servers.yml"; echo "$node_driver"; } | sha256sum | cut -c1-12)
add_node_driver() { cd "$1" && PATH=$env/bin:$PATH npm install --silent --prefix "$1" "$node_driver"; }
adbc=$cache/adbc-$(sha256sum <"$root/tests/adbc.yml" | cut -c1-12)
iceberg=$cache/iceberg-$(sha256sum <"$root/tests/iceberg.yml" | cut -c1-12)
ensure_servers() {
  ensure_env "$servers" "$root/tests/servers.yml" add_node_driver && ensure_env "$adbc" "$root/tests/adbc.yml" &&
    ensure_env "$iceberg" "$root/tests/iceberg.yml"
}

ensure_env "$env" "$root/environment.yml" add_duckdb
