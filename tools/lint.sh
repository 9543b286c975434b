#!/usr/bin/env bash
# Usage: tools/lint.sh [--fix]   Checks formatting, lint and types. With --fix, only reformats.
set -euo pipefail
# shellcheck source=tools/env.sh
source "$(dirname "${BASH_SOURCE[0]}")/env.sh"
cd "$root"
export PATH=$env/bin:$PATH RUFF_CACHE_DIR=$cache/ruff MYPY_CACHE_DIR=$cache/mypy

files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }
cxx=('*.cc' '*.h')
starlark=('*.bazel' '*.bzl' '*.BUILD' '*WORKSPACE')

if [[ ${1:-} == --fix ]]; then
  files "${cxx[@]}" | xargs -0 clang-format -i
  files "${starlark[@]}" | xargs -0 buildifier --lint=fix --warnings=load,unsorted-dict-items
  ruff check --quiet --fix-only
  ruff format --quiet
  exit
fi

files "${cxx[@]}" | xargs -0 clang-format --dry-run --Werror
# Bazel 7 has the C++ and shell rules built in, and the build downloads no rule sets.
files "${starlark[@]}" | xargs -0 buildifier --mode=check --lint=warn \
  --warnings=-native-cc-binary,-native-cc-library,-native-cc-test,-native-sh-test
ruff format --check
ruff check
mypy
files '*.sh' bazelw .ci/run bench/run tests/trino/run | xargs -0 shellcheck --external-sources
./bazelw build //...
python tools/tidy.py
