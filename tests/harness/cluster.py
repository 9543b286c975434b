"""A coordinator and its agents, started from YAML and driven as a user would."""

import contextlib
import http.client
import json
import os
import random
import shutil
import signal
import ssl
import subprocess
import tempfile
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import yaml

from tests.harness.live_files import matching
from tests.harness.processes import PATIENCE, children, descendants, is_running, paused, send, wait_for

ROOT = Path(__file__).absolute().parents[2]
BOBBIN = Path(os.environ.get("BOBBIN", ROOT / "bazel-bin/cli/bobbin")).absolute()
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

Json = dict[str, Any]
Settings = Mapping[str, object]


def loopback_address() -> str:
    """An address of its own lets a server keep fixed ports across restarts, beside other tests."""
    return "127." + ".".join(str(random.SystemRandom().randint(1, 250)) for _ in range(3))


def setting_flags(settings: Settings | None) -> list[str]:
    return [word for key, value in (settings or {}).items() for word in ("--set", f"{key}={value}")]


def bobbin(*arguments: object, status: int | None = 0, **options: Any) -> subprocess.CompletedProcess[str]:
    options.setdefault("timeout", 3 * PATIENCE)
    command = [str(word) for word in (options.pop("program", BOBBIN), *arguments)]
    done = subprocess.run(command, capture_output=True, check=False, **options)
    # Text mode would turn a carriage return in the data into a line feed.
    result = subprocess.CompletedProcess(command, done.returncode, done.stdout.decode(), done.stderr.decode())
    assert status in (None, result.returncode), f"{command} exited {result.returncode}:\n{result.stderr}"
    return result


class Daemon:
    def __init__(self, role: str, directory: Path, config: Json, program: Path, prefix: Sequence[str] = ()):
        self.role, self.directory, self.config = role, directory, config
        self.command = [*prefix, str(program), role, "--config", str(directory / f"{role}.yaml")]
        self.process: subprocess.Popen[bytes] | None = None
        self.offspring: set[int] = set()
        directory.mkdir(parents=True, exist_ok=True)

    @property
    def pid(self) -> int:
        assert self.process
        return self.process.pid

    @property
    def name(self) -> str:
        return self.directory.name

    @property
    def work_dir(self) -> Path:
        return self.directory / str(self.config["work_dir"])

    def log(self) -> str:
        return (self.directory / "log").read_text(errors="replace")

    def is_up(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def template(self) -> int:
        """The process that planners, or runners, are forked from."""
        return wait_for(lambda: children(self.pid), "the process template")[0]

    def start(self) -> None:
        (self.directory / f"{self.role}.yaml").write_text(yaml.safe_dump(self.config))
        with (self.directory / "log").open("ab") as log:
            self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def stop(self, number: int = signal.SIGKILL) -> int:
        assert self.process
        if self.is_up():
            self.offspring = set(descendants(self.pid))
            for pid in self.offspring:
                send(pid, signal.SIGCONT)
            self.process.send_signal(number)
            self.process.send_signal(signal.SIGCONT)
        return self.process.wait(PATIENCE)

    def lose_disk(self) -> None:
        self.stop()
        wait_for(lambda: not any(map(is_running, self.offspring)), "the agent's runners to exit")
        shutil.rmtree(self.work_dir)


class Cluster:
    """Use it in a `with`. SQL's relative paths mean `directory`, which the daemons' own files are outside of."""

    def __init__(
        self,
        directory: Path,
        agents: int = 2,
        coordinator: Settings | None = None,
        agent: Settings | None = None,
        host: str | None = None,
        program: Path = BOBBIN,
    ):
        self.directory, self.program, self.host = directory, program, host or loopback_address()
        self.home = Path(tempfile.mkdtemp(prefix="bobbin-cluster-"))
        self.secret_file = self.home / "secret"
        config: Json = {
            "http": f"{self.host}:7070",
            "rpc": f"{self.host}:7071",
            "postgres": f"{self.host}:7072",
            "state_dir": "state",
            "secret_file": str(self.secret_file),
            "spool": str(self.home / "spool"),
            **(coordinator or {}),
        }
        self.coordinator = Daemon("coordinator", self.home / "coordinator", config, program)
        self.state_dir = self.coordinator.directory / config["state_dir"]
        self.ca_file = config.get("tls", {}).get("ca", "")
        self.url = f"{'https' if self.ca_file else 'http'}://{self.host}:7070"
        self.environment = {
            **os.environ,
            "BOBBIN_COORDINATOR": self.url,
            "BOBBIN_SECRET_FILE": str(self.secret_file),
            "BOBBIN_CA_FILE": self.ca_file,
        }
        self.agents: list[Daemon] = []
        self.agent_settings = agent or {}
        for _ in range(agents):
            self.add_agent()

    def __enter__(self) -> Self:
        try:
            self.start(self.coordinator, *self.agents)
        except BaseException:
            self.__exit__(AssertionError)
            raise
        return self

    def __exit__(self, error: object, *_: object) -> None:
        daemons = [daemon for daemon in (*self.agents, self.coordinator) if daemon.process]
        statuses = {daemon.name: daemon.stop(signal.SIGINT) for daemon in daemons if daemon.is_up()}
        logs = [daemon.log() for daemon in daemons]
        logs += [log.read_text(errors="replace") for log in matching(self.home, "*/work/logs/*")]
        shutil.rmtree(self.home, ignore_errors=True)
        if error:
            print(*(log[-3000:] for log in logs[: len(daemons)]), sep="\n----\n")
        for log in logs:
            assert "Sanitizer" not in log and "runtime error:" not in log, log[-20000:]
        assert not any(statuses.values()), f"a daemon did not stop cleanly: {statuses}"

    def add_agent(
        self, settings: Settings | None = None, prefix: Sequence[str] = (), program: Path | None = None
    ) -> Daemon:
        number = len(self.agents) + 1
        config = {
            "name": f"node-{number}",
            "coordinator_rpc": f"{self.host}:7071",
            "rpc": f"{self.host}:{7100 + number}",
            "http": f"{self.host}:{7200 + number}",
            "work_dir": "work",
            "secret_file": str(self.secret_file),
            "cores": 1,
            "memory": "4GiB",
            **self.agent_settings,
            **(settings or {}),
        }
        self.agents.append(Daemon("agent", self.home / f"node-{number}", config, program or self.program, prefix))
        return self.agents[-1]

    def agent(self, name: str) -> Daemon:
        return next(agent for agent in self.agents if agent.name == name)

    def start(self, *daemons: Daemon) -> None:
        """Returns when every agent that is up has registered."""
        for daemon in daemons:
            daemon.start()

        def is_ready() -> bool:
            for daemon in daemons:
                assert daemon.is_up(), daemon.log()
            try:
                present = {node["name"] for node in self.get("nodes") if node["state"] != "LOST"}
            except OSError:
                return False
            return present >= {agent.name for agent in self.agents if agent.is_up()}

        wait_for(is_ready, "the cluster to start")

    @property
    def secret(self) -> str:
        return self.secret_file.read_text().strip()

    def dsn(self, user: str = "admin", password: str | None = None) -> str:
        return f"postgresql://{user}:{password or self.secret}@{self.host}:7072/bobbin"

    def add_user(self, name: str, *options: object) -> str:
        """Returns their token."""
        return self.cli("user", "add", name, *options).stdout.removesuffix("\n")

    def request(self, path: str, body: bytes | None = None, token: str | None = None) -> tuple[int, str]:
        """A path without a scheme is the coordinator's. With a body, it is a POST."""
        token = self.secret if token is None else token
        url = path if "://" in path else self.url + path
        request = urllib.request.Request(url, body, {"Authorization": f"Bearer {token}"} if token else {})
        handlers: list[urllib.request.BaseHandler] = [urllib.request.HTTPHandler()]
        if self.ca_file:
            handlers.append(urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.ca_file)))
        opener = urllib.request.OpenerDirector()
        for handler in handlers:
            opener.add_handler(handler)
        with opener.open(request, timeout=PATIENCE) as response:
            try:
                return response.status, response.read().decode()
            except http.client.IncompleteRead as error:
                # A server that dies within its reply is as gone as one that dies before it.
                raise ConnectionError(f"the reply from {url} broke off") from error

    def get(self, path: str) -> Any:
        status, body = self.request("/api/v1/" + path)
        assert status == 200, body
        return json.loads(body)

    def cli(self, *arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
        options = {"cwd": self.directory, "env": self.environment, "program": self.program, **options}
        return bobbin(*arguments, **options)

    def spawn(self, *arguments: str, **options: Any) -> subprocess.Popen[str]:
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        return subprocess.Popen([self.program, *arguments], cwd=self.directory, env=self.environment, **options)

    def submit(self, sql: str, settings: Settings | None = None, **fields: object) -> str:
        spec = {"sql": sql, "settings": dict(settings or {}), "working_directory": str(self.directory), **fields}
        status, body = self.request("/api/v1/jobs", json.dumps(spec).encode())
        assert status in (200, 201), body
        return str(json.loads(body)["id"])

    def job(self, job_id: str) -> Json:
        return dict(self.get(f"jobs/{job_id}"))

    def wait(self, job_id: str, state: str | None = "SUCCEEDED", patience: float = 2 * PATIENCE) -> Json:
        def ended() -> Json | None:
            job = self.get(f"jobs/{job_id}?wait=1s")
            return job if job["ended_at"] else None

        job = wait_for(ended, f"job {job_id} to end", patience)
        assert state in (None, job["state"]), f"{job['state']}: {job['error']}\n{job['sql']}\n{job['settings']}"
        return job

    def result(self, job_id: str, form: str = "csv") -> str:
        self.wait(job_id)
        status, body = self.request(f"/api/v1/jobs/{job_id}/result?format={form}")
        assert status == 200, body
        return body

    def run(self, sql: str, settings: Settings | None = None, **fields: object) -> Json:
        return self.wait(self.submit(sql, settings, **fields))

    def csv(self, sql: str, settings: Settings | None = None, **fields: object) -> str:
        return self.result(self.submit(sql, settings, **fields))

    def error(self, sql: str, settings: Settings | None = None, **fields: object) -> str:
        return str(self.wait(self.submit(sql, settings, **fields), "FAILED")["error"]["message"])

    def busy_container(self, job_id: str, node: str | None = None) -> Json:
        def find() -> Json | None:
            busy = (each for each in self.get("containers") if each["job"] == job_id and each["running"])
            return next((each for each in busy if each["pid"] and node in (None, each["node"])), None)

        return wait_for(find, "a container to run a task")

    @contextlib.contextmanager
    def between_blocks(self, sql: str, settings: Settings | None = None, **fields: object) -> Iterator[str]:
        """Holds a new job, by pausing its planner, with its first block done and no other begun."""
        wait_for(lambda: not children(self.coordinator.template()), "earlier planners to exit")
        with contextlib.ExitStack() as held:
            with paused(*(agent.template() for agent in self.agents if agent.is_up())):
                job_id = self.submit(sql, settings, **fields)
                wait_for(lambda: self.job(job_id)["blocks"], "the first block")
                held.enter_context(paused(*children(self.coordinator.template())))
            wait_for(lambda: self.job(job_id)["blocks"][0]["state"] == "SUCCEEDED", "the first block to finish")
            yield job_id

    def shuffle_files(self) -> list[Path]:
        return matching(self.home, "*/work/shuffle/*/*/*.data")

    def leftovers(self) -> list[object]:
        """What a cluster with no running job should not have."""
        patterns = ("*/work/shuffle/*", "*/work/spill/*", "spool/*")
        found: list[object] = [path for pattern in patterns for path in matching(self.home, pattern)]
        found += [name for _, names, _ in os.walk(self.directory) for name in names if name.startswith(".bobbin")]
        for daemon in (self.coordinator, *self.agents):
            found += [pid for pid in daemon.offspring if is_running(pid)]
            if daemon.is_up():
                found += children(daemon.pid)[1:] + [pid for each in children(daemon.pid) for pid in children(each)]
        return found + list(self.get("containers"))

    def assert_clean(self) -> None:
        with contextlib.suppress(AssertionError):
            wait_for(lambda: not self.leftovers(), "clean-up", PATIENCE / 3)
        assert not self.leftovers(), self.leftovers()
