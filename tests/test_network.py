"""A cluster of three hosts, on a network that fails."""

import pytest

from tests.harness import oracle, tpc
from tests.harness.cluster import BOBBIN, Cluster
from tests.harness.data import INTACT, SPREAD, check_of, make_r, shuffled_r, slowly
from tests.harness.network import HOSTS, HUB, HUB_ADDRESS, Relay, add_agent_on, hosts_on_a_bridge, ip
from tests.harness.processes import SANITIZED, wait_for
from tests.harness.queries import SPREAD_QUERIES


@pytest.fixture
def network():
    with hosts_on_a_bridge() as is_made:
        if not is_made:
            pytest.skip("needs iproute2 and the privilege to make network namespaces")
        yield


def three_hosts(directory, program=BOBBIN):
    timeout = {"node_timeout": "10s" if SANITIZED else "2s"}
    cluster = Cluster(directory, 0, timeout, host=HUB_ADDRESS, program=program)
    for host in HOSTS:
        add_agent_on(host, cluster)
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


@pytest.mark.parametrize("rule", ["blackhole", "prohibit"])
def test_only_the_node_that_cannot_fetch_is_excluded(cluster, rule):
    ip(HOSTS[2], f"rule add ipproto tcp dport 7080 {rule}")
    job = cluster.run(check_of(shuffled_r(before=slowly(rounds=2))), {**SPREAD, "speculation": "false"})
    assert cluster.result(job["id"]) == INTACT
    assert [node["name"] for node in cluster.get("nodes") if node["excluded"]] == ["node-3"]
    assert job["blocks"][0]["attempts"] == job["blocks"][0]["tasks"]


def test_every_rule_gives_duckdbs_answer_with_compressed_pages(cluster):
    for sql in SPREAD_QUERIES:
        assert oracle.difference(cluster.csv(sql, SPREAD), oracle.answer(sql, cluster.directory)) is None, sql


@pytest.mark.parametrize("place", [300, 5000, 50000])
def test_a_page_that_is_damaged_on_the_wire_is_fetched_again(network, tmp_path, place):
    make_r(tmp_path)
    cluster = Cluster(tmp_path, 0, host=HUB_ADDRESS)
    add_agent_on(HOSTS[0], cluster, {"advertise_host": HUB_ADDRESS})
    add_agent_on(HOSTS[1], cluster)
    with Relay(7081, "10.77.0.1"), Relay(7080, "10.77.0.1", flips_byte_at=place) as relay, cluster:
        job = cluster.run(check_of(shuffled_r(before=slowly(rounds=2))), {**SPREAD, "speculation": "false"})
        assert cluster.result(job["id"]) == INTACT
        assert relay.has_flipped
        assert all(block["attempts"] == block["tasks"] for block in job["blocks"])


def test_tpch_from_the_tarball(release, tpch, network):
    with three_hosts(tpch, release / "bin/bobbin") as cluster:
        for name, sql in tpc.scripts(tpch).items():
            assert oracle.difference(cluster.csv(sql), oracle.answer(sql, tpch, 2)) is None, name
