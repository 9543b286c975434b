"""A decided commit is finished or undone whole, whatever storage does, and the job's state says which."""

import itertools
import os
import shutil
import signal

import pytest

from tests.harness import oracle
from tests.harness.processes import wait_for
from tests.harness.s3 import CREDENTIALS, OutageProxy, S3Server

os.environ.update(CREDENTIALS)
FOR_EVER = 10**9


def write(target, version, mode="OVERWRITE", partitions=2):
    rows = f"SELECT range % {partitions} AS p, {version} AS version FROM range({100 * partitions})"
    return f"COPY ({rows}) TO '{target}' (FORMAT parquet, PARTITION_BY p, {mode})"


def rows_by_version(directory):
    """Of the table `out` in a directory."""
    answer = oracle.answer("SELECT version, count(*) FROM 'out/*/*.parquet' GROUP BY 1", directory)
    return {int(version): int(rows) for version, rows in (line.split(",") for line in answer.split()[1:])}


def wait_until_held_up_by(cluster, job, cause):
    wait_for(lambda: cause in (cluster.job(job)["waiting_for"] or ""), f"the job to wait for {cause}")
    assert cause in cluster.cli("job", "show", job).stdout


class Renames:
    """Restarts a coordinator as if on NFS, which cannot exchange directories, and fails the renames it is told to."""

    def __init__(self, cluster):
        self.fault_file = cluster.home / "faults"
        cluster.coordinator.stop(signal.SIGTERM)
        cluster.coordinator.command = [
            "env",
            f"LD_PRELOAD={os.environ['BOBBIN_CRASH_SHIM']}",
            f"CRASH_BELOW={cluster.directory}",
            f"FAULT_FILE={self.fault_file}",
            "NO_EXCHANGE=1",
            *cluster.coordinator.command,
        ]
        cluster.start(cluster.coordinator)

    def fail(self, count, after):
        self.fault_file.write_text(f"{after} {count}\n")

    def failures_left(self):
        return int(self.fault_file.read_text().split()[1])

    def mend(self):
        self.fault_file.unlink()


@pytest.mark.parametrize(("failures", "state"), [(1, "SUCCEEDED"), (3, "FAILED")])
def test_a_rename_that_fails_leaves_the_output_that_the_state_says(start, failures, state):
    cluster = start(1)
    renames = Renames(cluster)
    versions = itertools.count()
    for mode in ("OVERWRITE", "REPLACE_PARTITIONS", "OVERWRITE_OR_IGNORE"):
        live = next(versions)
        cluster.run(write("out", live))
        for passed in itertools.count():
            renames.fail(failures, after=passed)
            version = next(versions)
            job = cluster.wait(cluster.submit(write("out", version, mode)), None)
            if renames.failures_left() == failures:
                break
            assert job["state"] == state, job["error"]
            if state == "SUCCEEDED":
                live = version
            else:
                assert "Input/output error" in job["error"]["message"]
            assert rows_by_version(cluster.directory) == {live: 200}
            assert sorted(os.listdir(cluster.directory)) == ["out", "r"]
        assert passed >= 5
        renames.mend()


def test_a_job_killed_in_its_commit_and_then_a_restart_agree_with_the_output(start):
    cluster = start(1)
    cluster.run(write("out", 1))
    renames = Renames(cluster)
    # Two files and the list of inodes are moved in the staging directory, and then the first partition is replaced.
    renames.fail(FOR_EVER, after=5)
    job = cluster.submit(write("out", 2, "REPLACE_PARTITIONS"))
    wait_until_held_up_by(cluster, job, "Input/output error")
    assert rows_by_version(cluster.directory) == {1: 100, 2: 100}

    status, body = cluster.request(f"/api/v1/jobs/{job}/kill", b"")
    assert status < 300, body
    assert not cluster.job(job)["ended_at"]
    cluster.coordinator.stop()
    renames.mend()
    cluster.start(cluster.coordinator)
    cluster.wait(job, "SUCCEEDED")
    assert rows_by_version(cluster.directory) == {2: 200}
    cluster.assert_clean()


@pytest.fixture
def s3(tmp_path_factory):
    if not shutil.which("minio"):
        pytest.skip("needs minio on PATH")
    server = S3Server(tmp_path_factory.mktemp("s3"))
    server.call("PUT", "/lake")
    yield server
    server.close()


def test_a_commit_outlasts_an_s3_outage_and_holds_up_no_other(start, s3, tmp_path_factory):
    def rows_on_s3():
        directory = tmp_path_factory.mktemp("download")
        s3.download("lake", "out/", directory)
        return rows_by_version(directory)

    with OutageProxy(s3, completions=8 + 3) as proxy:
        cluster = start(1, coordinator={"s3_endpoint": f"http://{proxy.address}", "s3_region": "us-east-1"})
        cluster.run(write("s3://lake/out", 1, partitions=8))
        job = cluster.submit(write("s3://lake/out", 2, partitions=8))
        wait_for(proxy.is_out.is_set, "the outage")

        cluster.run(write("out", 3))
        assert rows_by_version(cluster.directory) == {3: 200}
        # The commit's first try is still in its request, so the local one did not just come after it.
        assert "SlowDown" not in (cluster.job(job)["waiting_for"] or "")

        wait_until_held_up_by(cluster, job, "SlowDown")
        assert rows_on_s3() == {1: 500, 2: 300}
        proxy.mend()
        cluster.wait(job)
        assert rows_on_s3() == {2: 800}
        assert s3.keys("lake", ".bobbin") == []
        assert s3.keys("lake", uploads="") == []
        proxy.shutdown()
