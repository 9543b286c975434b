"""What S3's delay adds to each kind of request that a job makes."""

from functools import partial

from bench.conditions import CONDITIONS, Site
from bench.measure import Options, data_set, medians, report, submit
from tests.harness import tpc


def _scripts(site: Site) -> dict[str, tuple[list[str], dict[str, object]]]:
    data = data_set(1)
    place = site.place(data)
    lineitem = f"'{place}/lineitem/*.parquet'"
    shuffle = f"""SELECT count(*), max(n) FROM (SELECT l_partkey, l_suppkey, count(*) AS n, max(l_comment) AS c
                  FROM {lineitem} GROUP BY ALL) WHERE c > ''"""
    write = f"""COPY (SELECT *, o_custkey % 200 AS p FROM '{place}/orders/*.parquet') TO '{site.output}/parts'
                (FORMAT parquet, PARTITION_BY p, OVERWRITE)"""
    return {
        "TPC-H scale 1 read from S3": (list(tpc.scripts(data, place).values()), {}),
        "A shuffle through a spool on S3": ([shuffle], {"exchange": "spool", "partitions": 16}),
        "Writing 200 partitions to S3": ([write], {}),
    }


def s3_delay(options: Options) -> None:
    def run_all(site: Site, scripts: list[str], settings: dict[str, object]) -> None:
        for script in scripts:
            submit(site.cluster, script, settings)

    with CONDITIONS["slow-s3"]() as slow, CONDITIONS["s3"]() as quick:
        for (what, late), prompt in zip(_scripts(slow).items(), _scripts(quick).values(), strict=True):
            delayed, direct = medians(options.runs, partial(run_all, slow, *late), partial(run_all, quick, *prompt))
            report(
                f"{what}, 25 ms late, over no delay", f"{delayed / direct:.2f} ({delayed:.1f} s, {direct:.1f} s)", "1.5"
            )
