import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.harness import oracle
from tests.harness.cluster import BOBBIN, ROOT, Cluster
from tests.harness.data import make_r


@pytest.fixture(scope="module")
def shared(request, tmp_path_factory):
    """Two agents for a whole module, whose tests must leave them as they were. Its AGENT, if any, configures them."""
    directory = tmp_path_factory.mktemp("data")
    make_r(directory)
    with Cluster(directory, agent=getattr(request.module, "AGENT", None)) as cluster:
        yield cluster
        cluster.assert_clean()


@pytest.fixture
def cluster(shared, tmp_path):
    """The module's cluster, in an empty directory but for R."""
    home, shared.directory = shared.directory, tmp_path
    (tmp_path / "r").symlink_to(home / "r")
    yield shared
    shared.directory = home


@pytest.fixture
def start(tmp_path):
    """Starts a cluster for a test to break."""
    make_r(tmp_path)
    clusters = []

    def start_cluster(*arguments, **options):
        clusters.append(Cluster(tmp_path, *arguments, **options).__enter__())
        return clusters[-1]

    yield start_cluster
    for each in clusters:
        print(*(daemon.log()[-2500:] for daemon in (each.coordinator, *each.agents) if daemon.process), sep="\n---\n")
        each.__exit__(None)


@pytest.fixture
def lake(request, tmp_path):
    """A cluster with an empty warehouse, of the kind that a parameter names."""
    # Only one Python has what it needs.
    from tests.harness.lake import open_lake

    with open_lake(tmp_path, getattr(request, "param", "directory")) as opened:
        yield opened or pytest.skip("needs the privilege to make network namespaces")


@pytest.fixture
def small_disk(tmp_path_factory):
    """Mounts file systems."""
    mounted = []

    def mount(mebibytes=48):
        path = tmp_path_factory.mktemp("disk")
        if subprocess.run(
            ["mount", "-t", "tmpfs", "-o", f"size={mebibytes}m", "tmpfs", path], capture_output=True, check=False
        ).returncode:
            pytest.skip("needs the privilege to mount a tmpfs")
        mounted.append(path)
        return path

    yield mount
    for path in mounted:
        subprocess.run(["umount", "--lazy", path], check=True)


@pytest.fixture
def same_as_duckdb(cluster):
    """Checks a script against plain DuckDB, and returns its job."""

    def check(sql, settings=None, ordered=True, fallback=False):
        job = cluster.run(sql, settings)
        assert oracle.difference(cluster.result(job["id"]), oracle.answer(sql, cluster.directory), ordered) is None
        assert any(block["fallback"] for block in job["blocks"]) == fallback
        return job

    return check


@pytest.fixture(scope="session")
def release():
    """The tarball, unpacked where any user can read it."""
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        directory = Path(scratch)
        directory.chmod(0o755)
        plugin = BOBBIN.resolve().parents[1] / "storage/libbobbin_s3.so"
        package = [sys.executable, ROOT / "tools/package.py", sys.prefix, BOBBIN, plugin, directory / "out.tar.gz"]
        subprocess.run(package, check=True)
        subprocess.run(["tar", "xzf", "out.tar.gz"], cwd=directory, check=True)
        yield directory


@pytest.fixture(scope="session")
def tpch():
    return data_set("BOBBIN_TPCH_DATA")


@pytest.fixture(scope="session")
def tpcds():
    return data_set("BOBBIN_TPCDS_DATA")


def data_set(variable):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to a folder from bench/peers/tpch_data.py")
    return Path(os.environ[variable])
