"""Usage: python -m tests.released.make OUT.tar.gz"""

import signal
import sys
import tarfile
from pathlib import Path

from tests.harness.cluster import Cluster
from tests.harness.data import slowly
from tests.harness.processes import wait_for

RUNNING = f"""SET VARIABLE extra = 7; CREATE TABLE t AS SELECT range AS id FROM range(3000000);
    SELECT sum(id) + getvariable('extra') AS total FROM t WHERE {slowly(rounds=2)}"""

with Cluster(Path("/"), coordinator={"queues": [{"name": "default", "max_running_jobs": 1}]}) as cluster:
    cluster.run(
        "SELECT 1.50 AS n, 'é' AS s, [1, NULL] AS l, true AS b, NULL AS z", name="succeeded", idempotency_key="key"
    )
    cluster.error("SELECT error('on purpose')", name="failed")
    running = cluster.submit(RUNNING, name="running")
    cluster.submit("SELECT $x AS x", name="queued", params={"x": "given"})
    wait_for(lambda: len(cluster.job(running)["blocks"]) == 2, "the third statement")
    cluster.coordinator.stop(signal.SIGTERM)
    with tarfile.open(sys.argv[1], "w:gz") as archive:
        for name in ("journal.sqlite", "jobs"):
            archive.add(cluster.state_dir / name, name)
