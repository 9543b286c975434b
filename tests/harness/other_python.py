"""Runs code in the servers' Python, which has Arrow, the PostgreSQL drivers and a later DuckDB."""

import json
import subprocess
from pathlib import Path
from typing import Any

PYTHON = "python3.12"


def run(code: str, directory: Path, given: object = None) -> Any:
    """The code finds `given` under that name, and may leave an `answer`. Both travel as JSON."""
    program = f"import json, sys\ngiven, answer = json.load(sys.stdin), None\n{code}\njson.dump(answer, sys.stdout)"
    done = subprocess.run(
        [PYTHON, "-c", program], input=json.dumps(given), cwd=directory, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def arrow(code: str, directory: Path) -> Any:
    return run("import pyarrow as pa, pyarrow.dataset as ds, pyarrow.parquet as pq\n" + code, directory)
