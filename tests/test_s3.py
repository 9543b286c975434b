"""Input, output and the spool on a real S3 server."""

import os
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest

from tests.harness import oracle, tpc
from tests.harness.cluster import Cluster
from tests.harness.data import ENDLESS, INTACT, SPREAD, R, check_of, shuffled_r, slowly
from tests.harness.processes import descendants, wait_for
from tests.harness.s3 import CREDENTIALS, S3Server, UnreliableProxy, WithholdingProxy

pytestmark = pytest.mark.skipif(not shutil.which("minio"), reason="needs minio on PATH")
os.environ.update(CREDENTIALS)


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    server = S3Server(tmp_path_factory.mktemp("s3"))
    yield server
    server.close()


@pytest.fixture
def bucket(s3):
    name = uuid.uuid4().hex
    s3.call("PUT", f"/{name}")
    return name


def settings_for(address, bucket):
    return {"s3_endpoint": f"http://{address}", "s3_region": "us-east-1", "spool": f"s3://{bucket}/spool"}


@pytest.fixture
def cluster(start, s3, bucket):
    return start(coordinator=settings_for(s3.address, bucket))


def assert_tidy(s3, bucket):
    assert [key for key in s3.keys(bucket) if key.startswith("spool/") or ".bobbin" in key] == []
    assert s3.keys(bucket, uploads="") == []


def test_the_spool_passes_the_exchange_contract(s3):
    s3.call("PUT", "/contract")
    subprocess.run(
        [os.environ["BOBBIN_CONTRACT_TEST"]],
        env={**os.environ, "BOBBIN_TEST_S3_ENDPOINT": f"http://{s3.address}"},
        check=True,
    )


@pytest.mark.parametrize("form", ["parquet", "csv", "json"])
def test_what_is_written_is_read_back_by_glob_and_partition(cluster, s3, bucket, form):
    target = f"s3://{bucket}/my data/out"
    cluster.run(f"COPY (SELECT id, id % 3 AS p FROM {R}) TO '{target}' (FORMAT {form}, PARTITION_BY p)", SPREAD)
    s3.download(bucket, "my data/", cluster.directory)
    assert oracle.answer(check_of(f"'my data/out/*/*.{form}'"), cluster.directory) == INTACT
    assert cluster.csv(check_of(f"'{target}/**/*.{form}'"), SPREAD) == INTACT
    assert cluster.csv(f"SELECT count(*) AS n FROM '{target}/p=[0-9]/*.{form}' WHERE p = 1") == "n\n333333\n"
    assert_tidy(s3, bucket)


def test_a_large_single_file_is_uploaded_in_parts_and_read_in_ranges(cluster, s3, bucket):
    cluster.run(f"COPY (SELECT id, md5(id::VARCHAR) AS s FROM {R}) TO 's3://{bucket}/one.csv'")
    job = cluster.run(check_of(f"'s3://{bucket}/one.csv'"), {"fragment_size": "4MiB"})
    assert cluster.result(job["id"]) == INTACT
    assert job["blocks"][0]["tasks"] > 5
    assert s3.keys(bucket) == ["one.csv"]


def test_a_listing_of_several_pages(cluster, s3, bucket):
    for number in range(1010):
        s3.call("PUT", f"/{bucket}/many/{number}.csv", b"n\n%d\n" % number)
    assert (
        cluster.csv(f"SELECT count(*) AS files, sum(n) AS total FROM 's3://{bucket}/many/*.csv'")
        == "files,total\n1010,509545\n"
    )


def test_each_mode_and_a_failed_write(cluster, s3, bucket):
    def write(partitions, mode):
        return f"COPY (SELECT unnest({partitions}) AS p, range AS id FROM range(300000)) TO 's3://{bucket}/t' (FORMAT parquet, PARTITION_BY p {mode})"

    read = f"SELECT string_agg(p || ':' || n, ' ' ORDER BY p) AS x FROM (SELECT p, count(*) // 300000 AS n FROM 's3://{bucket}/t/*/*.parquet' GROUP BY 1)"
    for partitions, mode, expected in (
        ([1, 2], "", "1:1 2:1"),
        ([2], ", APPEND", "1:1 2:2"),
        ([2, 3], ", REPLACE_PARTITIONS", "1:1 2:1 3:1"),
        ([4], ", OVERWRITE", "4:1"),
    ):
        assert cluster.csv(f"{write(partitions, mode)}; {read}") == f"x\n{expected}\n"
    before = s3.keys(bucket)
    assert "not empty" in cluster.error(write([5], ""))
    assert "boom" in cluster.error(
        f"COPY (SELECT if(id = 999999, error('boom'), id) FROM {R}) TO 's3://{bucket}/t/' (OVERWRITE)", SPREAD
    )
    assert s3.keys(bucket) == before
    assert_tidy(s3, bucket)


def test_only_winning_attempts_complete_their_uploads(cluster, s3, bucket):
    job = cluster.submit(f"COPY (FROM {R} WHERE {slowly()}) TO 's3://{bucket}/w/' (FORMAT parquet)", SPREAD)
    wait_for(
        lambda: any(each["state"] == "SUCCEEDED" and each["node"] == "node-1" for each in cluster.job(job)["attempts"]),
        "an upload",
    )
    assert s3.keys(bucket, "w/") == []
    cluster.agents[0].lose_disk()
    cluster.wait(job)
    s3.download(bucket, "w/", cluster.directory)
    assert oracle.answer(check_of("'w/*.parquet'"), cluster.directory) == INTACT
    assert_tidy(s3, bucket)


def test_an_object_replaced_during_the_job_fails_it_by_name(cluster, s3, bucket):
    cluster.run(f"COPY (FROM range(2000000) t(id)) TO 's3://{bucket}/late.parquet'")
    sql = f"SELECT count(*) FROM 's3://{bucket}/late.parquet' JOIN (SELECT id + 1 AS id FROM {R} WHERE id % 9 = 0) USING (id)"
    with cluster.between_blocks(sql) as job:
        s3.call("PUT", f"/{bucket}/late.parquet", (cluster.directory / "r/00.parquet").read_bytes())
    assert 'late.parquet" changed' in cluster.wait(job, "FAILED")["error"]["message"]


def test_errors_name_their_cause(cluster, start, s3, bucket, monkeypatch):
    assert "nothing.parquet" in cluster.error(f"FROM 's3://{bucket}/nothing.parquet'")
    assert "no-such-bucket" in cluster.error("FROM 's3://no-such-bucket/*.parquet'")
    assert "Permission Error" in cluster.error(f"FROM read_blob('s3://{bucket}/spool/**')")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-key")
    message = start(1, coordinator=settings_for(s3.address, bucket)).error(f"FROM 's3://{bucket}/*.parquet'")
    assert "signature" in message.lower()
    assert "a-wrong-key" not in message


@pytest.mark.parametrize("step", [rb"PUT /\S*bobbin-staging", rb"POST /\S*\?uploads", rb"PUT /\S*partNumber"])
def test_a_write_killed_at_any_step_leaves_no_upload(start, s3, bucket, step):
    with WithholdingProxy(s3, step) as proxy:
        cluster = start(coordinator=settings_for(proxy.address, bucket))
        job = cluster.submit(f"COPY (SELECT 1) TO 's3://{bucket}/one.csv'", {"speculation": "false"})
        wait_for(proxy.withheld.is_set, "the step")
        cluster.cli("job", "kill", job)
        cluster.wait(job, "KILLED")
        assert s3.keys(bucket) == []
        assert_tidy(s3, bucket)
        proxy.shutdown()


def test_throttling_and_cut_connections_are_ridden_out(start, s3, bucket):
    with UnreliableProxy(s3) as proxy:
        cluster = start(coordinator=settings_for(proxy.address, bucket))
        copy = f"COPY (FROM {shuffled_r()}) TO 's3://{bucket}/r/' (FORMAT parquet)"
        check = check_of(f"'s3://{bucket}/r/*.parquet'")
        assert cluster.csv(f"{copy}; {check}", {"partitions": 3, "exchange": "spool"}) == INTACT
        assert proxy.requests > 77
        # An upload stays if the reply that names it was cut off, and this server would list it in every bucket.
        s3.abort_uploads(bucket)
        proxy.shutdown()


def test_a_job_without_s3_loads_no_aws_library(cluster):
    cluster.busy_container(cluster.submit(ENDLESS))
    for daemon in (cluster.coordinator, *cluster.agents):
        assert not any(
            "libaws" in Path(f"/proc/{pid}/maps").read_text() for pid in [daemon.pid, *descendants(daemon.pid)]
        )


def test_tpch_from_the_tarball_all_on_s3_with_an_agent_killed(release, tpch, s3, bucket, tmp_path):
    s3.upload(tpch, f"{bucket}/tpch")
    local = tpc.scripts(tpch)
    with Cluster(tmp_path, 3, settings_for(s3.address, bucket), program=release / "bin/bobbin") as cluster:
        for name, sql in tpc.scripts(tpch, f"s3://{bucket}/tpch").items():
            *views, query = sql.strip().rstrip(";").split(";")
            job = cluster.submit(
                f"{';'.join(views)}; COPY ({query}) TO 's3://{bucket}/out/{name}.csv'", {"exchange": "spool"}
            )
            if name == "q09":
                cluster.busy_container(job, "node-1")
                cluster.agents[0].lose_disk()
            cluster.wait(job)
            written = s3.call("GET", f"/{bucket}/out/{name}.csv").decode()
            assert oracle.difference(written, oracle.answer(local[name], tpch, 2)) is None, name
    assert_tidy(s3, bucket)


def secret_for(s3, key=CREDENTIALS["AWS_SECRET_ACCESS_KEY"]):
    return f"""CREATE SECRET (TYPE s3, KEY_ID '{CREDENTIALS["AWS_ACCESS_KEY_ID"]}', SECRET '{key}', REGION 'us-east-1',
                              ENDPOINT '{s3.address}', URL_STYLE 'path', USE_SSL false);"""


def test_a_scripts_secret_says_where_and_who(start, s3, bucket):
    cluster = start(coordinator={"s3_endpoint": f"http://{s3.host}:9", "s3_region": "us-east-1"})
    copy = f"INSTALL httpfs; LOAD httpfs; COPY (FROM {R}) TO 's3://{bucket}/out/' (FORMAT parquet);"
    assert cluster.csv(secret_for(s3) + copy + check_of(f"'s3://{bucket}/out/*.parquet'"), SPREAD) == INTACT
    assert "wrong-key" not in cluster.error(secret_for(s3, "wrong-key") + f"FROM 's3://{bucket}/out/*.parquet'")
    assert_tidy(s3, bucket)


def test_a_job_that_cannot_resume_without_its_secret_says_so(start, s3, bucket):
    cluster = start()
    with cluster.between_blocks(f"{secret_for(s3)} COPY {shuffled_r()} TO 's3://{bucket}/out.parquet'") as job:
        cluster.coordinator.stop()
    cluster.start(cluster.coordinator)
    assert "CREATE SECRET" in cluster.wait(job, "FAILED")["error"]["message"]
    assert s3.keys(bucket, "out") == []
