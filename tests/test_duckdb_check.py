"""Start-up refuses a DuckDB that is not the expected build, or whose faults would go uncorrected."""

import os
import re
import struct
import subprocess
from pathlib import Path

import pytest

from tests.harness.cluster import BOBBIN, bobbin
from tests.harness.processes import PATIENCE

PT_DYNAMIC, PT_GNU_EH_FRAME = 2, 0x6474E550
DT_FINI, DT_SYMBOLIC = 13, 16
OVERRIDDEN = [
    "Binder::CreatePlan",
    "ColumnReader::ApplyPendingSkips",
    "ColumnReader::DecompressInternal",
    "ConstantOrNullFun::GetFunction",
    "ExecuteFunctionState::TryExecuteDictionaryExpression",
    "HivePartitionedColumnData::ComputePartitionIndices",
    "HivePartitioning::GetValue",
    "JoinHashTable::ScanStructure::NextRightSemiOrAntiJoin",
    "ParquetReader::Read",
    "ParquetReader::ReadData",
    "PhysicalStreamingWindow::IsStreamingFunction",
    "RadixPartitionedTupleData::ComputePartitionIndices",
    "StatisticsPropagator::PropagateExpression",
]


def segment(image, wanted):
    """The range of an ELF file's bytes that its segment of that type covers."""
    (table,) = struct.unpack_from("<Q", image, 32)
    size, count = struct.unpack_from("<HH", image, 54)
    headers = [struct.unpack_from("<IIQQQQ", image, table + index * size) for index in range(count)]
    return next(range(offset, offset + length) for kind, _, offset, _, _, length in headers if kind == wanted)


def another_version(image):
    return image.replace(b"v1.4.4\0", b"v1.4.9\0")


def another_build(image):
    """One function lies elsewhere."""
    image[segment(image, PT_GNU_EH_FRAME)[-8]] ^= 1
    return image


def bound_to_itself(image):
    """As `-Bsymbolic` marks a library. The entry that makes room names an empty function."""
    entries = segment(image, PT_DYNAMIC)[::16]
    spare = next(at for at in entries if struct.unpack_from("<q", image, at) == (DT_FINI,))
    struct.pack_into("<q", image, spare, DT_SYMBOLIC)
    return image


@pytest.fixture
def preloading(tmp_path):
    """Gives the environment in which Bobbin loads a changed copy of libduckdb."""
    (found,) = re.findall(r"libduckdb\.so => (\S+)", subprocess.check_output(["ldd", BOBBIN], text=True))
    library, copy = Path(found), tmp_path / "libduckdb.so"

    def environment(change):
        copy.write_bytes(change(bytearray(library.read_bytes())))
        return {**os.environ, "LD_PRELOAD": str(copy), "LD_LIBRARY_PATH": str(library.parent)}

    yield environment
    copy.unlink()


@pytest.fixture
def without_export(tmp_path):
    """Gives a copy of the program that does not export a function."""
    program = tmp_path / "bobbin"

    def copy(function):
        symbol = ("_ZN6duckdb" + "".join(f"{len(name)}{name}" for name in function.split("::"))).encode()
        # The dynamic symbols' names come first in the file.
        program.write_bytes(BOBBIN.read_bytes().replace(symbol, symbol.swapcase(), 1))
        program.chmod(0o755)
        return program

    yield copy
    program.unlink()


def test_a_true_copy_of_the_library_is_accepted(preloading):
    assert bobbin("run", "-c", "SELECT 7 AS n", "--format", "csv", env=preloading(bytes)).stdout == "n\n7\n"


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (another_version, r"built for DuckDB v1\.4\.4 .* has loaded v1\.4\.9 .* from .*libduckdb\.so"),
        (another_build, r"built for DuckDB v1\.4\.4 \(build (\w+)\), but has loaded v1\.4\.4 \(build (?!\1)"),
        (bound_to_itself, r"is not in effect.*the library binds its calls to itself"),
    ],
    ids=["version", "build", "symbolic"],
)
@pytest.mark.parametrize("command", ["run", "explain"])
def test_another_library_is_refused(preloading, change, complaint, command):
    result = bobbin(command, "-c", "SELECT 1", env=preloading(change), status=2)
    assert re.search(complaint, result.stderr)
    assert not result.stdout


@pytest.mark.parametrize("function", OVERRIDDEN)
def test_each_override_must_be_exported(without_export, function):
    result = bobbin("run", "-c", "SELECT 1", program=without_export(function), status=2)
    assert re.search(rf"correction of duckdb::{function}\(.* the program does not export it", result.stderr)


@pytest.mark.parametrize("role", ["coordinator", "agent"])
def test_a_daemon_refuses_before_it_starts_anything(without_export, tmp_path, role):
    bobbin("init", tmp_path / "home")
    before = set((tmp_path / "home").rglob("*"))
    program = without_export(OVERRIDDEN[0])
    result = bobbin(role, "--config", tmp_path / f"home/{role}.yaml", program=program, status=2, timeout=PATIENCE)
    (line,) = result.stderr.splitlines()
    assert "is not in effect" in line
    assert set((tmp_path / "home").rglob("*")) == before
