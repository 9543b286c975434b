"""Where a suite runs. Each condition has two cores in all, as DuckDB beside it has."""

import contextlib
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.measure import one_core_agents
from tests.harness import network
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


# slow-link moves this process to a network of its own, so it starts before the servers of the others.
CONDITIONS: dict[str, Callable[[], contextlib.AbstractContextManager[Site]]] = {
    "slow-link": slow_link,
    "two-cores": two_cores,
}
