"""Headless Chromium, driven through its DevTools protocol over a pipe."""

import base64
import json
import os
import socket
import subprocess
from pathlib import Path
from typing import Any

from tests.harness.processes import PATIENCE, wait_for


class Browser:
    def __init__(self, profile: Path):
        ours, theirs = socket.socketpair()
        ours.settimeout(PATIENCE)
        flags = [
            "--headless",
            "--disable-gpu",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-dev-shm-usage",
            "--no-first-run",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*",
            "--remote-debugging-pipe",
            f"--user-data-dir={profile}",
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
        ]
        # Chromium reads commands from descriptor 3 and answers on 4.
        command = ["sh", "-c", 'exec chromium "$@" 3<&0 4<&0 </dev/null', "sh", *flags]
        self.process = subprocess.Popen(command, stdin=theirs.fileno(), stderr=subprocess.DEVNULL)
        theirs.close()
        self.pipe, self.unread, self.calls, self.session = ours, b"", 0, ""
        self.events: list[dict[str, Any]] = []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        for domain in ("Network", "Runtime"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=1320, height=760, deviceScaleFactor=1, mobile=False)

    def close(self) -> None:
        self.pipe.close()
        self.process.wait(PATIENCE)

    def call(self, method: str, **parameters: object) -> Any:
        self.calls += 1
        session = {"sessionId": self.session} if self.session else {}
        self.pipe.sendall(
            json.dumps({"id": self.calls, "method": method, "params": parameters, **session}).encode() + b"\0"
        )
        while True:
            while b"\0" not in self.unread:
                piece = self.pipe.recv(1 << 20)
                assert piece, "Chromium has gone"
                self.unread += piece
            text, self.unread = self.unread.split(b"\0", 1)
            message = json.loads(text)
            if message.get("id") == self.calls:
                assert "error" not in message, message
                return message["result"]
            self.events.append(message)

    def run(self, script: str) -> Any:
        return self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)["result"].get(
            "value"
        )

    def await_text(self, text: str) -> None:
        shown = "[...document.querySelectorAll('header, main')].map(each => each.textContent).join()"
        wait_for(lambda: text in (self.run(shown) or ""), f"the page to show {text!r}")

    def click(self, label: str) -> None:
        find = f"[...document.querySelectorAll('button, a')].find(each => each.textContent === {json.dumps(label)})"
        wait_for(lambda: self.run(f"window.confirm = () => true; (each => (each?.click(), !!each))({find})"), label)

    def log_in(self, url: str, secret: str) -> None:
        self.call("Page.navigate", url=url)
        self.await_text("Your token")
        self.run(f"document.querySelector('input').value = {json.dumps(secret)}")
        self.click("Open")

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
