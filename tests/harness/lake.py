"""A cluster with a warehouse, and pyiceberg's view of the same catalog."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import psycopg
from pyiceberg.catalog import load_catalog

from tests.harness.cluster import Cluster, Settings
from tests.harness.network import hosts_on_a_bridge
from tests.harness.postgres_server import postgresql
from tests.harness.processes import wait_for
from tests.harness.s3 import CREDENTIALS, S3Server


class Lake:
    def __init__(self, cluster: Cluster, peer_settings: dict[str, str]):
        self.cluster, self.peer_settings = cluster, peer_settings
        self.connection = self.connect()

    def connect(self, user: str = "admin", password: str | None = None) -> Any:
        return psycopg.connect(
            self.cluster.dsn(user, password), dbname="lake", autocommit=True, options="-c TimeZone=UTC"
        )

    def run(self, sql: str) -> int:
        return int(self.connection.execute(sql).rowcount)

    def rows(self, sql: str) -> list[Any]:
        return list(self.connection.execute(sql).fetchall())

    def value(self, sql: str) -> Any:
        ((value,),) = self.rows(sql)
        return value

    def error(self, sql: str) -> str:
        try:
            self.run(sql)
        except psycopg.Error as error:
            return f"{error.sqlstate} {error}"
        raise AssertionError(f"no error from {sql}")

    @property
    def peer(self) -> Any:
        return load_catalog("lake", **self.peer_settings)

    def table(self, name: str) -> Any:
        return self.peer.load_table(name if "." in name else "main." + name)

    def files(self, name: str) -> set[str]:
        return {task.file.file_path.removeprefix("file://") for task in self.table(name).scan().plan_files()}


def _s3_settings(address: str) -> dict[str, str]:
    return {
        "s3.endpoint": f"http://{address}",
        "s3.region": "us-east-1",
        "s3.access-key-id": CREDENTIALS["AWS_ACCESS_KEY_ID"],
        "s3.secret-access-key": CREDENTIALS["AWS_SECRET_ACCESS_KEY"],
    }


@contextlib.contextmanager
def _seaweed(directory: Path) -> Iterator[None]:
    """A REST catalog on port 8181 and its S3 on 8333. Its ports are fixed, so it needs a network namespace."""
    directory.mkdir()
    options = [
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=64",
        "-volume.max=50",
    ]
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": directory}

    def has_bucket() -> bool:
        script = (
            b"s3tables.bucket -create -name lake -account 000000000000\ns3tables.bucket -list -account 000000000000\n"
        )
        shell = subprocess.run(
            ["weed", "shell", "-master=127.0.0.1:9333"], input=script, capture_output=True, check=False
        )
        return b"bucket/lake" in shell.stdout

    def listens(port: int) -> bool:
        return f"0100007F:{port:04X} 00000000:0000 0A" in Path("/proc/thread-self/net/tcp").read_text()

    with subprocess.Popen(["weed", "server", "-s3", f"-dir={directory}", *options], **quiet) as server:
        try:
            wait_for(lambda: listens(8181) and listens(8333) and has_bucket(), "SeaweedFS")
            yield
        finally:
            server.kill()


@contextlib.contextmanager
def open_lake(directory: Path, kind: str = "directory", settings: Settings | None = None) -> Iterator[Lake | None]:
    """`kind` is directory, s3, postgres, s3+postgres or rest. None if the machine cannot run that."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, CREDENTIALS))
        ours: dict[str, object] = {"warehouse": str(directory / "warehouse")}
        peer = {"uri": f"sqlite:///{directory}/warehouse/catalog.sqlite", "warehouse": f"file://{directory}/warehouse"}
        if "s3" in kind:
            server = stack.enter_context(contextlib.closing(S3Server(directory / "s3")))
            server.call("PUT", "/bucket")
            ours = {
                "warehouse": "s3://bucket/lake",
                "s3_endpoint": f"http://{server.address}",
                "state_dir": str(directory / "state"),
            }
            peer = {
                "uri": f"sqlite:///{directory}/state/catalog.sqlite",
                "warehouse": "s3://bucket/lake",
                **_s3_settings(server.address),
            }
        if "postgres" in kind:
            ours["catalog"] = peer["uri"] = stack.enter_context(postgresql())
        elif kind == "rest":
            if not stack.enter_context(hosts_on_a_bridge()):
                yield None
                return
            stack.enter_context(_seaweed(directory / "seaweed"))
            ours = {
                "warehouse": "s3://lake",
                "s3_endpoint": "http://127.0.0.1:8333",
                "catalog": "http://127.0.0.1:8181",
                "catalog_prefix": "lake",
            }
            peer = {"uri": "http://127.0.0.1:8181", "prefix": "lake", **_s3_settings("127.0.0.1:8333")}
        lake = Lake(stack.enter_context(Cluster(directory, coordinator={**ours, **(settings or {})})), peer)
        with contextlib.closing(lake.connection):
            yield lake
