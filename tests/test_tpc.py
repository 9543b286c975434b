"""Every TPC-H and TPC-DS query spreads, and gives DuckDB's rows in DuckDB's order."""

import pytest

from tests.harness import oracle, tpc


def check_all(cluster, data, settings):
    for name, sql in tpc.scripts(data).items():
        job = cluster.run(sql, settings)
        assert oracle.difference(cluster.result(job["id"]), oracle.answer(sql, data, 2)) is None, name
        assert not any(block["fallback"] for block in job["blocks"]), name
        yield job


@pytest.mark.parametrize("settings", [{}, {"broadcast_threshold": 0, "partitions": 7, "fragment_size": "8MiB"}])
def test_tpch(cluster, tpch, settings):
    for job in check_all(cluster, tpch, settings):
        assert {node for block in job["blocks"] for node in block["nodes"]} == {"node-1", "node-2"}


def test_tpcds(cluster, tpcds):
    assert len(list(check_all(cluster, tpcds, {}))) == 99
