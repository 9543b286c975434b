"""What the suites share."""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tests.harness.cluster import ROOT, Cluster, Settings, setting_flags

MIB = 1 << 20


@dataclass
class Options:
    runs: int
    peers: list[str]
    chart: Path | None
    conditions: list[str]
    only: str


def report(measure: str, figure: str, target: str = "") -> None:
    print(f"| {measure} | {figure} | {target} |", flush=True)


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def data_set(scale: int, *flags: str) -> Path:
    command = [sys.executable, str(ROOT / "bench/peers/tpch_data.py"), str(scale), *flags]
    return Path(subprocess.check_output(command, text=True).strip())


def seconds_for(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(runs: int, *works: Callable[[], object]) -> list[float]:
    """The works take turns, so that a slow minute of the machine costs them alike."""
    rounds = [[seconds_for(work) for work in works] for _ in range(runs)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


@contextlib.contextmanager
def one_core_agents(count: int = 2) -> Iterator[Cluster]:
    """With default settings, in a scratch directory."""
    with tempfile.TemporaryDirectory() as scratch, Cluster(Path(scratch), count, agent={"memory": "8GiB"}) as cluster:
        yield cluster


def submit(cluster: Cluster, sql: str, settings: Settings | None = None) -> str:
    # With a timeout, Python polls for the process's end, which would add to the time.
    return cluster.cli("submit", "-c", sql, "--format", "csv", *setting_flags(settings), timeout=None).stdout
