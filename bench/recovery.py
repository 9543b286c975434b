"""What a fault at its midpoint adds to a job.

The machine's speed drifts by more than a fault costs. So each run's time is divided by the CPU time of the attempts
whose output it used, which drifts alike and which a fault does not change.
"""

import signal
import statistics
import time
from collections.abc import Callable

from bench.measure import Options, data_set, one_core_agents, report
from tests.harness import oracle
from tests.harness.cluster import Cluster
from tests.harness.processes import send

Fault = Callable[[Cluster, str], None]

# A shuffled join and a large aggregate, so that every block's output matters to the next.
SQL = """SELECT o_orderpriority, count(*) AS customers, max(digest) AS digest, sum(revenue) AS revenue FROM (
    SELECT o_custkey, o_orderpriority, max(comment) AS digest, sum(l_extendedprice) AS revenue
    FROM (SELECT l_orderkey + 1 AS k, l_extendedprice, md5_number_lower(l_comment) AS comment FROM '{0}/lineitem/*.parquet'
        WHERE l_orderkey < 30000000)
    JOIN '{0}/orders/*.parquet' ON k = o_orderkey + 1 GROUP BY ALL) GROUP BY ALL ORDER BY ALL"""


def kill_container(cluster: Cluster, job: str) -> None:
    send(cluster.busy_container(job)["pid"], signal.SIGKILL)


def restart_coordinator(cluster: Cluster, _: str) -> None:
    cluster.coordinator.stop()
    cluster.start(cluster.coordinator)


def replace_agent(cluster: Cluster, _: str) -> None:
    cluster.agents[0].lose_disk()
    cluster.start(cluster.agents[0])


def recovery(options: Options) -> None:
    data = data_set(10)
    sql = SQL.format(data)
    expected = oracle.answer(sql, data, 2)
    faults = {
        "a killed container": (kill_container, "1.15"),
        "a restarted coordinator": (restart_coordinator, "1.25"),
        "an agent replaced, its disk gone": (replace_agent, "1.6"),
    }
    with one_core_agents() as cluster:

        def run(fault: Fault | None = None, at: float = 0) -> tuple[float, float]:
            job = cluster.submit(sql, {"broadcast_threshold": 0})
            if fault:
                time.sleep(at)
                fault(cluster, job)
            assert cluster.result(job) == expected
            ended = cluster.job(job)
            return ended["seconds"], ended["seconds"] / sum(block["cpu_seconds"] for block in ended["blocks"])

        # The first run is slower, and would flatter the faults.
        run()
        paces: dict[str, list[float]] = {name: [] for name in ("none", *faults)}
        for _ in range(options.runs):
            seconds, pace = run()
            paces["none"].append(pace)
            for name, (fault, _target) in faults.items():
                paces[name].append(run(fault, seconds / 2)[1])
    calm = statistics.median(paces["none"])
    for name, each in paces.items():
        figure = f"{statistics.median(each) / calm:.2f} ({min(each) / calm:.2f} to {max(each) / calm:.2f})"
        report(f"A {seconds:.0f} s job with {name}, over none", figure, faults[name][1] if name in faults else "")
