"""Where a suite runs. Each condition has two cores in all, as DuckDB beside it has."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.measure import note, one_core_agents
from tests.harness import network, s3
from tests.harness.cluster import Cluster, Settings


@dataclass
class Site:
    cluster: Cluster
    # Puts a local directory of data where the cluster is to read it, and says where that is.
    place: Callable[[Path], str] = str
    # Where jobs write; by default a new directory beside the cluster.
    output: str = ""
    settings: Settings | None = None

    def __post_init__(self) -> None:
        self.output = self.output or tempfile.mkdtemp(dir=self.cluster.directory)


@contextlib.contextmanager
def loopback() -> Iterator[Site]:
    with one_core_agents() as cluster:
        yield Site(cluster)


@contextlib.contextmanager
def two_cores() -> Iterator[Site]:
    """One agent, whose one container has both cores."""
    agent = {"cores": 2, "memory": "16GiB"}
    with tempfile.TemporaryDirectory() as scratch, Cluster(Path(scratch), 1, agent=agent) as cluster:
        yield Site(cluster, settings={"container_cores": 2})


@contextlib.contextmanager
def slow_link() -> Iterator[Site]:
    """Each agent on a host of its own, which sends and receives 400 Mbit/s: a cloud machine's share for one core."""
    shaper = ["root", "tbf", "rate", "400mbit", "burst", "256kb", "latency", "20ms"]
    with network.hosts_on_a_bridge() as is_made, tempfile.TemporaryDirectory() as scratch:
        assert is_made, "slow-link needs iproute2 and the privilege to make network namespaces"
        cluster = Cluster(Path(scratch), 0, agent={"memory": "8GiB"}, host=network.HUB_ADDRESS)
        for number, host in enumerate(network.HOSTS[:2], 1):
            for namespace, device in ((host, "eth0"), (network.HUB, f"port{number}")):
                subprocess.run(["tc", "-n", namespace, "qdisc", "add", "dev", device, *shaper], check=True)
            network.add_agent_on(host, cluster)
        with cluster:
            yield Site(cluster)


@contextlib.contextmanager
def on_s3(delay: float) -> Iterator[Site]:
    """Data, spool and output on an S3 server, which shares the two cores."""
    os.environ.update(s3.CREDENTIALS)
    with tempfile.TemporaryDirectory() as scratch, contextlib.closing(s3.S3Server(Path(scratch))) as server:
        server.call("PUT", "/bench")
        proxy = s3.DelayingProxy(server, delay)

        def place(data: Path) -> str:
            server.upload(data, f"bench/{data.name}")
            return f"s3://bench/{data.name}"

        config = {"s3_endpoint": f"http://{proxy.address}", "s3_region": "us-east-1", "spool": "s3://bench/spool"}
        with Cluster(Path(scratch), coordinator=config, agent={"memory": "8GiB"}) as cluster:
            yield Site(cluster, place, "s3://bench/output", {"exchange": "spool"})
        note(f"{proxy.requests} requests to S3, each {delay * 1000:.0f} ms late")


# slow-link moves this process to a network of its own, so it starts before the servers of the others.
CONDITIONS: dict[str, Callable[[], contextlib.AbstractContextManager[Site]]] = {
    "slow-link": slow_link,
    "two-cores": two_cores,
    "s3": partial(on_s3, 0),
    "slow-s3": partial(on_s3, 0.025),
}
