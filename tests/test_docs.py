"""The manual's commands, run as they are printed but for their addresses and directories."""

import os
import re
import signal
import subprocess

from tests.harness.cluster import BOBBIN, ROOT, loopback_address
from tests.harness.data import make_r
from tests.harness.processes import PATIENCE

# Stand-ins for what needs root or systemd. A unit's own ExecStart line starts its daemon.
MACHINE = r"""
sudo() { if [[ $1 == -u ]]; then shift 2; fi; "$@"; }
useradd() { :; }
systemctl() { $(sed -n "s|^ExecStart=||; T; s|/opt/|$PWD/opt/|; s|/var/|$PWD/var/|; p" "units/$3.service") & }
"""


def commands_in(page, heading):
    section = (ROOT / page).read_text().partition(heading)[2].partition("\n## ")[0]
    return "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))


def run(script, directory, replacements):
    for old, new in replacements.items():
        assert old in script
        script = script.replace(old, new)
    with (directory / "output").open("w+") as output:
        shell = subprocess.Popen(
            ["bash", "-e", "-c", script + "kill -INT $(jobs -p); wait"],
            cwd=directory,
            stdout=output,
            env={**os.environ, "HOME": str(directory)},
            start_new_session=True,
        )
        try:
            assert shell.wait(2 * PATIENCE) == 0
        finally:
            subprocess.run(["kill", f"-{signal.SIGKILL}", "--", f"-{shell.pid}"], capture_output=True, check=False)
    return (directory / "output").read_text()


def test_the_deployment_page_leads_to_an_answer(release, tmp_path):
    make_r(tmp_path)
    (tmp_path / "units").mkdir()
    replacements = {
        "tools/package.sh": f"ln -s {release}/out.tar.gz",
        "/opt/bobbin": "$PWD/opt/bobbin",
        "/var/lib/bobbin": "$PWD/var/lib/bobbin",
        "/etc/systemd/system/": "units",
        "10.0.0.1": loopback_address(),
        "=secret": "=var/lib/bobbin/secret",
        "/data": "r",
    }
    assert "1000000" in run(MACHINE + commands_in("docs/deploy.md", "## Three machines"), tmp_path, replacements)


def test_the_readmes_cluster_runs_the_examples_and_answers_curl(tmp_path):
    host = loopback_address()
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    script = commands_in("README.md", "For a cluster that stays up") + commands_in("docs/cli.md", "## REST API")
    (python,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    script += f"python3.12 <<'END'\n{python}END\n"
    replacements = {
        "$PWD/bazel-bin/cli": str(BOBBIN.parent),
        "127.0.0.1": host,
        "init ~/bobbin": f"init ~/bobbin --host {host}",
        "cat secret": "cat ~/bobbin/secret",
    }
    output = run(script, tmp_path, replacements)
    assert "1000000000" in output and "499500" in output
    assert "/search" in output and '"state":"RUNNING"' in output
