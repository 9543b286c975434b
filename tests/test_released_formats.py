"""What each release stored still opens. tests/released/README.md says how those files were made."""

import tarfile

import pytest

from tests.harness.cluster import ROOT, Cluster

FOREVER = {"history_age": "36500d", "results_age": "36500d"}


@pytest.mark.parametrize("version", [1])
def test_a_state_directory_keeps_its_history_results_and_jobs(tmp_path, version):
    cluster = Cluster(tmp_path, coordinator=FOREVER)
    with tarfile.open(ROOT / f"tests/released/state-{version}.tar.gz") as archive:
        archive.extractall(cluster.state_dir, filter="data")
    with cluster:
        jobs = {job["name"]: job["id"] for job in cluster.get("jobs")}
        assert cluster.result(jobs["succeeded"], "jsonl") == '{"n":1.50,"s":"é","l":[1,null],"b":true,"z":null}\n'
        assert cluster.submit("SELECT 0", idempotency_key="key") == jobs["succeeded"]
        assert "on purpose" in cluster.wait(jobs["failed"], "FAILED")["error"]["message"]
        assert cluster.result(jobs["running"]) == "total\n4499998500007\n"
        assert cluster.result(jobs["queued"]) == "x\ngiven\n"
