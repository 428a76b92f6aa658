"""Calls a job's PYTHON_FUNCTION for Freshet, which is at the other end of the socket that is its standard input.

The first two messages are the function's code and name, and each further one is a batch as an Arrow stream. Each
request is answered by two messages: what went wrong, which is empty if nothing did, and the resulting batch.
"""

from __future__ import annotations

import os
import socket
import sys
import traceback
import types
from collections.abc import Callable
from typing import Any

ROW = "$row"
CODE_NAME = "PYTHON_FUNCTION"
LENGTH_BYTES = 8


class Misuse(Exception):
    pass


def load(code: str, name: str) -> Callable[[Any], Any]:
    try:
        import pyarrow  # noqa: F401
    except ImportError:
        raise Misuse(f"needs pyarrow, which {sys.executable} lacks. Install it, or set INTERPRETER.") from None
    module = sys.modules["freshet_function"] = types.ModuleType("freshet_function")
    exec(compile(code, CODE_NAME, "exec"), module.__dict__)
    function = getattr(module, name, None)
    if not callable(function):
        raise Misuse(f"has no function named {name}. Set NAME.")
    return function  # type: ignore[no-any-return]


def is_among(table: Any, name: str, values: Any) -> bool:
    return table.schema.get_field_index(name) >= 0 and bool(table[name].equals(values))


def call(function: Callable[[Any], Any], stream: bytes) -> bytes:
    """The result has `$row` last, and marks the columns that are as they were given."""
    import pyarrow
    import pyarrow.compute

    given = pyarrow.ipc.open_stream(stream).read_next_batch()
    result = function(given)
    if isinstance(result, pyarrow.RecordBatch):
        result = pyarrow.Table.from_batches([result])
    if not isinstance(result, pyarrow.Table):
        raise Misuse(f"must return a pyarrow RecordBatch or Table, and returned {type(result).__name__}.")
    if ROW in result.column_names:
        rows = result[ROW].cast(pyarrow.int64())
        is_given = pyarrow.compute.is_in(rows, given[ROW])
        if len(rows.unique()) != len(rows) or not pyarrow.compute.all(is_given, min_count=0).as_py():
            raise Misuse(f"returned a {ROW} twice, or one that it was not given. A record gives one row at most.")
        result = result.drop_columns([ROW])
    elif result.num_rows == given.num_rows:
        rows = given[ROW]
    else:
        raise Misuse(f"returned {result.num_rows} rows for {given.num_rows}. To drop rows, keep the column {ROW}.")
    before = pyarrow.Table.from_batches([given]).take(pyarrow.compute.index_in(rows, given[ROW]))
    fields = [
        field.with_metadata({"unchanged": ""} if is_among(before, field.name, values) else {})
        for field, values in zip(result.schema, result.columns)  # noqa: B905
    ]
    result = pyarrow.table([*result.columns, rows], schema=pyarrow.schema([*fields, (ROW, pyarrow.int64())]))
    answer = pyarrow.BufferOutputStream()
    with pyarrow.ipc.new_stream(answer, result.schema) as writer:
        writer.write_table(result)
    return bytes(answer.getvalue())


def describe(error: BaseException) -> str:
    """Completes "The PYTHON_FUNCTION ..."."""
    if isinstance(error, Misuse):
        return str(error)
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == CODE_NAME]
    return f"raised {type(error).__name__}{f' at line {lines[-1]}' if lines else ''}: {error}"


def main() -> None:
    channel = socket.socket(fileno=os.dup(0)).makefile("rwb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def receive() -> bytes:
        length = channel.read(LENGTH_BYTES)
        if not length:
            sys.exit()
        return channel.read(int.from_bytes(length, "little"))

    def answer(problem: str, result: bytes = b"") -> None:
        sys.stdout.flush()
        for message in (problem.encode(errors="replace"), result):
            channel.write(len(message).to_bytes(LENGTH_BYTES, "little"))
            channel.write(message)
        channel.flush()

    code, name = receive().decode(), receive().decode()
    try:
        function = load(code, name)
    except Exception as error:
        return answer(describe(error))
    answer("")
    while True:
        stream = receive()
        try:
            result = call(function, stream)
        except Exception as error:
            answer(describe(error))
        else:
            answer("", result)


if __name__ == "__main__":
    main()
