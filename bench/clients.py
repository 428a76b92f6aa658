"""Queries `freshet serve` by PostgreSQL's protocol: from one client while it is idle, and from many while it loads.

Fails if a request does, or if an answer is wrong. A missed target is only reported.
"""

import argparse
import itertools
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.program import Freshet
from support.serving import Server
from support.sql_clients import SqlPort

from bench.contenders import BENCH
from bench.orders import add_size_arguments, write_orders
from bench.run import MB, print_figures
from bench.usage import usage_of

JOB = """CREATE JOB j CONTENT_TYPE = JSON COMMIT_INTERVAL = 1 SECOND
         AS COPY FROM FILES LOCATION = 'in/' INTO shop.orders;"""
COUNT = "SELECT count(*) FROM shop.orders"
SMALL_QUERY = "SELECT state, orders FROM shop.states WHERE state = 'NY'"
QUERIES = [
    COUNT,
    SMALL_QUERY,
    "SELECT ordertype, sum(nettotal) FROM shop.orders GROUP BY 1",
    "SELECT * FROM shop.orders LIMIT 1000",
    "FROM system.monitoring.jobs",
]
IDLE_QUERIES = 200


def idle_seconds(port: SqlPort) -> list[float]:
    times = []
    with port.connect() as connection:
        for _ in range(IDLE_QUERIES):
            start = time.perf_counter()
            [_] = connection.execute(SMALL_QUERY).fetchall()
            times.append(time.perf_counter() - start)
    return times


def query_until(port: SqlPort, first: int, end: float, rows_per_file: int) -> list[float]:
    """A count must never fall, or show a part of a file."""
    times = []
    count = 0
    with port.connect() as connection:
        for query in itertools.islice(itertools.cycle(QUERIES), first, None):
            start = time.monotonic()
            if start > end:
                break
            rows = connection.execute(query).fetchall()
            times.append(time.monotonic() - start)
            if query == COUNT:
                if rows[0][0] < count or rows[0][0] % rows_per_file:
                    raise RuntimeError(f"The count went from {count} to {rows[0][0]}.")
                count = rows[0][0]
    return times


def benchmark(port: SqlPort, files: list[Path], arguments: argparse.Namespace) -> None:
    freshet, rows_per_file = port.freshet, arguments.rows // arguments.files
    arrivals = (freshet.folder / "in" / f"{number}.json" for number in itertools.count())
    next(arrivals).symlink_to(files[0])
    states = "SELECT customer.address.state, count(*) AS orders FROM shop.orders GROUP BY 1"
    freshet.run(f"{JOB} CREATE TABLE shop.states AS {states};")
    idle = statistics.median(idle_seconds(port)) * 1000

    end = time.monotonic() + arguments.seconds
    with ThreadPoolExecutor(arguments.clients) as pool:
        clients = [pool.submit(query_until, port, first, end, rows_per_file) for first in range(arguments.clients)]
        for file in itertools.islice(itertools.cycle(files), arguments.seconds):
            next(arrivals).symlink_to(file)
            time.sleep(1)
        loaded_meanwhile = freshet.value(COUNT) - rows_per_file
        times = sorted(seconds for client in clients for seconds in client.result())
    freshet.run()
    if freshet.value(COUNT) != (arguments.seconds + 1) * rows_per_file:
        sys.exit("The table does not hold each order once.")

    assert port.server.process
    peak = usage_of(port.server.process.pid).peak_bytes / MB
    print(f"{arguments.clients} clients made {len(times):,} requests, and none failed.")
    print(f"They took {statistics.median(times):.2f} s at the median, and {times[-1]:.2f} s at most.")
    print(f"Meanwhile {loaded_meanwhile:,} of {arguments.seconds * rows_per_file:,} new orders were loaded.")
    print_figures(
        ("A small query on an idle server", f"{idle:.1f} ms", "under 20 ms", idle < 20),
        ("Peak memory", f"{peak:.0f} MB", f"within {arguments.limit_mb} MB", peak <= arguments.limit_mb),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=50, help="that query at once (default: %(default)s)")
    parser.add_argument("--seconds", type=int, default=30, help="in each, a file arrives (default: %(default)s)")
    parser.add_argument("--limit-mb", type=int, default=1000, help="the --memory-limit (default: %(default)s)")
    add_size_arguments(parser)
    arguments = parser.parse_args()
    if arguments.rows % arguments.files:
        parser.error("--rows must be a multiple of --files")
    with tempfile.TemporaryDirectory(prefix="bench-", dir=BENCH.parent / "build") as scratch:
        write_orders(Path(scratch, "orders"), arguments.rows, arguments.files)
        Path(scratch, "in").mkdir()
        server = Server(Freshet(Path(scratch)))
        try:
            port = SqlPort(server, "--memory-limit", f"{arguments.limit_mb}MB")
            benchmark(port, sorted(Path(scratch, "orders").iterdir()), arguments)
        finally:
            server.kill()


if __name__ == "__main__":
    main()
