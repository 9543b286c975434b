#!/usr/bin/env bash
# Runs one pytest file for Bazel, from the root of its runfiles.
set -euo pipefail
export BOBBIN=$PWD/cli/bobbin BOBBIN_CRASH_SHIM=$PWD/tests/libcrash_shim.so BOBBIN_CONTRACT_TEST=$PWD/exchange/contract_test
export BOBBIN_SLOW_SYNC_SHIM=$PWD/tests/libslow_sync_shim.so
export TSAN_OPTIONS=${TSAN_OPTIONS:-}:suppressions=$PWD/tests/tsan.supp
export PYTHONDONTWRITEBYTECODE=1 HOME=$TEST_TMPDIR
# Bazel's own temporary directory has a path too long for a Unix socket.
TMPDIR=$(mktemp -d /tmp/bobbin-test-XXXXXX)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT
"${BOBBIN_TEST_PYTHON:-python}" -m pytest -p no:cacheprovider -ra --tb=short --junitxml="$XML_OUTPUT_FILE" "$@"
