"""Times a run that finds nothing new in a folder of many loaded files, beside a listing of those files."""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

from bench.contenders import PROGRAM, Command, freshet_command, scratch_folder, time_process
from bench.results import print_figures

FILES_PER_FOLDER = 1000


def benchmark(scratch: Path, files: int, repeats: int) -> None:
    source, home = scratch / "source", scratch / "home"
    for number in range(files):
        folder = source / f"{number // FILES_PER_FOLDER:04}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"events-{number:08}.json").write_text(f'{{"id": {number}}}\n')
    first_load, _ = time_process("The first load", freshet_command(source, home))
    commands: dict[str, Command] = {
        # A size and a time are what tells a changed file, so the listing has them too.
        "find, with sizes and times": ["find", source, "-type", "f", "-fprintf", "/dev/null", "%p %s %T@\n"],
        "freshet run": [PROGRAM, "--home", home, "run"],
    }
    rounds = [[time_process(name, command)[0] for name, command in commands.items()] for _ in range(repeats)]
    listing, idle = map(statistics.median, zip(*rounds, strict=True))

    query = "SELECT count(*) AS n, count(DISTINCT id) AS d FROM shop.orders_raw"
    counts = subprocess.check_output([PROGRAM, "--home", home, "sql", "--format", "csv", query], text=True).split()[1]
    if counts != f"{files},{files}":
        sys.exit(f"The table has {counts} rows and ids, and not {files} of each.")
    print(f"The table holds each of {files:,} files once. To load them took {first_load:.1f} s.")
    print(f"To list them takes {listing:.3f} s, and a run with nothing new {idle:.3f} s.")
    print_figures(("That run against the listing", f"{idle / listing:.2f} times", "under 2", idle < 2 * listing))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000, help="in the folder (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=9, help="timed runs of each (default: %(default)s)")
    arguments = parser.parse_args()
    with scratch_folder() as scratch:
        benchmark(scratch, arguments.files, arguments.repeats)


if __name__ == "__main__":
    main()
