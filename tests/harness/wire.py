"""A client of PostgreSQL's protocol that sends exactly what a test tells it to."""

import base64
import hashlib
import hmac
import socket
import struct
from typing import Self

from tests.harness.processes import PATIENCE

Message = tuple[str, bytes]
VERSION_3 = 3 << 16


def text(*words: str) -> bytes:
    return b"".join(word.encode() + b"\0" for word in words)


def message(kind: str, body: bytes = b"") -> bytes:
    return kind.encode() + struct.pack("!I", len(body) + 4) + body


def startup(version: int = VERSION_3, **parameters: str) -> bytes:
    return message("", struct.pack("!I", version) + text(*(word for pair in parameters.items() for word in pair), ""))


def parse(sql: str, name: str = "", types: tuple[int, ...] = ()) -> bytes:
    return message("P", text(name, sql) + struct.pack(f"!H{len(types)}I", len(types), *types))


def bind(*values: bytes, portal: str = "", statement: str = "", sent: int = 0, wanted: int = 0) -> bytes:
    cells = b"".join(struct.pack("!I", len(value)) + value for value in values)
    counts = struct.pack("!HHH", 1, sent, len(values))
    return message("B", text(portal, statement) + counts + cells + struct.pack("!HH", 1, wanted))


def execute(portal: str = "", rows: int = 0) -> bytes:
    return message("E", text(portal) + struct.pack("!I", rows))


SYNC = message("S")


def fields(body: bytes) -> dict[str, str]:
    return {chr(part[0]): part[1:].decode(errors="replace") for part in body.split(b"\0") if part}


def kinds(messages: list[Message]) -> str:
    """Their types, with each error's SQLSTATE."""
    return "".join(f"E({fields(body)['C']})" if kind == "E" else kind for kind, body in messages)


class Wire:
    def __init__(self, host: str):
        self.socket = socket.create_connection((host, 7072), PATIENCE)
        self.input = self.socket.makefile("rb")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.input.close()
        self.socket.close()

    def send(self, *pieces: bytes) -> None:
        self.socket.sendall(b"".join(pieces))

    def receive(self) -> Message | None:
        """Nothing once the server has hung up."""
        try:
            head = self.input.read(5)
            return (chr(head[0]), self.input.read(int.from_bytes(head[1:]) - 4)) if len(head) == 5 else None
        except ConnectionResetError:
            return None

    def until(self, last: str = "Z") -> list[Message]:
        """Or until the server hangs up."""
        messages = []
        while (got := self.receive()) is not None:
            messages.append(got)
            if got[0] == last:
                break
        return messages

    def exchange(self, *pieces: bytes) -> list[Message]:
        self.send(*pieces)
        return self.until()

    def query(self, sql: str) -> list[Message]:
        return self.exchange(message("Q", text(sql)))

    def log_in(self, password: str, version: int = VERSION_3, **parameters: str) -> list[Message]:
        """Returns all but the messages of SCRAM."""
        self.send(startup(version, **{"user": "admin", **parameters}))
        before = self.until("R")[:-1]
        first = "n=,r=nonce"
        self.send(message("p", text("SCRAM-SHA-256") + struct.pack("!I", len(first) + 3) + f"n,,{first}".encode()))
        challenge = self.until("R")[0][1][4:].decode()
        nonce, salt, rounds = (part[2:] for part in challenge.split(","))
        salted = hashlib.pbkdf2_hmac("sha256", password.encode(), base64.b64decode(salt), int(rounds))
        key = hmac.digest(salted, b"Client Key", "sha256")
        final = f"c=biws,r={nonce}"
        signature = hmac.digest(hashlib.sha256(key).digest(), f"{first},{challenge},{final}".encode(), "sha256")
        proof = base64.b64encode(bytes(a ^ b for a, b in zip(key, signature, strict=True))).decode()
        after = self.exchange(message("p", f"{final},p={proof}".encode()))
        return before + [each for each in after if each[0] != "R"]
