"""A real PostgreSQL server on loopback."""

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tests.harness.cluster import loopback_address
from tests.harness.processes import wait_for


@contextlib.contextmanager
def postgresql() -> Iterator[str]:
    """With default settings and SCRAM. Gives its address."""
    # It refuses to run as root.
    user = ["unshare", "--user", "--map-user=1000"] if os.geteuid() == 0 else []
    host = loopback_address()
    dsn = f"postgresql://bench:bench@{host}/postgres"
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "password").write_text("bench")
        login = ["-U", "bench", "-A", "scram-sha-256", f"--pwfile={scratch}/password"]
        subprocess.run([*user, "initdb", "-D", f"{scratch}/data", *login, "-N"], check=True, stdout=subprocess.DEVNULL)
        Path(scratch, "data/pg_hba.conf").write_text("host all all 127.0.0.0/8 scram-sha-256\n")
        command = [*user, "postgres", "-D", f"{scratch}/data", "-h", host, "-k", ""]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
            try:
                wait_for(lambda: subprocess.run(["pg_isready", "-q", "-h", host], check=False).returncode == 0, "it")
                yield dsn
            finally:
                server.send_signal(signal.SIGINT)
