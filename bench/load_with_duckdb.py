"""SOURCE OUTPUT [READER [LEVEL]]: converts a folder to plain Parquet files, with no table to commit and no syncs.

READER is a table function, in which `@` stands for the files. By default they are JSON. LEVEL is zstd's.
"""

import sys

import duckdb

if __name__ == "__main__":
    source, output = (argument.replace("'", "''") for argument in sys.argv[1:3])
    [reader, *level] = sys.argv[3:] or ["read_json(@)"]
    compression = f"zstd, COMPRESSION_LEVEL {int(level[0])}" if level else "zstd"
    duckdb.execute(f"""
        SET preserve_insertion_order = false;
        SET enable_progress_bar = false;
        COPY (FROM {reader.replace("@", f"'{source}/*'")}) TO '{output}'
        (FORMAT parquet, COMPRESSION {compression}, PER_THREAD_OUTPUT)
    """)
