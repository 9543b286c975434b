"""Usage: python -m tests.released.make_commit OUT.tar.gz"""

import json
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.harness.cluster import Cluster
from tests.harness.processes import wait_for

SCRIPT = """CREATE TABLE t AS SELECT range AS id, range % 3 AS p FROM range(3000);
    COPY t TO 'out' (FORMAT parquet, PARTITION_BY p, APPEND);
    SELECT count(*) AS written, (SELECT sum(id) FROM t) AS total FROM 'out/*/*.parquet'"""


def crash_in_commit(data: Path, step: int, archive_path: str) -> bool:
    """Whether the crash left a part of the output, in which case the archive has been written."""
    with Cluster(data, agents=1) as cluster:
        cluster.coordinator.stop()
        shim = [f"LD_PRELOAD={os.environ['BOBBIN_CRASH_SHIM']}", f"CRASH_AT_STEP={step}", f"CRASH_BELOW={data}"]
        cluster.coordinator.command = ["env", *shim, *cluster.coordinator.command]
        cluster.start(cluster.coordinator)
        cluster.submit(SCRIPT, name="committing")
        wait_for(lambda: not cluster.coordinator.is_up(), "the crash")
        if not list(data.glob("out/*/*.parquet")):
            return False
        inodes = {path.stat().st_ino: str(path.relative_to(data)) for path in data.rglob("*")}
        (cluster.home / "origin.json").write_text(json.dumps({"directory": str(data), "inodes": inodes}))
        with tarfile.open(archive_path, "w:gz") as archive:
            archive.add(cluster.home / "origin.json", "origin.json")
            archive.add(data, "data")
            for name in ("journal.sqlite", "journal.sqlite-wal", "jobs"):
                archive.add(cluster.state_dir / name, f"state/{name}")
    return True


for step in range(1, 100):
    directory = Path(tempfile.mkdtemp(prefix="bobbin-data-", dir="/tmp"))
    is_done = crash_in_commit(directory, step, sys.argv[1])
    shutil.rmtree(directory)
    if is_done:
        break
