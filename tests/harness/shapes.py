"""Clusters of random shapes. A seed decides everything."""

import contextlib
import random
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tests.harness.cluster import Cluster, Json


@dataclass
class Shape:
    # Declared, so they may be more than the machine has.
    node_cores: list[int]
    mib_per_core: int
    disk_mib: int | None
    queues: list[Json]
    jobs_at_once: int

    def job_settings(self, seed: int) -> dict[str, object]:
        """A queue, and a container that some node can hold."""
        chance = random.Random(seed)
        settings: dict[str, object] = {"queue": chance.choice(self.queues)["name"]}
        cores = min(chance.choice([1, 2, 2, 3, 5]), max(self.node_cores))
        if chance.random() < 0.45:
            cap = next(queue for queue in self.queues if queue["name"] == settings["queue"]).get("max_cores", cores)
            settings["container_cores"] = min(cores, cap)
        if chance.random() < 0.3:
            settings["container_memory"] = f"{chance.choice([256, 384, 512])}MiB"
        return settings


def make_shape(seed: int) -> Shape:
    chance = random.Random(seed)
    queues: list[Json] = [{"name": "open"}]
    for number in range(chance.randint(1, 2)):
        limits = {"weight": chance.randint(1, 5), "max_cores": chance.randint(1, 6), "max_running_jobs": 2}
        queues.append({"name": f"q{number}", **{key: limit for key, limit in limits.items() if chance.random() < 0.6}})
    return Shape(
        node_cores=[chance.choice([1, 1, 2, 2, 3, 4, 7, 16, 19, 64]) for _ in range(chance.randint(1, 3))],
        mib_per_core=chance.choice([512, 2048]),
        disk_mib=chance.choice([None, 384]),
        queues=queues,
        jobs_at_once=chance.choice([1, 4, 12, 25]),
    )


def on_small_disk(path: Path, mib: int) -> list[str]:
    """A prefix that gives a command a mount of its own, which ends with it. Empty without the privilege to mount."""
    path.mkdir()
    prefix = ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs -o size={mib}m tmpfs "$0" && exec "$@"', str(path)]
    return prefix if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode == 0 else []


@contextlib.contextmanager
def cluster_of(shape: Shape, directory: Path) -> Iterator[Cluster]:
    cluster = Cluster(directory, 0, {"queues": shape.queues}, {"min_free_space": "8MiB"})
    for cores in shape.node_cores:
        agent = cluster.add_agent({"cores": cores, "memory": f"{cores * shape.mib_per_core}MiB"})
        if shape.disk_mib:
            agent.command = [*on_small_disk(agent.work_dir, shape.disk_mib), *agent.command]
    with cluster:
        yield cluster
        cluster.assert_clean()
