"""COPY ... TO: what it writes, and that it commits exactly once or not at all."""

import os
import signal

import pytest

from tests.harness import oracle
from tests.harness.data import ENDLESS, INTACT, SPREAD, R, check_of, slowly
from tests.harness.live_files import matching
from tests.harness.processes import send, wait_for


def files_in(directory):
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file())


def count(cluster, source):
    return int(oracle.answer(f"SELECT count(*) FROM '{source}'", cluster.directory).split()[1])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("o.csv", ""),
        ("o.csv", "(HEADER false, DELIMITER ';')"),
        ("o.json", ""),
        ("o.json", "(ARRAY)"),
        ("o.csv.gz", ""),
        ("o.parquet", ""),
        ("o.parquet", "(COMPRESSION zstd, KV_METADATA {a: 'b'})"),
    ],
)
@pytest.mark.parametrize(
    "rows", ["WHERE id % 3 = 0", "WHERE id % 4 = 0 ORDER BY s DESC, id", "WHERE id % 2 = 7", "WHERE id // 2 = 300000"]
)
def test_a_single_file_is_what_duckdb_writes(cluster, name, options, rows):
    copy = f"COPY (SELECT id, 's' || id % 7 AS s, [id] AS l FROM {R} {rows}) TO "
    cluster.run(f"{copy} '{name}' {options}", SPREAD)
    oracle.run(f"{copy} 'expected-{name}' {options}", cluster.directory)
    if name.endswith((".csv", ".json")):
        assert (cluster.directory / name).read_bytes() == (cluster.directory / f"expected-{name}").read_bytes()
    else:
        ours, theirs = (
            oracle.answer(f"FROM '{each}{name}' WHERE id::BIGINT % 7 < 5", cluster.directory)
            for each in ("", "expected-")
        )
        assert oracle.difference(ours, theirs) is None
    assert sorted(os.listdir(cluster.directory)) == [f"expected-{name}", name, "r"]


@pytest.mark.parametrize("rows", ["", "ORDER BY k, id", "WHERE id % 3 = 9", "WHERE id // 100 = 20000"])
def test_a_large_parquet_file_is_encoded_by_many_tasks(cluster, rows):
    select = f"SELECT range AS id, 'k' || id % 50 AS k, [hash(id), hash(id, 1)] AS l FROM range(2500000) {rows}"
    job = cluster.run(f"COPY ({select}) TO 'o.parquet' (KV_METADATA {{a: 'b'}})")
    assert job["blocks"][-2]["output"].startswith("parts")
    assert job["blocks"][-2]["tasks"] > 1
    # The filter reads the dictionaries and Bloom filters too.
    digest = "SELECT count(*), sum(hash(t)) FROM (SELECT *, row_number() OVER () FROM {} WHERE k = 'k7') t"
    ours, theirs = (
        oracle.answer(digest.format(source), cluster.directory) for source in ("'o.parquet'", f"({select})")
    )
    assert ours == theirs
    assert (
        oracle.answer("SELECT key, value FROM parquet_kv_metadata('o.parquet')", cluster.directory)
        == "key,value\na,b\n"
    )


@pytest.mark.parametrize("form", ["parquet", "csv", "json"])
@pytest.mark.parametrize(
    ("target", "options"),
    [("out/", ""), ("out", ", PER_THREAD_OUTPUT"), ("out", ", FILE_SIZE_BYTES '100KB'"), ("out", ", PARTITION_BY (p)")],
)
def test_a_directory_is_written_in_parallel(cluster, form, target, options):
    job = cluster.run(f"COPY (SELECT id, id % 5 AS p FROM {R}) TO '{target}' (FORMAT {form} {options})", SPREAD)
    assert job["blocks"][-1]["tasks"] > 1
    assert len(files_in(cluster.directory / "out")) > 1
    assert oracle.answer(check_of(f"'out/**/*.{form}' WHERE p = id % 5"), cluster.directory) == INTACT


def test_file_names_sort_as_the_rows_do(cluster):
    cluster.run(
        f"COPY (FROM {R} ORDER BY id DESC) TO 'out/' (FORMAT parquet, FILENAME_PATTERN 'part_{{i}}')",
        {"partitions": 12},
    )
    assert files_in(cluster.directory / "out")[0] == "part_00000_0.parquet"
    assert oracle.answer("FROM 'out/*.parquet'", cluster.directory) == oracle.answer(
        f"FROM {R} ORDER BY id DESC", cluster.directory
    )


def test_partition_values_stay_inside_the_target(cluster):
    values = "unnest(['../../up', 'a/b', '', NULL, 'é =%'])"
    cluster.run(f"COPY (SELECT {values} AS p, 1 AS v) TO 'out' (FORMAT parquet, PARTITION_BY p)")
    oracle.run(f"COPY (SELECT {values} AS p, 1 AS v) TO 'expected' (FORMAT parquet, PARTITION_BY p)", cluster.directory)
    (cluster.directory / "expected/p=NULL").rename(cluster.directory / "expected/p=__HIVE_DEFAULT_PARTITION__")
    assert files_in(cluster.directory / "out") == files_in(cluster.directory / "expected")
    assert "outside the target" in cluster.error("COPY (SELECT 1) TO 'other/' (FILENAME_PATTERN '../x{i}')")


def write(partitions, rows, mode):
    return f"COPY (SELECT unnest({partitions}) AS p, range AS id FROM range({rows})) TO 'out' (FORMAT parquet, PARTITION_BY p {mode})"


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("OVERWRITE", "2,5\n3,5\n"),
        ("APPEND", "1,3\n2,8\n3,5\n"),
        ("REPLACE_PARTITIONS", "1,3\n2,5\n3,5\n"),
        ("OVERWRITE_OR_IGNORE", "1,3\n2,5\n3,5\n"),
    ],
)
def test_each_mode_keeps_what_it_should(cluster, mode, expected):
    cluster.run(write([1, 2], 3, ""))
    assert "not empty" in cluster.error(write([2], 1, ""))
    read = "SELECT p, count(*) AS n FROM 'out/*/*.parquet' GROUP BY 1 ORDER BY 1"
    assert cluster.csv(f"{write([2, 3], 5, ', ' + mode)}; {read}", SPREAD) == "p,n\n" + expected


@pytest.mark.parametrize(
    ("copy", "cause"),
    [
        ("'no/such/o.csv'", "no directory"),
        ("'o.csv' (APPEND)", "names one file"),
        ("'out/' (REPLACE_PARTITIONS)", "needs PARTITION_BY"),
        ("'r/00.parquet' (PER_THREAD_OUTPUT)", "not a directory"),
    ],
)
def test_a_bad_target_is_refused(cluster, copy, cause):
    assert cause in cluster.error(f"COPY (SELECT 1) TO {copy}")


@pytest.mark.parametrize(
    ("target", "source"),
    [("'o.parquet'", "o.parquet"), ("'out' (FORMAT parquet, PER_THREAD_OUTPUT, OVERWRITE)", "out/*.parquet")],
)
def test_a_failed_or_killed_write_leaves_the_old_output_whole(cluster, target, source):
    cluster.run(f"COPY (FROM range(3)) TO {target}")
    before = files_in(cluster.directory)
    assert "last id" in cluster.error(
        f"COPY (SELECT CASE WHEN id = 999999 THEN error('last id') ELSE id END FROM {R}) TO {target}", SPREAD
    )
    job = cluster.submit(f"COPY ({ENDLESS} GROUP BY range % 2) TO {target}")
    cluster.busy_container(job)
    cluster.cli("job", "kill", job)
    assert sorted(os.listdir(cluster.directory)) == sorted({"r", source.split("/")[0]})
    assert files_in(cluster.directory) == before
    assert count(cluster, source) == 3


def test_a_job_can_replace_its_own_input(cluster):
    cluster.run(
        f"COPY (FROM {R}) TO 'out/' (FORMAT parquet); COPY (FROM 'out/*.parquet' WHERE id % 2 = 0) TO 'out/' (FORMAT parquet, OVERWRITE)"
    )
    assert count(cluster, "out/*.parquet") == 500000


def test_two_jobs_writing_one_target_never_mix(cluster):
    copy = f"COPY (SELECT id, {{}} AS job FROM {R}) TO 'out' (FORMAT parquet, PER_THREAD_OUTPUT, OVERWRITE)"
    for job in [cluster.submit(copy.format(number), {"fragment_size": f"{300 * number}KiB"}) for number in (1, 2, 3)]:
        cluster.wait(job)
    assert (
        oracle.answer("SELECT count(DISTINCT job) AS j, count(*) AS n FROM 'out/*.parquet'", cluster.directory)
        == "j,n\n1,1000000\n"
    )


def staged(cluster):
    return [path for path in matching(cluster.directory, ".bobbin-staging-*/*") if path.suffix != ".partial"]


def test_a_writer_killed_between_closing_its_file_and_done_adds_nothing(start):
    cluster = start(1)
    job = cluster.submit(
        f"COPY (FROM {R} WHERE id < 15000 AND {slowly(rounds=150)}) TO 'out/' (FORMAT parquet)",
        {"fragment_size": "1GiB"},
    )
    runner = cluster.busy_container(job)["pid"]
    # The coordinator is killed too, so that the `done` which waits in its socket is never read.
    send(cluster.coordinator.pid, signal.SIGSTOP)
    wait_for(lambda: staged(cluster), "the file to be closed")
    send(runner, signal.SIGKILL)
    cluster.coordinator.process.kill()
    cluster.coordinator.stop()
    cluster.start(cluster.coordinator)
    cluster.wait(job)
    assert len(files_in(cluster.directory / "out")) == 1
    assert count(cluster, "out/*.parquet") == 15000
    cluster.assert_clean()


@pytest.mark.parametrize("mode", ["APPEND", "OVERWRITE", "REPLACE_PARTITIONS"])
def test_a_coordinator_killed_at_each_step_of_a_commit_writes_once(start, mode):
    cluster = start(1)
    cluster.run(write([1], 3, ""))
    plain = cluster.coordinator.command
    for step in range(1, 100):
        cluster.coordinator.stop(signal.SIGTERM)
        cluster.coordinator.command = [
            "env",
            f"LD_PRELOAD={os.environ['BOBBIN_CRASH_SHIM']}",
            f"CRASH_AT_STEP={step}",
            f"CRASH_BELOW={cluster.directory}",
            *plain,
        ]
        cluster.start(cluster.coordinator)
        job = cluster.submit(write([1, 2, 3], 1, ", " + mode) + "; SELECT 1")

        def is_over(job=job):
            try:
                return cluster.job(job)["ended_at"]
            except OSError:
                return not cluster.coordinator.is_up()

        wait_for(is_over, "the job or the coordinator to end")
        crashed = not cluster.coordinator.is_up()
        if crashed:
            cluster.coordinator.command = plain
            cluster.start(cluster.coordinator)
        cluster.wait(job)
        assert count(cluster, "out/*/*.parquet") == (3 + 3 * step if mode == "APPEND" else 3)
        assert sorted(os.listdir(cluster.directory)) == ["out", "r"]
        if not crashed:
            break
    assert 8 < step < 99


def test_a_finished_write_is_not_repeated_after_a_restart(start):
    cluster = start()
    job = cluster.submit(f"{write([1], 3, ', APPEND')}; {check_of(f'{R} WHERE {slowly()}')}")
    wait_for(lambda: len(cluster.job(job)["statements"]) == 2, "the second statement")
    cluster.coordinator.stop()
    cluster.start(cluster.coordinator)
    assert cluster.result(job) == INTACT
    assert count(cluster, "out/*/*.parquet") == 3
