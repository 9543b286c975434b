"""Three hosts, each a network namespace with an address of its own, on one bridge."""

import ctypes
import os
import shutil
import subprocess

import pytest

from tests.harness import oracle, tpc
from tests.harness.cluster import BOBBIN, Cluster
from tests.harness.data import INTACT, SPREAD, check_of, make_r, shuffled_r, slowly
from tests.harness.processes import SANITIZED, wait_for

CLONE_NEWNET = 0x40000000
HUB, *HOSTS = (f"bobbin-test-{os.getpid()}-{number}" for number in range(4))


def ip(namespace, command):
    subprocess.run(["ip", "-n", namespace, *command.split()], check=True)


def enter(namespace_file):
    assert ctypes.CDLL(None).setns(namespace_file.fileno(), CLONE_NEWNET) == 0


@pytest.fixture
def network():
    """Moves the test itself to the hub, at 10.77.0.100. Host n is 10.77.0.n."""
    if (
        not shutil.which("ip")
        or subprocess.run(["ip", "netns", "add", HUB], capture_output=True, check=False).returncode
    ):
        pytest.skip("needs iproute2 and the privilege to make network namespaces")
    try:
        for command in (
            "link set lo up",
            "link add hub type bridge",
            "addr add 10.77.0.100/24 dev hub",
            "link set hub up",
        ):
            ip(HUB, command)
        for number, host in enumerate(HOSTS, 1):
            subprocess.run(["ip", "netns", "add", host], check=True)
            ip(HUB, f"link add port{number} type veth peer name eth0 netns {host}")
            ip(HUB, f"link set port{number} master hub up")
            for command in ("link set lo up", f"addr add 10.77.0.{number}/24 dev eth0", "link set eth0 up"):
                ip(host, command)
        with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{HUB}") as hub:
            enter(hub)
            yield
            enter(home)
    finally:
        for namespace in (HUB, *HOSTS):
            subprocess.run(["ip", "netns", "delete", namespace], check=False)


def three_hosts(directory, program=BOBBIN):
    timeout = {"node_timeout": "10s" if SANITIZED else "2s"}
    cluster = Cluster(directory, 0, timeout, host="10.77.0.100", program=program)
    for host in HOSTS:
        cluster.add_agent({"rpc": "0.0.0.0:7081", "http": "0.0.0.0:7080"}, ["nsenter", f"--net=/run/netns/{host}"])
    return cluster


@pytest.fixture
def cluster(network, tmp_path):
    make_r(tmp_path)
    with three_hosts(tmp_path) as cluster:
        yield cluster


def test_each_node_advertises_its_own_address_and_warns_of_no_tls(cluster):
    assert [node["http"] for node in cluster.get("nodes")] == [f"10.77.0.{number}:7080" for number in (1, 2, 3)]
    assert cluster.cli("cluster", "check", "r/*.parquet").stdout == "node-1: ok\nnode-2: ok\nnode-3: ok\n"
    assert all("can read the secret, SQL and data" in daemon.log() for daemon in (cluster.coordinator, *cluster.agents))


def test_a_partition_in_mid_job_heals(cluster):
    job = cluster.submit(
        check_of(shuffled_r("(random() * 99)::INT", after=slowly(rounds=20))), {**SPREAD, "partitions": 12}
    )
    wait_for(
        lambda: any(each["block"] == 1 and each["node"] == "node-2" for each in cluster.job(job)["attempts"]),
        "the second block",
    )
    ip(HUB, "link set port2 nomaster")
    wait_for(lambda: cluster.get("nodes/node-2")["state"] == "LOST", "the node to be lost")
    ip(HUB, "link set port2 master hub")
    wait_for(lambda: cluster.get("nodes/node-2")["state"] == "RUNNING", "the node to rejoin")
    assert cluster.result(job) == INTACT
    cluster.assert_clean()


def test_a_node_whose_fetch_port_is_blocked_is_worked_around(cluster):
    ip(HOSTS[0], "rule add ipproto tcp sport 7080 blackhole")
    report = cluster.cli("cluster", "check", status=1).stdout
    assert "node-2: cannot reach node-1" in report
    assert "cannot reach node-3" not in report
    assert cluster.csv(check_of(shuffled_r(before=slowly(rounds=2))), SPREAD) == INTACT
    node = cluster.get("nodes/node-1")
    assert (node["state"], node["excluded"]) == ("RUNNING", True)


def test_tpch_from_the_tarball(release, tpch, network):
    with three_hosts(tpch, release / "bin/bobbin") as cluster:
        for name, sql in tpc.scripts(tpch).items():
            assert oracle.difference(cluster.csv(sql), oracle.answer(sql, tpch, 2)) is None, name
