"""Looking at directories that daemons are changing. `Path.glob` raises if one vanishes under it."""

import contextlib
import glob
from pathlib import Path


def matching(root: Path, pattern: str) -> list[Path]:
    return sorted(root / name for name in glob.glob(pattern, root_dir=root, recursive=True, include_hidden=True))


def file_sizes(root: Path) -> dict[Path, int]:
    sizes = {}
    for path in matching(root, "**"):
        with contextlib.suppress(FileNotFoundError):
            if path.is_file():
                sizes[path] = path.stat().st_size
    return sizes
