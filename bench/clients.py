"""Queries `freshet serve` by PostgreSQL's protocol and by HTTP: from one client while idle, and many while it loads.

Fails if a request does, or if an answer is wrong. A missed target is only reported.
"""

import argparse
import itertools
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

from support.http_api import Api
from support.program import Freshet
from support.serving import Server
from support.sql_clients import TOKEN, SqlPort

from bench.contenders import scratch_folder
from bench.orders import add_size_arguments, write_orders
from bench.results import MB, print_figures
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


Ask = Callable[[str], list[Any]]
Connect = Callable[[SqlPort], AbstractContextManager[Ask]]


@contextmanager
def by_postgres(port: SqlPort) -> Iterator[Ask]:
    with port.connect() as connection:
        yield lambda query: connection.execute(query).fetchall()


@contextmanager
def by_http(port: SqlPort) -> Iterator[Ask]:
    def ask(query: str) -> list[Any]:
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/sql"}
        connection.request("POST", "/api/v1/statements", query, headers)
        outcome = json.load(connection.getresponse())
        if outcome["error"]:
            raise RuntimeError(outcome["error"])
        return list(outcome["results"][0]["rows"])

    with closing(Api(port.server).connection()) as connection:
        yield ask


WAYS: dict[str, Connect] = {"PostgreSQL's protocol": by_postgres, "HTTP": by_http}


def idle_milliseconds(client: AbstractContextManager[Ask]) -> float:
    times = []
    with client as ask:
        for _ in range(IDLE_QUERIES):
            start = time.perf_counter()
            [_] = ask(SMALL_QUERY)
            times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def query_until(client: AbstractContextManager[Ask], first: int, end: float, rows_per_file: int) -> list[float]:
    """A count must never fall, or show a part of a file."""
    times = []
    count = 0
    with client as ask:
        for query in itertools.islice(itertools.cycle(QUERIES), first, None):
            start = time.monotonic()
            if start > end:
                break
            rows = ask(query)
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
    idle = {way: idle_milliseconds(connect(port)) for way, connect in WAYS.items()}

    end = time.monotonic() + arguments.seconds
    with ThreadPoolExecutor(arguments.clients) as pool:
        clients = [
            pool.submit(query_until, connect(port), first, end, rows_per_file)
            for first, connect in zip(range(arguments.clients), itertools.cycle(WAYS.values()))
        ]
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
        *((f"A small idle query by {way}", f"{ms:.1f} ms", "under 20 ms", ms < 20) for way, ms in idle.items()),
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
    with scratch_folder() as scratch:
        write_orders(scratch / "orders", arguments.rows, arguments.files)
        (scratch / "in").mkdir()
        server = Server(Freshet(scratch))
        try:
            port = SqlPort(server, "--memory-limit", f"{arguments.limit_mb}MB")
            benchmark(port, sorted((scratch / "orders").iterdir()), arguments)
        finally:
            server.kill()


if __name__ == "__main__":
    main()
