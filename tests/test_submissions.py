"""Writes that meet other writes, and submissions that meet earlier ones."""

import json
import os
import re
import stat

import pytest

from tests.harness import oracle
from tests.harness.cluster import Cluster
from tests.harness.data import R, write_parts
from tests.harness.live_files import matching

RAISE = f"""COPY (SELECT n + {{}} + (SELECT min(id) FROM {R}) AS n FROM 'acct/*.parquet') TO 'acct'
            (FORMAT parquet, OVERWRITE)"""
APPEND = "COPY (SELECT 1 AS n) TO 'log/' (FORMAT parquet, APPEND)"


def messages(job, code):
    return " ".join(each["message"] for each in job["warnings"] if each["code"] == code)


@pytest.mark.parametrize("clusters", [1, 2])
@pytest.mark.parametrize("through_table", [False, True])
def test_a_job_that_replaces_what_changed_since_it_read_it_conflicts(start, tmp_path, clusters, through_table):
    first = start()
    write_parts(tmp_path, "acct", "SELECT 100 AS n")
    sql = RAISE.format(1)
    if through_table:
        sql = "CREATE TABLE t AS FROM 'acct/*.parquet';" + sql.replace("'acct/*.parquet'", "t")
    with Cluster(tmp_path, 1) as other, first.between_blocks(sql) as job:
        (first if clusters == 1 else other).run(RAISE.format(10))
    error = first.wait(job, "FAILED")["error"]
    assert error["code"] == "CONFLICT" and "acct" in error["message"], error
    assert first.csv("FROM 'acct/*.parquet'") == "n\n110\n"
    first.assert_clean()


def test_a_script_does_not_conflict_with_itself(cluster):
    write_parts(cluster.directory, "acct", "SELECT 100 AS n")
    assert cluster.csv(f"{RAISE.format(1)}; {RAISE.format(10)}; FROM 'acct/'") == "n\n111\n"


def test_a_partition_that_a_rewrite_empties_is_warned_of(cluster):
    copy = "COPY ({}) TO 't' (FORMAT parquet, PARTITION_BY day, REPLACE_PARTITIONS)"
    cluster.run(copy.format("FROM (VALUES (1, 'a'), (1, 'b'), (2, 'b')) t(day, who)"))
    assert "day=2" in messages(cluster.run(copy.format("FROM 't/' WHERE who <> 'b'")), "PARTITION_KEPT")
    assert not cluster.run(copy.format("SELECT 3 AS day, 'c' AS who"))["warnings"]


def test_a_second_layout_of_partitions_is_refused(cluster):
    copy = "COPY (SELECT 2024 AS y, 1 AS m, 5 AS v) TO 't' (FORMAT parquet, PARTITION_BY ({}), APPEND)"
    cluster.run(copy.format("y, m"))
    assert "partitioned by (y, m)" in cluster.error(copy.format("m, y"))
    assert len(matching(cluster.directory, "t/*/*/*")) == 1


def test_a_rerun_that_replaces_by_name_doubles_no_row(cluster):
    copy = f"COPY (FROM {R}) TO 'out' (FORMAT parquet, FILE_SIZE_BYTES '100MB', OVERWRITE_OR_IGNORE)"
    cluster.run(copy, {"fragment_size": "1B"})
    (cluster.directory / "out/notes.txt").write_text("mine")
    assert cluster.csv(copy + "; SELECT count(*) AS n FROM 'out/*.parquet'") == "n\n1000000\n"
    assert (cluster.directory / "out/notes.txt").exists()


@pytest.mark.parametrize("target", ["/dev/stdout", "/dev/stderr", "/proc/self/fd/1"])
def test_a_daemons_own_output_is_no_target(cluster, target):
    assert target in cluster.error(f"COPY (SELECT 'leaked' || 1) TO '{target}' (FORMAT csv)")
    assert "leaked1" not in cluster.coordinator.log()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs the privilege to choose a group")
def test_an_overwritten_directory_keeps_its_group(cluster):
    target = cluster.directory / "shared"
    target.mkdir()
    os.chown(target, -1, 4321)
    target.chmod(0o2770)
    cluster.run("COPY (SELECT 1 AS k, 2 AS v) TO 'shared' (FORMAT parquet, PARTITION_BY k, OVERWRITE)")
    assert stat.S_IMODE(target.stat().st_mode) == 0o2770
    assert [path.stat().st_gid for path in (target, *target.glob("**/*"))] == [4321] * 3


def test_return_files_lists_what_was_published(cluster):
    job = cluster.submit(
        "COPY (SELECT range AS k, 1 AS v FROM range(2)) TO 't' (FORMAT csv, PARTITION_BY k, RETURN_FILES)"
    )
    (row,) = json.loads(cluster.result(job, "json"))
    assert row["Count"] == 2
    assert sorted(cluster.directory / name for name in row["Files"]) == sorted(cluster.directory.glob("t/*/*"))


@pytest.mark.parametrize("other", [["-c", "SELECT $a, 2", "--param", "a=1"], ["-c", "SELECT $a", "--param", "a=2"]])
def test_a_key_is_tied_to_its_work(cluster, other):
    key = ["--idempotency-key", cluster.directory.name]
    cluster.cli("submit", "-c", "SELECT $a", "--param", "a=1", *key)
    assert cluster.directory.name in cluster.cli("submit", *other, *key, status=2).stderr


def test_a_failed_keyed_job_runs_again_on_request(cluster):
    submit = ["submit", "-c", "FROM 'late.csv'", "--format", "csv", "--idempotency-key", "late"]
    cluster.cli(*submit, status=1)
    (cluster.directory / "late.csv").write_text("a\n1\n")
    assert "--retry-failed" in cluster.cli(*submit, status=1).stderr
    assert cluster.cli(*submit, "--retry-failed").stdout == "a\n1\n"
    (cluster.directory / "late.csv").write_text("a\n2\n")
    assert cluster.cli(*submit, "--retry-failed").stdout == "a\n1\n"


def test_a_failed_job_that_published_is_not_run_again(cluster):
    submit = ["submit", "-c", APPEND + "; SELECT error('late')", "--idempotency-key", "half", "--retry-failed"]
    for _ in range(2):
        cluster.cli(*submit, status=None)
    assert len(matching(cluster.directory, "log/*")) == 1


def test_a_key_outlasts_a_short_history(start):
    cluster = start(coordinator={"history_jobs": 2})
    cluster.run(APPEND, idempotency_key="once")
    for number in range(3):
        cluster.run(f"SELECT {number}")
    cluster.coordinator.stop()
    cluster.start(cluster.coordinator)
    cluster.run(APPEND, idempotency_key="once")
    assert oracle.answer("SELECT count(*) AS n FROM 'log/*.parquet'", cluster.directory) == "n\n1\n"


@pytest.mark.parametrize("detach", [[], ["--detach"]])
def test_a_parameter_that_the_script_lacks_is_warned_of(cluster, detach):
    (cluster.directory / "job.YAML").write_text("sql: SELECT $day\nparams: {day: 1}\n")
    assert (
        len(re.findall("UNUSED_PARAMETER.*dya", cluster.cli("submit", "job.YAML", "--param", "dya=2", *detach).stderr))
        == 1
    )


def test_a_secrets_values_reach_no_file_or_message(cluster):
    secret = "CREATE SECRET (TYPE s3, KEY_ID 'id', SECRET 'hunter2'{});"
    scripts = [secret.format("") + end for end in ("SELECT 1", "SELEC 1", f"SELECT error('x') FROM {R}")]
    scripts += [secret.format(" oops"), secret.format("").replace("s3", "azure"), "CREATE SECRET (SECRET 'hunter2"]
    shown = [cluster.cli("submit", "-c", script, status=None) for script in scripts]
    shown.append(cluster.cli("submit", "-c", "CREATE SECRET (TYPE s3, SECRET $p)", "--param", "p=hunter2"))
    shown.append(cluster.cli("job", "list", "--json"))
    assert not [each for each in shown if "hunter2" in each.stdout + each.stderr]
    assert not [path for path in cluster.home.glob("**/*") if path.is_file() and b"hunter2" in path.read_bytes()]
