"""A real S3 server on loopback, and a proxy that makes it unreliable."""

import contextlib
import hashlib
import hmac
import http.client
import os
import re
import socket
import socketserver
import subprocess
import threading
import time
from pathlib import Path
from urllib.parse import quote, urlencode

from tests.harness.cluster import loopback_address
from tests.harness.processes import PATIENCE, wait_for

CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": "test-access-key",
    "AWS_SECRET_ACCESS_KEY": "test-secret-key",
    "AWS_EC2_METADATA_DISABLED": "true",
}


class S3Server:
    def __init__(self, directory: Path):
        self.host = loopback_address()
        self.address = f"{self.host}:9000"
        environment = {
            **os.environ,
            "MINIO_ROOT_USER": CREDENTIALS["AWS_ACCESS_KEY_ID"],
            "MINIO_ROOT_PASSWORD": CREDENTIALS["AWS_SECRET_ACCESS_KEY"],
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_CI_CD": "on",
            "HOME": str(directory),
        }
        command = ["minio", "server", "--quiet", "--address", self.address, str(directory / "objects")]
        self.process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)

        def is_ready() -> bool:
            with contextlib.suppress(OSError, AssertionError):
                return bool(self.call("GET", "/"))
            return False

        wait_for(is_ready, "the S3 server")

    def close(self) -> None:
        self.process.kill()
        self.process.wait()

    def call(self, method: str, path: str, body: bytes = b"", **query: str) -> bytes:
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        headers = {"host": self.address, "x-amz-content-sha256": "UNSIGNED-PAYLOAD", "x-amz-date": stamp}
        target, parameters = quote(path), urlencode(sorted(query.items()), quote_via=quote)
        names, scope = ";".join(headers), f"{stamp[:8]}/us-east-1/s3/aws4_request"
        lines = [method, target, parameters, *(f"{k}:{v}" for k, v in headers.items()), "", names, "UNSIGNED-PAYLOAD"]
        digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
        key = b"AWS4" + CREDENTIALS["AWS_SECRET_ACCESS_KEY"].encode()
        for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{stamp}\n{scope}\n{digest}"]:
            key = hmac.digest(key, part.encode(), "sha256")
        credential = f"{CREDENTIALS['AWS_ACCESS_KEY_ID']}/{scope}"
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={credential}, SignedHeaders={names}, Signature={key.hex()}"
        )
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=PATIENCE)) as connection:
            connection.request(method, f"{target}?{parameters}", body, headers)
            response = connection.getresponse()
            answer = response.read()
        assert response.status < 300, answer
        return answer

    def keys(self, bucket: str, prefix: str = "", **query: str) -> list[str]:
        return re.findall(r"<Key>(.*?)</Key>", self.call("GET", f"/{bucket}", b"", prefix=prefix, **query).decode())

    def abort_uploads(self, bucket: str) -> None:
        listing = self.call("GET", f"/{bucket}", b"", uploads="").decode()
        for key, upload in re.findall(r"<Key>(.*?)</Key>.*?<UploadId>(.*?)</UploadId>", listing):
            self.call("DELETE", f"/{bucket}/{key}", b"", uploadId=upload)

    def upload(self, directory: Path, place: str) -> None:
        for path in directory.glob("**/*.*"):
            self.call("PUT", f"/{place}/{path.relative_to(directory)}", path.read_bytes())

    def download(self, bucket: str, prefix: str, directory: Path) -> None:
        for key in self.keys(bucket, prefix):
            (directory / key).parent.mkdir(parents=True, exist_ok=True)
            (directory / key).write_bytes(self.call("GET", f"/{bucket}/{key}"))


class _Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, server: S3Server, relay: type[socketserver.BaseRequestHandler]):
        super().__init__((server.host, 0), relay)
        self.upstream = (server.host, 9000)
        self.address = f"{server.host}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Forwarder(socketserver.BaseRequestHandler):
    """One connection of a proxy. Subclasses say what becomes of requests, and may change what becomes of answers."""

    server: _Proxy

    def handle(self) -> None:
        with socket.create_connection(self.server.upstream) as upstream, contextlib.suppress(OSError):
            for end in (upstream, self.request):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self.answer, args=(upstream,), daemon=True).start()
            while (piece := self.request.recv(1 << 20)) and self.admits(piece):
                upstream.sendall(piece)

    def admits(self, piece: bytes) -> bool:
        """False ends the connection."""
        raise NotImplementedError

    def answer(self, upstream: socket.socket) -> None:
        buffer = memoryview(bytearray(1 << 20))
        with contextlib.suppress(OSError):
            while size := upstream.recv_into(buffer):
                self.request.sendall(buffer[:size])


def _begins_request(piece: bytes) -> bool:
    return bool(re.match(rb"[A-Z]+ /\S* HTTP/1.1\r\n", piece))


def _slow_down(request: bytes) -> bytes:
    body = b"<Error><Code>SlowDown</Code><Message>Slow down.</Message></Error>"
    head = b"HTTP/1.1 503 Slow Down\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % len(body)
    return head if request.startswith(b"HEAD") else head + body


class OutageProxy(_Proxy):
    """Passes on so many requests that complete an upload. From the next, it answers all with 503 until `mend`."""

    def __init__(self, server: S3Server, completions: int):
        self.completions_left = completions
        self.is_out, self.lock = threading.Event(), threading.Lock()
        super().__init__(server, _Refuser)

    def refuses(self, request: bytes) -> bool:
        with self.lock:
            if re.match(rb"POST /\S*uploadId=", request):
                if self.completions_left == 0:
                    self.is_out.set()
                self.completions_left -= 1
            return self.is_out.is_set()

    def mend(self) -> None:
        self.is_out.clear()


class _Refuser(_Forwarder):
    server: OutageProxy

    def admits(self, piece: bytes) -> bool:
        # Requests come many at once, and one that was let in goes through whole.
        if not (_begins_request(piece) and self.server.refuses(piece)):
            return True
        self.request.sendall(_slow_down(piece))
        # Closing with some of the request unread would reset the connection, and lose the answer.
        while self.request.recv(1 << 16):
            pass
        return False


class WithholdingProxy(_Proxy):
    """Passes on the requests that match, but never their answers."""

    def __init__(self, server: S3Server, pattern: bytes):
        self.pattern = pattern
        self.withheld = threading.Event()
        super().__init__(server, _Withholder)


class _Withholder(_Forwarder):
    server: WithholdingProxy
    withholds = False

    def admits(self, piece: bytes) -> bool:
        self.withholds |= bool(re.match(self.server.pattern, piece))
        return True

    def answer(self, upstream: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while piece := upstream.recv(1 << 16):
                if not self.withholds:
                    self.request.sendall(piece)
                elif not piece.startswith(b"HTTP/1.1 100"):
                    self.server.withheld.set()


class UnreliableProxy(_Proxy):
    """Throttles every seventh request, and cuts off the answer to every eleventh."""

    def __init__(self, server: S3Server):
        self.requests = 0
        super().__init__(server, _Relay)


class _Relay(_Forwarder):
    server: UnreliableProxy
    cuts = False

    def admits(self, piece: bytes) -> bool:
        if _begins_request(piece):
            self.server.requests += 1
            self.cuts = self.server.requests % 11 == 0
            if self.server.requests % 7 == 0:
                self.request.sendall(_slow_down(piece))
                return False
        return True

    def answer(self, upstream: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while (piece := upstream.recv(1 << 16)) and not self.cuts:
                self.request.sendall(piece)
            self.request.sendall(piece[: len(piece) * 3 // 4])
            self.request.shutdown(socket.SHUT_RDWR)


class DelayingProxy(_Proxy):
    """Holds each request back for so many seconds, and counts them."""

    request_queue_size = 256

    def __init__(self, server: S3Server, seconds: float):
        self.seconds, self.requests = seconds, 0
        super().__init__(server, _Delayer)


class _Delayer(_Forwarder):
    server: DelayingProxy

    def admits(self, piece: bytes) -> bool:
        if _begins_request(piece):
            self.server.requests += 1
            time.sleep(self.server.seconds)
        return True
