"""The tarball, and nodes of another version."""

import os
import re
import subprocess

from tests.harness.cluster import BOBBIN, bobbin
from tests.harness.processes import PATIENCE

NOBODY = 65534


def test_it_runs_a_job_as_another_user_with_an_empty_environment(release):
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    sql = (
        "SET TimeZone = 'Asia/Tokyo'; SELECT hour(to_timestamp(max(range))) AS h, to_json([1]) AS j FROM range(100000)"
    )
    result = bobbin(
        "run", "-c", sql, "--agents", 2, "--format", "csv", program=release / "bin/bobbin", env={}, cwd="/", **user
    )
    assert result.stdout == "h,j\n12,[1]\n"


def test_it_needs_only_glibc_2_28(release):
    glibc = re.compile(r"lib(c|m|dl|rt|pthread|resolv|util)\.so")
    for binary in [release / "bin/bobbin", *(release / "lib").glob("*.so*")]:
        for name, path in re.findall(r"(\S+) => (\S+)", subprocess.check_output(["ldd", binary], text=True, env={})):
            assert path.startswith(str(release)) or glibc.match(name), f"{binary} needs {name}"
        assert all(int(minor) <= 28 for minor in re.findall(rb"\0GLIBC_2\.(\d+)", binary.read_bytes())), binary


def test_it_has_licences_samples_units_and_completions(release):
    for name in (
        "etc/bobbin/agent.yaml",
        "lib/systemd/system/bobbin-agent.service",
        "share/bash-completion/completions/bobbin",
    ):
        assert (release / name).stat().st_size > 0
    assert "libduckdb 1.4.4: MIT" in (release / "share/licenses/INDEX").read_text()
    assert list((release / "share/licenses/libduckdb").iterdir())


def test_a_node_of_another_version_is_refused_with_both_named(start, tmp_path):
    other = tmp_path / "other-bobbin"
    other.write_bytes(BOBBIN.read_bytes().replace(b"v1.4.4\0", b"v9.9.9\0"))
    other.chmod(0o755)
    cluster = start(0)
    agent = cluster.add_agent(program=other)
    agent.start()
    assert agent.process.wait(PATIENCE) == 3
    for daemon in (agent, cluster.coordinator):
        assert re.search(r"the agent is Bobbin .*v9\.9\.9.* the coordinator is Bobbin .*v1\.4\.4", daemon.log())
    assert cluster.get("nodes") == []
