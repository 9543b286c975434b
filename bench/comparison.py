"""Times jobs on Bobbin under each condition and on plain DuckDB, in turns, and checks every answer."""

import contextlib
import math
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.conditions import CONDITIONS, Site, loopback
from bench.measure import Options, medians, note, report, submit
from tests.harness import oracle

DUCKDB, LOOPBACK = "DuckDB", "loopback"


@dataclass(frozen=True)
class Job:
    name: str
    script: str
    # For a script that writes: a query over what it wrote.
    check: str = ""
    # How far off each number of the answer may be, as a share of it.
    tolerance: float = 0
    # DuckDB runs this ahead, untimed. Bobbin pays for it.
    views: str = ""


# A suite's jobs, given where its data is and where to write.
Jobs = Callable[[str, str], list[Job]]
# Seconds by condition, or DUCKDB, and then by job.
Times = dict[str, dict[str, float]]


def _differs_only_in_ties(ours: str, theirs: str, query: str) -> bool:
    """The same rows, with their sort keys in the same order. The keys must be columns of the result."""
    mine, expected = oracle.rows(ours), oracle.rows(theirs)
    keys = set(re.findall(r"\w+", query.rpartition("ORDER BY")[2])) - {"ASC", "DESC"}
    if not keys <= set(expected[0]) or oracle.difference(ours, theirs, ordered=False):
        return False
    columns = [expected[0].index(key) for key in keys]
    return all(a[column] == b[column] for a, b in zip(mine, expected, strict=True) for column in columns)


def _difference(job: Job, ours: str, theirs: str) -> str | None:
    if not job.tolerance:
        difference = oracle.difference(ours, theirs)
        return None if difference and _differs_only_in_ties(ours, theirs, job.script) else difference
    rows = zip(oracle.rows(ours), oracle.rows(theirs), strict=True)
    cells = (pair for mine, expected in rows for pair in zip(mine, expected, strict=True))
    far = [(a, b) for a, b in cells if a != b and not math.isclose(float(a), float(b), rel_tol=job.tolerance)]
    return f"too far apart: {far}" if far else None


def _time_job(reference: Job, placed: Sequence[tuple[Site, Job]], runs: int) -> list[float]:
    """DuckDB's time for `reference`, in a process that is already up, and then each site's for its own copy."""
    answers: list[str] = []
    with oracle.connect(2) as duckdb, tempfile.NamedTemporaryFile() as expected:
        duckdb.execute(reference.views)

        def run_reference() -> None:
            duckdb.begin()
            if (answer := duckdb.sql(reference.script)) is not None:
                answer.write_csv(expected.name)
            duckdb.rollback()

        def run_at(site: Site, job: Job) -> None:
            answers.append(submit(site.cluster, job.views + job.script, site.settings))

        times = medians(runs, run_reference, *(partial(run_at, site, job) for site, job in placed))
        if reference.check:
            answers[:] = [submit(site.cluster, job.check) for site, job in placed]
            duckdb.sql(reference.check).write_csv(expected.name)
        theirs = Path(expected.name).read_bytes().decode()
    for answer in answers:
        difference = _difference(reference, answer, theirs)
        assert difference is None, f"{difference}\n{reference.script}"
    return times


def _ratio(ours: dict[str, float], theirs: dict[str, float]) -> str:
    ratio, worst = max((ours[name] / theirs[name], name) for name in ours)
    mine, other = sum(ours.values()), sum(theirs.values())
    return f"{mine / other:.2f} ({mine:.1f} s, {other:.1f} s); worst {worst}, {ratio:.2f}"


def beside_duckdb(title: str, data: Path, jobs: Jobs, options: Options, target: str) -> Times:
    for path in data.rglob("*.*"):
        path.read_bytes()  # Into the page cache, for all.
    conditions = [name for name in CONDITIONS if name in options.conditions]
    times: Times = {name: {} for name in (DUCKDB, *conditions, LOOPBACK)}
    with contextlib.ExitStack() as stack:
        sites = [stack.enter_context(start()) for start in (*(CONDITIONS[name] for name in conditions), loopback)]
        references = jobs(str(data), stack.enter_context(tempfile.TemporaryDirectory()))
        for reference, *copies in zip(
            references, *(jobs(each.place(data), each.output) for each in sites), strict=True
        ):
            if re.search(options.only, reference.name):
                seconds = _time_job(reference, list(zip(sites, copies, strict=True)), options.runs)
                for name, time in zip(times, seconds, strict=True):
                    times[name][reference.name] = time
                note(f"{reference.name}: " + ", ".join(f"{name} {times[name][reference.name]:.3f} s" for name in times))
    report(f"{title}, over DuckDB", _ratio(times[LOOPBACK], times[DUCKDB]), target)
    for name in conditions:
        report(f"{title}, {name}, over DuckDB", _ratio(times[name], times[DUCKDB]))
        report(f"{title}, {name}, over loopback", _ratio(times[name], times[LOOPBACK]))
    if {"s3", "slow-s3"} <= set(conditions):
        report(f"{title}, slow-s3, over s3", _ratio(times["slow-s3"], times["s3"]), "1.5")
    return times
