"""Loads other inputs than the plain orders with Freshet and DuckDB, and prints the figures against the targets.

Fails if an output does not hold exactly the input's rows, or its flat columns' types. A missed target is only reported.
"""

import argparse
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from bench.contenders import BENCH, PROGRAM, Contender, duckdb_at_level_1, python_command, scratch_folder, totals_of
from bench.results import MB, compare, print_figures, print_results
from bench.shape_data import SALES_COLUMNS


@dataclass(frozen=True)
class Shape:
    title: str
    least_speed: float
    content_type: str
    duckdb_reader: str  # `@` stands for the files.
    columns: str = ""  # Those that the table declares.


SHAPES = {
    "gzip": Shape("Orders in gzip", 2, "JSON", "read_json(@)"),
    "escaped": Shape("Orders with escapes", 2, "JSON", "read_json(@)"),
    # By default DuckDB would make one column of maps.
    "sparse": Shape(
        "Sparse events", 2, "JSON", "read_json(@, field_appearance_threshold = 0, map_inference_threshold = -1)"
    ),
    "flat": Shape("Flat messages", 2, "JSON", "read_json(@)"),
    "csv": Shape(
        "CSV",
        1.5,
        "CSV",
        f"""read_csv(@, header = true, auto_detect = false, quote = '"', columns = {SALES_COLUMNS})""",
        ", ".join(f"{name} {kind}" for name, kind in SALES_COLUMNS.items()),
    ),
    "parquet": Shape("Orders in Parquet", 1.5, "PARQUET", "read_parquet(@)"),
}


def contenders_for(shape: Shape, script: Path) -> list[Contender]:
    plain = (BENCH / "load_with_freshet.sql").read_text()
    script.write_text(plain.replace("()", f"({shape.columns})").replace("JSON", shape.content_type))
    duckdb = python_command("load_with_duckdb.py")
    return [
        Contender(
            "Freshet", lambda source, output: [PROGRAM, "--home", output, "run", "--var", f"source={source}", script]
        ),
        Contender("DuckDB", lambda source, output: duckdb(source, output, shape.duckdb_reader)),
        duckdb_at_level_1(shape.duckdb_reader),
    ]


def benchmark(names: list[str], scratch: Path, scale: float, repeats: int) -> None:
    results, figures = [], []
    for name in names:
        shape, source = SHAPES[name], scratch / name
        subprocess.run([sys.executable, "-m", "bench.shape_data", name, source, str(scale)], check=True)
        expected = totals_of(source, shape.duckdb_reader)
        megabytes = sum(path.stat().st_size for path in source.iterdir()) / MB
        print(f"{shape.title}: {expected['rows']:,} rows, {megabytes:.0f} MB.", flush=True)
        ours, theirs, at_level_1 = compare(
            contenders_for(shape, scratch / "load.sql"), source, scratch / "output", expected, repeats
        )
        shutil.rmtree(source)

        results += [replace(result, name=f"{shape.title}, {result.name}") for result in (ours, theirs, at_level_1)]
        speed, size = theirs.seconds / ours.seconds, ours.output_mb / theirs.output_mb
        figures += [
            (
                f"{shape.title}: speed",
                f"{speed:.2f} times",
                f"at least {shape.least_speed}",
                speed >= shape.least_speed,
            ),
            (f"{shape.title}: size", f"{size:.2f} times", "at most 1.2", size <= 1.2),
            (f"{shape.title}: peak memory", f"{ours.peak_mb:.0f} MB", "under 384 MB", ours.peak_mb < 384),
        ]
    print_results(results)
    print_figures(*figures)
    print("\nEvery output holds its input's rows and totals.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=5, help="timed runs of each contender (default: %(default)s)")
    arguments = parser.parse_args()
    with scratch_folder() as scratch:
        benchmark(arguments.shapes, scratch, arguments.scale, arguments.repeats)


if __name__ == "__main__":
    main()
