"""Runs clang-tidy on each C++ source that has changed, headers included, since it last passed. Build first.

It also leaves compile_commands.json, for editors.
"""

import concurrent.futures
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).absolute().parents[1]
TRIPLE = "x86_64-conda-linux-gnu"


def bazel(*arguments: str) -> str:
    return subprocess.check_output(["./bazelw", *arguments], text=True, stderr=subprocess.DEVNULL)


def sources_in(unit: str) -> list[str]:
    """Checking a unity file's sources one by one also shows that each includes what it needs."""
    if unit.endswith(".unity.cc"):
        return re.findall(r'"(.+)"', Path(unit).read_text())
    return [] if unit.startswith("bazel-out/") else [unit]


def compile_commands() -> dict[str, list[str]]:
    output_base = bazel("info", "output_base").strip()
    query = bazel("aquery", 'mnemonic("CppCompile", //...)', "--output=jsonproto", "--noinclude_artifacts")
    toolchain = [f"--target={TRIPLE}", f"--gcc-toolchain={sys.prefix}", f"--sysroot={sys.prefix}/{TRIPLE}/sysroot"]
    commands = {}
    for action in json.loads(query)["actions"]:
        words = [word for word in action["arguments"] if not word.startswith(("-fno-canonical", "-W"))]
        words = [f"{output_base}/{word}" if word.startswith("external/") else word for word in words]
        unit = words[words.index("-c") + 1]
        for source in sources_in(unit):
            commands[source] = [source if word == unit else word for word in words] + toolchain
    return commands


@functools.cache
def digest_of(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


def check(source: str, command: list[str], passed: Path) -> str:
    """Returns the findings."""
    read = Path(command[command.index("-MF") + 1]).read_text().split()
    # The environment's own files are pinned by its name, which is in `passed`.
    ours = sorted(path for path in read[1:] if path.endswith(".h") and not path.startswith(("/", "external/")))
    stamp = passed / hashlib.sha256(b"".join(map(digest_of, [".clang-tidy", source, *ours]))).hexdigest()
    if stamp.exists():
        return ""
    result = subprocess.run(["clang-tidy", "--quiet", "-p", ".", source], capture_output=True, text=True, check=False)
    if result.returncode == 0:
        stamp.touch()
    return result.stdout + result.stderr if result.returncode else ""


def main() -> int:
    os.chdir(ROOT)
    commands = compile_commands()
    entries = [{"directory": str(ROOT), "file": source, "arguments": words} for source, words in commands.items()]
    Path("compile_commands.json").write_text(json.dumps(entries, indent=1))
    passed = Path(sys.prefix, "tidy-passed")
    passed.mkdir(exist_ok=True)
    failures = 0
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        for findings in filter(None, pool.map(lambda entry: check(entry[0], entry[1], passed), commands.items())):
            print(findings, flush=True)
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
