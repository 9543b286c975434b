"""Queries and writes under random faults on real processes. BOBBIN_CHAOS_JOBS sets how many jobs run."""

import contextlib
import http.client
import os
import random
import signal
import threading

import pytest

from tests.harness import oracle
from tests.harness.data import R, check_of, shuffled_r, slowly
from tests.harness.processes import SANITIZED, children, paused, send, wait_for

PER_CLUSTER = 10
FIRST = int(os.environ.get("BOBBIN_FIRST_SEED", "0"))
JOBS = int(os.environ.get("BOBBIN_CHAOS_JOBS", "10"))
SLOW = slowly(rounds=2)
QUERIES = [
    check_of(shuffled_r("(random() * 500)::INT", SLOW, SLOW)),
    f"SELECT a.id % 10 AS g, count(*), sum(b.id) FROM {R} a JOIN (FROM {R} WHERE {SLOW}) b ON a.id = b.id * 7 % 1000000 GROUP BY 1 ORDER BY 1",
    f"SELECT id FROM {R} WHERE id % 9 = 0 AND {SLOW} ORDER BY md5(id::VARCHAR)",
    f"CREATE TABLE t AS SELECT id, random() AS x FROM {R} WHERE {SLOW}; {check_of('(SELECT a.id FROM t a JOIN t b USING (x, id))')}",
    f"SELECT sum(n), count(*) FROM (SELECT row_number() OVER (PARTITION BY id % 77 ORDER BY id) AS n FROM {R} WHERE {SLOW})",
    f"""COPY (SELECT id, id % 4 AS p FROM {shuffled_r(before=SLOW)}) TO 'OUT' (FORMAT parquet, PARTITION_BY p, APPEND);
        {check_of("'OUT/*/*.parquet'")}""",
]


class Chaos(threading.Thread):
    def __init__(self, cluster, seed):
        super().__init__()
        self.cluster, self.chance, self.over = cluster, random.Random(seed), threading.Event()
        self.done = []

    def run(self):
        faults = [
            self.kill_runner,
            self.freeze_runner,
            self.damage_file,
            self.damage_file,
            self.kill_daemon,
            self.kill_daemon,
            self.pause_daemon,
        ]
        while not self.over.wait(self.chance.uniform(0.05, 0.7) * (10 if SANITIZED else 1)):
            fault = self.chance.choice(faults)
            # Its victim may have gone by itself.
            with contextlib.suppress(IndexError, FileNotFoundError):
                fault()
                self.done.append(fault.__name__)

    def runner(self):
        return self.chance.choice([pid for agent in self.cluster.agents for pid in children(agent.template())])

    def daemon_process(self):
        return self.chance.choice([self.cluster.coordinator, *self.cluster.agents])

    def kill_runner(self):
        send(self.runner(), signal.SIGKILL)

    def freeze_runner(self):
        send(self.runner(), signal.SIGSTOP)

    def damage_file(self):
        path = self.chance.choice([*self.cluster.shuffle_files(), *self.cluster.home.glob("spool/*/*/*.data")])
        if self.chance.random() < 0.5:
            path.unlink()
            return
        with path.open("r+b") as file:
            file.seek(self.chance.randrange(path.stat().st_size + 1))
            file.write(b"damage")

    def kill_daemon(self):
        daemon = self.daemon_process()
        daemon.lose_disk() if daemon.role == "agent" and self.chance.random() < 0.5 else daemon.stop()
        self.cluster.start(daemon)

    def pause_daemon(self):
        with paused(self.daemon_process().pid):
            self.over.wait(self.chance.uniform(0.1, 2.5))


@pytest.mark.parametrize("seed", range(FIRST, FIRST + JOBS, PER_CLUSTER))
def test_every_answer_is_duckdbs(start, seed):
    cluster = start(3, coordinator={"node_timeout": "10s" if SANITIZED else "1500ms"})
    expected = [oracle.answer(sql.replace("OUT", "expected"), cluster.directory, 2) for sql in QUERIES]
    chance, chaos = random.Random(seed), Chaos(cluster, seed)
    chaos.start()
    try:
        for number in range(seed, seed + PER_CLUSTER):
            which = number % len(QUERIES)
            settings = {
                "partitions": chance.choice([3, 8, "auto"]),
                "fragment_size": "512KiB",
                "exchange": chance.choice(["local", "local", "spool"]),
            }
            sql = QUERIES[which].replace("OUT", f"out-{number}")

            def answer(sql=sql, settings=settings, key=str(number)):
                with contextlib.suppress(OSError, http.client.HTTPException):
                    return cluster.result(cluster.submit(sql, settings, idempotency_key=key))

            assert oracle.difference(wait_for(answer, "the coordinator", 600), expected[which]) is None, chaos.done
        assert chaos.is_alive()
    finally:
        chaos.over.set()
        chaos.join()
    assert len(chaos.done) >= 3
    cluster.assert_clean()
