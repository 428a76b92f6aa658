"""Copies a PostgreSQL table into Iceberg and follows its changes, beside psql, dlt and pg_recvlogical.

Fails if any copy differs from the source. A missed target is only reported.
"""

import argparse
import os
import shutil
import sys
from pathlib import Path

from support.loopback import HOST
from support.postgres import PostgresDatabase

from bench.contenders import BENCH, PROGRAM, Command, Measurement, output_bytes, scratch_folder, time_process
from bench.database_orders import change_orders, database_of_orders, require_copy, source_totals
from bench.results import Result, print_figures, print_results

DLT_PYTHON = BENCH.parent / ".deps" / "dlt" / "bin" / "python"


def url_of(database: PostgresDatabase) -> str:
    return f"postgresql://postgres@{HOST}:{database.server.port}/{database.name}?sslmode=disable"


def create_job(database: PostgresDatabase, home: Path, mode: str) -> Command:
    script = home.with_suffix(".sql")
    script.write_text(f"{database.connection()} CREATE JOB j MODE = {mode} AS COPY FROM src TABLE = 'orders' INTO db.t")
    return [PROGRAM, "--home", home, "run", script]


def compare_copies(database: PostgresDatabase, scratch: Path, repeats: int, back_ends: list[str]) -> list[Result]:
    folder, expected = scratch / "copy", source_totals(database)
    commands: dict[str, Command] = {
        "Freshet": create_job(database, folder, "FULL"),
        "psql": [database.server.tool("psql"), url_of(database), "-o", os.devnull, "-c", "COPY orders TO STDOUT"],
    }
    for back_end in back_ends:
        commands[f"dlt, {back_end}"] = [DLT_PYTHON, BENCH / "database_with_dlt.py", url_of(database), folder, back_end]
    results = [Result(name, []) for name in commands]
    for repeat in range(repeats):
        print(f"Copies, round {repeat + 1} of {repeats}", file=sys.stderr)
        for result in results:
            seconds, peak_bytes = time_process(result.name, commands[result.name])
            result.runs.append(Measurement(seconds, peak_bytes, output_bytes(folder / "warehouse")))
            if result.name != "psql":
                require_copy(result.name, folder / "warehouse", expected)
                shutil.rmtree(folder)
    return results


def compare_captures(database: PostgresDatabase, scratch: Path, repeats: int, changes: int) -> list[Result]:
    home = scratch / "mirror"
    catch_up = create_job(database, home, "CDC")
    time_process("Freshet", catch_up)
    database.execute("CREATE PUBLICATION drained FOR TABLE orders")
    database.execute("SELECT pg_create_logical_replication_slot('drained', 'pgoutput')")
    drain: Command = [database.server.tool("pg_recvlogical"), "-d", url_of(database), "--slot=drained", "--start"]
    drain += ["--file", os.devnull, "--fsync-interval=0", "-o", "proto_version=1", "-o", "publication_names=drained"]
    results = [Result("Freshet, changes", []), Result("pg_recvlogical", [])]
    for repeat in range(repeats):
        print(f"Changes, round {repeat + 1} of {repeats}", file=sys.stderr)
        # So that neither has to decode the last round's log again.
        for _ in range(2):
            with database.server.connect(database.name) as admin:
                admin.execute("CHECKPOINT")
            database.execute("SELECT pg_replication_slot_advance('drained', pg_current_wal_flush_lsn())")
            time_process("Freshet", catch_up)
        change_orders(database, changes)
        end = database.value("SELECT pg_current_wal_flush_lsn()")
        for result, command in zip(results, (catch_up, [*drain, f"--endpos={end}"]), strict=True):
            result.runs.append(Measurement(*time_process(result.name, command), 0))
    require_copy("Freshet", home / "warehouse", source_totals(database))
    return results


def print_targets(copies: list[Result], captures: list[Result]) -> None:
    ours, psql, *dlts = copies
    of_psql, of_drain = psql.seconds / ours.seconds, captures[1].seconds / captures[0].seconds
    against_dlt = min(dlt.seconds for dlt in dlts) / ours.seconds
    print_figures(
        ("Copy, against psql's rate", f"{of_psql:.0%}", "at least 70%", of_psql >= 0.7),
        ("Copy, against the fastest dlt", f"{against_dlt:.2f} times", "at least 3.0", against_dlt >= 3),
        ("Copy, peak memory", f"{ours.peak_mb:.0f} MB", "under 512 MB", ours.peak_mb < 512),
        ("Changes, against pg_recvlogical's rate", f"{of_drain:.0%}", "at least 50%", of_drain >= 0.5),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000, help="in the table (default: %(default)s)")
    parser.add_argument("--changes", type=int, default=1_000_000, help="in each round (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs of each contender (default: %(default)s)")
    parser.add_argument("--dlt", nargs="+", default=["connectorx", "connectorx-stream"], help="also: pyarrow")
    arguments = parser.parse_args()
    if min(arguments.rows, arguments.changes, arguments.repeats) < 1:
        parser.error("there must be a row, a change and a repeat")

    with (
        scratch_folder() as scratch,
        database_of_orders(arguments.rows) as database,
    ):
        print(f"{arguments.rows:,} rows and {arguments.changes:,} changes, on {len(os.sched_getaffinity(0))} cores.")
        copies = compare_copies(database, scratch, arguments.repeats, arguments.dlt)
        captures = compare_captures(database, scratch, arguments.repeats, arguments.changes)
    print_results(copies + captures)
    print_targets(copies, captures)
    print("\nEvery copy has the source's totals.")


if __name__ == "__main__":
    main()
