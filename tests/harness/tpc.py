"""TPC-H and TPC-DS as scripts, over a folder that bench/peers/tpch_data.py made."""

import json
import re
from pathlib import Path


def scripts(data: Path, location: str | None = None) -> dict[str, str]:
    """Each query with a view of every table that it names. The files are at `location`, if not in `data`."""
    tables = json.loads((data / "schema.json").read_text())
    found = {}
    for query in sorted((data / "queries").glob("*.sql")):
        text = query.read_text()
        named = [table for table in tables if re.search(rf"\b{table}\b", text)]
        views = (f"CREATE VIEW {table} AS FROM '{location or data}/{table}/*.parquet';\n" for table in named)
        found[query.stem] = "".join(views) + text
    return found
