"""The commands, their exit statuses and their answers to bad input."""

import json
import os
import pty
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from tests.harness import oracle
from tests.harness.cluster import BOBBIN, ROOT, bobbin, loopback_address
from tests.harness.data import ENDLESS, INTACT, SPREAD, R, check_of, shuffled_r, slowly
from tests.harness.live_files import matching
from tests.harness.processes import PATIENCE, descendants, is_running, wait_for


@pytest.fixture
def scratch(tmp_path):
    """The options that give `bobbin run` a directory and a TMPDIR of its own."""
    (tmp_path / "tmp").mkdir()
    return {"cwd": tmp_path, "env": {**os.environ, "TMPDIR": str(tmp_path / "tmp")}}


def test_the_readme_example(tmp_path, scratch):
    example = ROOT / "examples/top_products.sql"
    result = bobbin("run", example, "--agents", 2, "--format", "csv", "--report", "report.json", **scratch)
    assert result.stdout == oracle.answer(example.read_text(), tmp_path)
    assert {
        node for block in json.loads((tmp_path / "report.json").read_text())["blocks"] for node in block["nodes"]
    } == {"node-1", "node-2"}
    assert not list((tmp_path / "tmp").iterdir())


def test_the_nightly_example_upserts_its_day(tmp_path, scratch):
    nightly = ROOT / "examples/nightly"
    options = ["--agents", 2, "--format", "csv", "--warehouse", "lake"]
    bobbin("run", nightly / "make_logs.sql", **scratch)
    for flags in ([], ["--param", "day=2026-01-02"], ["--param", "day=2026-01-02"]):
        printed = bobbin("run", nightly / "nightly.yaml", *options, *flags, **scratch).stdout
    plain = re.sub(r"ALTER TABLE.*", "", (nightly / "nightly.sql").read_text()).replace("$day", "'2026-01-02'")
    assert printed == oracle.answer("ATTACH ':memory:' AS lake;" + plain, tmp_path)
    by_day = "SELECT day, count(*) AS n FROM {} GROUP BY 1 ORDER BY 1"
    raw = "'logs/*/*.json' WHERE day < '2026-01-03' AND url <> '/healthz'"
    stored = bobbin("run", "-c", by_day.format("lake.events"), *options, **scratch).stdout
    assert stored == oracle.answer(by_day.format(raw), tmp_path)
    assert len(list(tmp_path.glob("lake/main/events/data/*/*"))) == 2


def test_a_failed_run_keeps_its_logs_and_says_where(scratch):
    result = bobbin("run", "-c", "SELECT error('no ' || range) FROM range(99999)", status=1, **scratch)
    kept = Path(re.search(r"kept in (.*)", result.stderr)[1])
    assert sorted(path.name for path in kept.iterdir()) == ["containers.log", "coordinator.log", "node-1.log"]
    assert "task failed" in (kept / "containers.log").read_text()


@pytest.mark.parametrize("kill", [os.kill, os.killpg], ids=["process", "group"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_to_run_leaves_no_process_or_file(tmp_path, scratch, number, kill):
    command = [BOBBIN, "run", "-c", ENDLESS, "--agents", "2"]
    run = subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True, **scratch)
    wait_for(lambda: len(matching(tmp_path, "tmp/*/*/logs/*")) >= 2, "containers")
    family = descendants(run.pid)
    kill(run.pid, number)
    assert run.wait(PATIENCE) == (1 if number in (signal.SIGINT, signal.SIGTERM) else -number)
    wait_for(lambda: not any(map(is_running, family)), "the cluster to go")
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_submit_kills_the_job(cluster, number):
    submit = cluster.spawn("submit", "-c", ENDLESS)
    job = submit.stderr.readline().split()[-1]
    cluster.busy_container(job)
    submit.send_signal(number)
    assert submit.wait(PATIENCE) == 1
    assert cluster.job(job)["state"] == "KILLED"
    cluster.assert_clean()


def test_a_detached_job_from_start_to_end(cluster):
    job = cluster.cli(
        "submit", "-", "--detach", "--name", "piped", "--set", "partitions=3", input=check_of(shuffled_r()).encode()
    ).stdout.strip()
    assert cluster.cli("job", "wait", job).stdout == ""
    assert cluster.cli("job", "result", job, "--format", "csv").stdout == INTACT
    assert "│ 1000000 │      1000000 │ 499999500000 │" in cluster.cli("job", "result", job).stdout
    assert [each["name"] for each in json.loads(cluster.cli("job", "list", "--json", "--limit", 1).stdout)] == ["piped"]
    assert json.loads(cluster.cli("job", "show", job, "--json").stdout) == cluster.job(job)
    assert re.search(rf"{job} +piped +SUCCEEDED", cluster.cli("job", "list").stdout)
    assert re.search(r"node-2 +RUNNING", cluster.cli("node", "list").stdout)
    cluster.assert_clean()
    container = json.loads(cluster.cli("container", "list", "--all", "--json").stdout)[0]
    assert (container["job"], container["state"]) == (job, "EXITED")
    assert (
        f"job={job} container={container['id']}" in cluster.cli("container", "logs", container["id"], "--follow").stdout
    )
    assert "task done" in cluster.cli("job", "logs", job).stdout


def test_a_sql_error_shows_its_position_and_is_not_retried(cluster):
    result = cluster.cli("submit", "-c", f"SELECT 1;\nSELECT idd FROM {R}", "--report", "report.json", status=1)
    assert re.search(r'Referenced column "idd".*LINE 2: SELECT idd.*\^', result.stderr, re.DOTALL)
    assert result.stdout == ""
    assert json.loads((cluster.directory / "report.json").read_text())["error"]["code"] == "USER_ERROR"
    assert "LINE 1: SELEC 1" in cluster.cli("submit", "-c", "SELEC 1", status=1).stderr
    assert "LINE 2: CREATE VIEW v AS SELECT nope" in cluster.error("SELECT 1;\nCREATE VIEW v AS SELECT nope")


def test_show_explains_a_failure(cluster):
    job = cluster.wait(cluster.submit(f"SELECT 1; SELECT if(id = 70000, 'x', '1')::INT FROM {R}", SPREAD), "FAILED")
    shown = cluster.cli("job", "show", job["id"]).stdout
    for expected in (
        "Conversion Error",
        "statement 2, block 1",
        "1 attempt(s)",
        "on node-",
        "peak memory",
        "fragment: r/0",
        "task failed",
    ):
        assert expected in shown
    assert "Conversion Error" in cluster.cli("job", "result", job["id"], status=1).stderr


def test_explain_needs_no_cluster_and_changes_nothing(cluster):
    sql = f"CREATE TABLE t AS FROM {R}; COPY (SELECT id % 9 AS k, count(*) FROM t GROUP BY 1) TO 'out.csv'"
    text = bobbin("explain", "-c", sql, "--set", "partitions=3", cwd=cluster.directory).stdout
    assert re.search(r"Block 1.*partial aggregate.*hash exchange on k; 3 partitions.*Block 2: 3 tasks", text, re.DOTALL)
    assert os.listdir(cluster.directory) == ["r"]
    assert "nope" in bobbin("explain", "-c", "SELECT nope", status=1).stderr


def test_explain_analyze_shows_measurements_and_choices(cluster):
    text = cluster.cli(
        "explain",
        "--analyze",
        "-c",
        f"SELECT count(*) FROM {R} a JOIN (SELECT id * 2 AS id FROM {R} WHERE id % 5 = 0) USING (id)",
    ).stdout
    assert re.search(r"time .*skew.*rows +\d+ in, 200000 out.*spill.*chose.*build side of 200000 rows", text, re.DOTALL)


def test_a_terminal_gets_progress_and_no_control_characters_from_data(cluster):
    ours, theirs = pty.openpty()
    sql = f"SELECT chr(27) || ']0;title' || chr(7) || chr(155) AS x, count(*) FROM {R} WHERE {slowly()}"
    submit = cluster.spawn("submit", "-c", sql, "--format", "csv", stdout=theirs, stderr=theirs)
    os.close(theirs)
    screen = b""
    with pytest.raises(OSError, match="Input/output"):
        while True:
            screen += os.read(ours, 65536)
    assert submit.wait() == 0
    assert re.search(r"block 0 .*\d+/\d+ tasks", screen.decode())
    assert "]0;title" in screen.decode()
    assert not re.search("\x1b]|\x07|\x9b", screen.decode())


def test_a_reader_that_leaves_ends_the_command_quietly(cluster):
    submit = cluster.spawn("submit", "-c", f"FROM {R}", "--format", "csv")
    assert submit.stdout.readline() == "id\n"
    submit.stdout.close()
    assert submit.wait(PATIENCE) == 0
    assert len(submit.stderr.readlines()) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["submit"], "give one job"),
        (["submit", "missing.sql"], "cannot read missing.sql"),
        (["submit", "-c", "SELECT 1", "--set", "partitons=3"], "did you mean 'partitions'"),
        (["submit", "-c", "SELECT 1", "--set", "fragment_size=big"], "fragment_size"),
        (["submit", "-c", "SELECT 1", "--set", "queue=nope"], "no queue 'nope'"),
        (["submit", "-c", "SELECT 1", "--param", "x"], "KEY=VALUE"),
        (["submit", "-c", "SELECT 1", "--format", "xml"], "--format"),
        (["job", "show", "../nodes"], "no job"),
        (["container", "kill", "c0"], "no container"),
        (["node", "drain", "nobody"], "no node"),
        (["frobnicate"], "subcommand"),
    ],
)
def test_wrong_usage_exits_2(cluster, arguments, message):
    assert message in cluster.cli(*arguments, status=2).stderr


def test_an_unreachable_cluster_or_a_wrong_secret_is_one_line_and_exits_3(cluster):
    (cluster.directory / "wrong").write_text("wrong\n")
    for flags, message in (
        (["--coordinator", f"http://{cluster.host}:9"], "cannot reach"),
        (["--secret-file", "wrong"], "refused the secret"),
    ):
        assert re.fullmatch(
            f"bobbin: .*{message}.*\n", cluster.cli("submit", "-c", "SELECT 1", *flags, status=3).stderr
        )


@pytest.mark.parametrize(
    ("command", "text", "message"),
    [
        (["coordinator", "--config"], "state_dir: s\nsecret_fil: x\n", r"bad.yaml:2.*secret_fil.*secret_file"),
        (["agent", "--config"], "work_dir: w\nsecret_file: s\nmemory: lots\n", r"bad.yaml:3.*memory"),
        (["agent", "--config"], "work_dir: [w\n", r"bad.yaml:\d"),
        (["run"], "sql: SELECT 1\nsettings:\n  speculaton: true\n", r"bad.yaml:3.*speculation"),
    ],
)
def test_bad_yaml_is_refused_with_file_line_and_nearest_key(tmp_path, command, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    assert re.search(message, bobbin(*command, "bad.yaml", cwd=tmp_path, status=2).stderr)


def test_a_port_in_use_is_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        (tmp_path / "c.yaml").write_text(f"state_dir: s\nsecret_file: x\nhttp: {address}\nrpc: 127.0.0.1:0\n")
        assert re.fullmatch(
            f"bobbin: .*{address}.*in use.*\n", bobbin("coordinator", "--config", tmp_path / "c.yaml", status=2).stderr
        )


def test_init_gives_a_working_cluster_and_one_file_serves_every_node(tmp_path):
    host = loopback_address()
    bobbin("init", tmp_path, "--host", host)
    assert "exists already" in bobbin("init", tmp_path, status=2).stderr
    assert (tmp_path / "secret").stat().st_mode & 0o777 == 0o600
    agent = [BOBBIN, "agent", "--config", tmp_path / "agent.yaml"]
    second = {**os.environ, "BOBBIN_AGENT_NAME": "by-variable", "BOBBIN_AGENT_CORES": "3"}
    daemons = [
        subprocess.Popen([*agent, "--name", "by-flag", "--cores", "5"]),
        subprocess.Popen(
            [*agent, "--rpc", f"{host}:0", "--http", f"{host}:0", "--work-dir", tmp_path / "other"], env=second
        ),
        subprocess.Popen([BOBBIN, "coordinator", "--config", tmp_path / "coordinator.yaml"]),
    ]
    client = ["--coordinator", f"http://{host}:7070", "--secret-file", tmp_path / "secret"]
    try:
        wait_for(
            lambda: bobbin("cluster", "check", *client, status=None).stdout == "by-flag: ok\nby-variable: ok\n",
            "both agents",
        )
        assert [node["cores"] for node in json.loads(bobbin(*client, "node", "list", "--json").stdout)] == [5, 3]
        assert "cannot see /no/such" in bobbin("cluster", "check", "/no/such", *client, status=1).stdout
    finally:
        for daemon in daemons:
            daemon.terminate()
    assert [daemon.wait(PATIENCE) for daemon in daemons] == [0, 0, 0]


def test_version_and_completion():
    assert re.fullmatch(r"bobbin \d+\.\d+\.\d+ .*\n", bobbin("--version").stdout)
    script = (
        bobbin("completion", "bash").stdout
        + 'COMP_WORDS=("$0" container re); COMP_CWORD=2; _bobbin; echo "${COMPREPLY[@]}"'
    )
    assert subprocess.check_output(["bash", "-c", script, BOBBIN], text=True) == "restart\n"
