"""Tokens, roles, paths and queues, over REST and the command line."""

import json
import signal

import pytest

from tests.harness.data import ENDLESS, R, check_of
from tests.harness.live_files import matching


class Caller:
    def __init__(self, cluster, name, *options):
        self.cluster, self.token = cluster, cluster.add_user(name, *options)
        self.file = cluster.home / f"{name}.token"
        self.file.write_text(self.token + "\n")
        self.file.chmod(0o600)

    def cli(self, *arguments, **options):
        return self.cluster.cli(*arguments, "--secret-file", self.file, **options)

    def status(self, path, body=None):
        return self.cluster.request(f"/api/v1/{path}", body, self.token)[0]

    def submit(self, sql, *options):
        return self.cli("submit", "--detach", "-c", sql, *options).stdout.strip()


def test_a_job_belongs_to_its_user(cluster):
    owner, other, viewer = (
        Caller(cluster, "owner"),
        Caller(cluster, "other"),
        Caller(cluster, "viewer", "--role", "viewer"),
    )
    failed = cluster.wait(owner.submit("SELECT error('private')"), "FAILED")["id"]
    running = owner.submit(ENDLESS)
    container = cluster.busy_container(running)["id"]
    reads = [f"jobs/{failed}", f"jobs/{running}/result", f"containers/{container}/logs"]
    changes = [f"jobs/{running}/kill", f"containers/{container}/kill", f"containers/{container}/restart"]
    for stranger in (other, viewer):
        assert {stranger.status(path) for path in reads} | {stranger.status(path, b"") for path in changes} == {403}
        listed = stranger.cli("job", "list", "--user", "owner", "--json").stdout
        assert [job["id"] for job in json.loads(listed)] == [running, failed] and "private" not in listed
        assert stranger.status("nodes") == cluster.request("/metrics", token=stranger.token)[0] == 200
        assert container not in cluster.request("/api/v1/containers", token=stranger.token)[1]
    viewer.cli("submit", "-c", "SELECT 1", status=3)
    for command in (("user", "list"), ("user", "add", "x"), ("user", "token", "other"), ("node", "drain", "node-1")):
        owner.cli(*command, status=3)
    owner.cli("job", "kill", running)
    assert cluster.wait(running, "KILLED")["user"] == "owner"
    assert f"container {container}" in owner.cli("job", "logs", running).stdout
    assert any("job killed" in line and "by=owner" in line for line in cluster.coordinator.log().splitlines())


def test_an_idempotency_key_belongs_to_its_user(cluster):
    first, second = Caller(cluster, "first"), Caller(cluster, "second")
    jobs = [each.submit("SELECT 1", "--idempotency-key", "nightly") for each in (first, second, first)]
    assert jobs[0] == jobs[2] != jobs[1]


def test_paths_confine_reading_listing_and_writing(cluster, tmp_path):
    for name in ("in", "out", "inner"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.csv").write_text("n\n1\n")
    (tmp_path / "in/link").symlink_to(tmp_path / "inner")
    user = Caller(cluster, "confined", "--read", "in", "--write", tmp_path / "out")
    user.cli("submit", "-c", "COPY (FROM 'in/a.csv' UNION ALL FROM 'out/a.csv') TO 'out/b.csv'")
    assert (tmp_path / "out/b.csv").read_text() == "n\n1\n1\n"
    for sql in (
        "FROM 'inner/a.csv'",
        "FROM 'in/../inner/a.csv'",
        "FROM 'in/link/a.csv'",
        "FROM glob('in*/*')",
        "COPY (SELECT 1) TO 'in/b.csv'",
        "COPY (SELECT 1) TO 'b.csv'",
    ):
        error = cluster.wait(user.submit(sql), "FAILED")["error"]
        assert error["code"] == "USER_ERROR" and "paths that the user may" in error["message"], sql
    assert "a.csv" not in user.cli("submit", "-c", "FROM glob('in/l*/*')", status=None).stdout


def test_sql_cannot_reach_the_daemons(cluster):
    user = Caller(cluster, "curious")
    cluster.run(check_of(R))
    for path in (f"{cluster.state_dir}/jobs/*/*", f"{cluster.agents[0].work_dir}/logs/*", "/proc/self/environ"):
        assert "Permission Error" in user.cli("submit", "-c", f"FROM read_blob('{path}')", status=1).stderr
    assert "getenv" in user.cli("submit", "-c", "SELECT getenv('PATH')", status=1).stderr


def test_users_and_their_jobs_outlast_a_restart_and_no_token_is_stored(start):
    cluster = start(coordinator={"queues": [{"name": "default"}, {"name": "small"}]})
    user = Caller(cluster, "kept", "--queue", "small", "--read", "r")
    user.cli("submit", "-c", "SELECT 1", "--set", "queue=default", status=3)
    for agent in cluster.agents:
        agent.stop(signal.SIGINT)
    job = user.submit(f"FROM {R} LIMIT 1; FROM read_text('/etc/hostname')")
    cluster.coordinator.stop()
    cluster.start(cluster.coordinator, *cluster.agents)
    ended = cluster.wait(job, "FAILED")
    assert (ended["user"], ended["queue"]) == ("kept", "small") and "user may read" in ended["error"]["message"]
    stored = b"".join(path.read_bytes() for path in matching(cluster.state_dir, "journal*"))
    assert user.token.encode() not in stored and user.token not in cluster.coordinator.log()
    new = cluster.cli("user", "token", "kept").stdout.strip()
    assert (user.status("jobs"), cluster.request("/api/v1/jobs", token=new)[0]) == (401, 200)
    assert "by=admin" in next(line for line in cluster.coordinator.log().splitlines() if "token replaced" in line)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("add", "admin"), "already"),
        (("add", "a b"), "letters, digits"),
        (("add", "x", "--queue", "nope"), "no queue 'nope'"),
        (("remove", "admin"), "holds the secret"),
        (("token", "nobody"), "no user 'nobody'"),
    ],
)
def test_a_bad_change_names_its_cause(cluster, arguments, cause):
    refused = cluster.cli("user", *arguments, status=None)
    assert refused.returncode != 0 and cause in refused.stderr
