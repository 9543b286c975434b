"""Tables in a real REST catalog."""

import http.client
import http.server
import json
import threading
import urllib.parse

import pytest

from tests import test_tables_peers, test_tables_transactions
from tests.harness.cluster import Cluster
from tests.harness.lake import open_lake


@pytest.fixture(scope="module")
def rest(tmp_path_factory):
    """There is only this one: pyiceberg's threads stay in the network namespace that they began in, and two SeaweedFS
    servers would share sockets in /tmp."""
    with open_lake(tmp_path_factory.mktemp("rest"), "rest") as opened:
        yield opened or pytest.skip("needs the privilege to make network namespaces")


@pytest.fixture
def lake(rest):
    yield rest
    for (table,) in rest.rows("SHOW TABLES"):
        rest.run(f"DROP TABLE {table}")


def test_random_writes_and_schema_changes_give_duckdbs_rows(lake):
    test_tables_peers.check_random_sequences(lake, range(3000, 3002))


def test_no_write_is_lost(lake):
    test_tables_transactions.test_no_write_is_lost_to_a_second_cluster_or_an_outside_writer(lake)


class Gate(http.server.BaseHTTPRequestHandler):
    """Stands before the catalog. It wants a login, gives short pages, and fails on request."""

    def answer(self, status, body):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def handle_any(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("content-length", 0)))
        path, _, query = self.path.partition("?")
        if path == "/v1/oauth/tokens":
            form = urllib.parse.parse_qs(body.decode())
            if (form["client_id"], form["client_secret"]) != (["team"], ["a&b"]):
                return self.answer(401, {"error": "invalid_client", "error_description": "unknown client"})
            return self.answer(200, {"access_token": server.token, "token_type": "bearer"})
        if self.headers.get("authorization") != f"Bearer {server.token}":
            return self.answer(401, {"error": {"message": "log in first"}})
        if path == "/v1/config":
            return self.answer(200, {"defaults": {}, "overrides": {"prefix": "lake"}})
        fault = server.faults.pop(0) if server.faults and server.faults[0][0] == self.command else (None, None, True)
        if not fault[2]:
            return self.answer(fault[1], {"error": {"message": "not now"}})
        upstream = http.client.HTTPConnection("127.0.0.1:8181")
        upstream.request(self.command, path, body, {"content-type": "application/json"})
        response = upstream.getresponse()
        content = response.read()
        upstream.close()
        if self.command == "GET" and path.endswith("/tables") and response.status == 200:
            tables, at = json.loads(content)["identifiers"], int(query.removeprefix("pageToken=") or 0)
            content = {"identifiers": tables[at : at + 1], "next-page-token": str(at + 1) if tables[at + 1 :] else None}
        return self.answer(fault[1] or response.status, content)

    do_GET = do_POST = do_DELETE = handle_any


def test_logins_pages_and_failures(lake, tmp_path):
    for name in "abc":
        lake.run(f"CREATE TABLE {name} AS SELECT 0 AS n")
    gate = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Gate)
    gate.token, gate.faults = "first", []
    threading.Thread(target=gate.serve_forever, daemon=True).start()
    credential = tmp_path / "credential"
    settings = {key: lake.cluster.coordinator.config[key] for key in ("warehouse", "s3_endpoint")}
    settings |= {"catalog": f"http://127.0.0.1:{gate.server_port}", "catalog_credential_file": str(credential)}
    with gate, Cluster(tmp_path, 1, settings) as cluster:
        for text, cause in (("wrong", "log in first"), ("team:wrong", "unknown client")):
            credential.write_text(text)
            assert cause in cluster.error("FROM lake.a")
        for text in ("first\n", "team:a&b\n"):
            credential.write_text(text)
            assert cluster.csv("USE lake; SHOW TABLES") == "name\na\nb\nc\n"
        assert "Permission Error" in cluster.error(f"FROM read_text('{credential}')")
        # Each is a method, the status that it gets, and whether the catalog has acted on it.
        faults = [
            ("GET", 503, False),
            ("POST", 409, False),
            ("POST", 429, False),
            ("POST", 500, False),
            ("POST", 504, True),
        ]
        for fault in faults:
            gate.faults = [fault]
            cluster.run("UPDATE lake.a SET n = n + 1")
            assert not gate.faults
        gate.faults = [("POST", 403, False)]
        assert "not now" in cluster.error("UPDATE lake.a SET n = 100")
        assert lake.value("FROM a") == len(faults)
        gate.faults = [("POST", 404, False)]
        assert "several tables" in cluster.error("BEGIN; DELETE FROM lake.b; DELETE FROM lake.c; COMMIT")
        assert lake.rows("FROM b, c") == [(0, 0)]
        gate.shutdown()
