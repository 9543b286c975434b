"""Waiting on conditions, and finding the processes that a daemon started."""

import contextlib
import os
import signal
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from tests.harness.live_files import matching

T = TypeVar("T")

SANITIZED = "BOBBIN_TEST_SANITIZED" in os.environ
PATIENCE = 300 if SANITIZED else 60


def wait_for(condition: Callable[[], T | None], what: str, patience: float = PATIENCE) -> T:
    """Returns the condition's first true value."""
    start = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - start
        assert waited < patience, f"gave up waiting for {what}"
        time.sleep(min(0.002 + waited / 20, 0.1))
    return value


def children(pid: int) -> list[int]:
    found = []
    for stat in matching(Path("/proc"), "[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
    return found


def descendants(pid: int) -> list[int]:
    return [each for child in children(pid) for each in [child, *descendants(child)]]


def state_of(pid: int) -> str:
    """The kernel's letter for it, or nothing once it has been reaped."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return ""


def is_running(pid: int) -> bool:
    return state_of(pid) not in ("", "Z")


def send(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


@contextlib.contextmanager
def paused(*pids: int) -> Iterator[None]:
    for pid in pids:
        send(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            send(pid, signal.SIGCONT)


def memory_of(pid: int, field: str = "VmRSS") -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return 1024 * next((int(line.split()[1]) for line in lines if line.startswith(field + ":")), 0)


def descriptors_of(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def bytes_read_by(pid: int) -> int:
    """Through any descriptor, from the page cache too."""
    counters = dict(line.split(": ") for line in Path(f"/proc/{pid}/io").read_text().splitlines())
    return int(counters["rchar"])


def cpu_seconds_of(pid: int) -> float:
    """Of all its threads, without its children."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
