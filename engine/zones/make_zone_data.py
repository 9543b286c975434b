"""Prints a header that holds ICU's zone resource, brought up to the environment's tzdata.

ICU's releases lag behind IANA's, and DuckDB's behind both. Only what changed since `RECENT` is taken from tzdata, so
that names and history stay those that DuckDB has.
"""

import ctypes
import itertools
import struct
import subprocess
import sys
import tempfile
import zoneinfo
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

PREFIX = Path(sys.prefix)
RECENT, LAST_LISTED = 2025, 2100
ENTRY_NAME = b"icudt66l/zoneinfo64.res\0"  # DuckDB has ICU 66.
DAY = 86400


class Icu:
    def __init__(self) -> None:
        path = (PREFIX / "lib/libicui18n.so").resolve()
        self.library, self.suffix = ctypes.CDLL(str(path)), "_" + path.name.split(".")[2]

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        function = getattr(self.library, name + self.suffix)
        function.restype = result
        status = ctypes.c_int(0)
        value = function(*arguments, ctypes.byref(status))
        if status.value > 0:
            raise RuntimeError(f"{name} failed with status {status.value}")
        return ctypes.c_void_p(value) if result is ctypes.c_void_p else value

    def read(self, resource: ctypes.c_void_p) -> Any:
        """Strings, bytes, integers, dictionaries and lists. A vector of integers is a tuple."""
        kind, length = self.call("ures_getType", ctypes.c_int, resource), ctypes.c_int()
        if kind == 7:
            return self.call("ures_getInt", ctypes.c_int, resource)
        if kind in (2, 8):
            size = self.call("ures_getSize", ctypes.c_int, resource)
            parts = [self.call("ures_getByIndex", ctypes.c_void_p, resource, at, None) for at in range(size)]
            if kind == 8:
                return [self.read(part) for part in parts]
            return {self.call("ures_getKey", ctypes.c_char_p, part).decode(): self.read(part) for part in parts}
        getter, width = {0: ("ures_getString", 2), 1: ("ures_getBinary", 1), 14: ("ures_getIntVector", 4)}[kind]
        data = ctypes.string_at(
            self.call(getter, ctypes.c_void_p, resource, ctypes.byref(length)), length.value * width
        )
        return data.decode("utf-16-le") if kind == 0 else data if kind == 1 else struct.unpack(f"{length.value}i", data)

    def offsets(self, name: str, instants: list[int]) -> list[tuple[int, int]]:
        """The standard offset and the daylight saving, in seconds."""
        calendar = self.call("ucal_open", ctypes.c_void_p, name.encode("utf-16-le"), len(name), b"en", 1)
        found = []
        for instant in instants:
            self.call("ucal_setMillis", None, calendar, ctypes.c_double(instant * 1000))
            standard, saving = (self.call("ucal_get", ctypes.c_int, calendar, field) // 1000 for field in (15, 16))
            found.append((standard, saving))
        return found


def new_year(year: int) -> int:
    return int(datetime(year, 1, 1, tzinfo=UTC).timestamp())


def offset_in(zone: zoneinfo.ZoneInfo, instant: int) -> tuple[int, int]:
    moment = datetime.fromtimestamp(instant, zone)
    total, saving = (int((part or timedelta()).total_seconds()) for part in (moment.utcoffset(), moment.dst()))
    # ICU has no negative saving.
    return total - max(saving, 0), max(saving, 0)


def changes_in(zone: zoneinfo.ZoneInfo, start: int, end: int) -> list[int]:
    changes = []
    for before, after in itertools.pairwise(range(start, end, 7 * DAY)):
        low, high, old = before, after, offset_in(zone, before)
        if old == offset_in(zone, high):
            continue
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if offset_in(zone, middle) == old else (low, middle)
        changes.append(high)
    return changes


def is_current(icu: Icu, name: str, zone: zoneinfo.ZoneInfo) -> bool:
    start, end = new_year(RECENT), new_year(RECENT + 5)
    instants = [*range(start, end, 91 * DAY), *(at + step for at in changes_in(zone, start, end) for step in (-1, 0))]
    return [sum(pair) for pair in icu.offsets(name, instants)] == [sum(offset_in(zone, at)) for at in instants]


def update(entry: dict[str, Any], zone: zoneinfo.ZoneInfo) -> None:
    """Lists every change up to `LAST_LISTED`. A yearly rule stays only if the zone still has one then."""
    kept = [at for at in entry.get("trans", ()) if at < new_year(RECENT)]
    added = changes_in(zone, max(kept, default=0), new_year(LAST_LISTED))
    types = list(zip(entry["typeOffsets"][::2], entry["typeOffsets"][1::2], strict=True))
    types += sorted({offset_in(zone, at) for at in added} - set(types))
    kept_types = entry.get("typeMap", b"")[: len(entry.get("transPre32", ())) // 2 + len(kept)]
    late = [at for at in added if at >= 2**31]
    entry["typeOffsets"] = tuple(itertools.chain(*types))
    entry["typeMap"] = kept_types + bytes(types.index(offset_in(zone, at)) for at in added)
    entry["trans"] = (*kept, *added[: len(added) - len(late)])
    entry["transPost32"] = tuple(half for at in late for half in struct.unpack(">ii", struct.pack(">q", at)))
    if not late:
        del entry["transPost32"]
    if "finalRule" in entry and added and added[-1] >= new_year(LAST_LISTED - 1):
        entry["finalYear"] = LAST_LISTED
    else:
        for key in ("finalRule", "finalRaw", "finalYear"):
            entry.pop(key, None)


def source_of(value: Any) -> str:
    """In the language of ICU's resource compiler."""
    if isinstance(value, dict):
        return ":table{" + "".join(f'"{key}"{source_of(part)}' for key, part in value.items()) + "}\n"
    if isinstance(value, list):
        return ":array{" + "".join(map(source_of, value)) + "}\n"
    if isinstance(value, tuple):
        return ":intvector{" + ",".join(map(str, value)) + "}\n"
    if isinstance(value, bytes):
        return f':bin{{"{value.hex()}"}}\n'
    return f":int{{{value}}}\n" if isinstance(value, int) else f':string{{"{value}"}}\n'


def package_of(resource: dict[str, Any]) -> bytes:
    """An ICU data package with this one entry."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "zones.txt").write_text(source_of(resource).replace(":table", "zoneinfo64:table(nofallback)", 1))
        subprocess.run([PREFIX / "bin/genrb", "-q", "-s", scratch, "-d", scratch, "zones.txt"], check=True)
        compiled = Path(scratch, "zoneinfo64.res").read_bytes()
    header = struct.pack("<HBBHH4B4s4B4B", 32, 0xDA, 0x27, 20, 0, 0, 0, 2, 0, b"CmnD", 1, 0, 0, 0, 3, 0, 0, 0)
    contents = struct.pack("<III", 1, 12, 48) + ENTRY_NAME
    return header.ljust(32, b"\0") + contents.ljust(48, b"\0") + compiled


def main() -> None:
    zoneinfo.reset_tzpath([str(PREFIX / "share/zoneinfo")])
    version = (PREFIX / "share/zoneinfo/tzdata.zi").read_text().split()[2]
    icu = Icu()
    resource = icu.read(icu.call("ures_openDirect", ctypes.c_void_p, None, b"zoneinfo64"))
    known = zoneinfo.available_timezones()
    for name, entry in zip(resource["Names"], resource["Zones"], strict=True):
        # An integer is a link to another zone.
        if isinstance(entry, dict) and name in known and not is_current(icu, name, zoneinfo.ZoneInfo(name)):
            update(entry, zoneinfo.ZoneInfo(name))
    resource["TZVersion"] = version
    escaped = "".join(f"\\{byte:o}" for byte in package_of(resource))
    print(f'#pragma once\nconstexpr const char* kZoneDataVersion = "{version}";')
    print(f'alignas(16) constexpr char kZonePackage[] = "{escaped}";')


if __name__ == "__main__":
    main()
