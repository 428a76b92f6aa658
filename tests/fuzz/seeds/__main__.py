"""Writes each fuzz target's first inputs and its dictionary: `python -m seeds FOLDER [PUBLIC_FILES]`."""

import hashlib
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from seeds import avro, hudi, messages, parquet, public, replication, statements, text
from seeds.encoding import SEPARATOR

# For each target: its seeds, and the sources whose string literals are its dictionary.
TARGETS = {
    "sql": (statements.scripts, ["sql/*parser.cc", "engine/lowering/*.cc", "engine/time_travel.cc"]),
    "json": (text.json_files, ["formats/json/*.cc"]),
    "text": (text.text_inputs, ["formats/csv/*.cc", "formats/schema/convert.cc", "engine/functions/time_pattern.cc"]),
    "avro": (avro.inputs, ["formats/avro/*.cc"]),
    "parquet": (parquet.files, []),
    "hudi_log": (hudi.logs, ["formats/avro/schema.cc", "hudi/log_*.cc", "hudi/schema.h"]),
    "hfile": (hudi.hfiles, ["hudi/metadata/hfile.cc"]),
    "messages": (messages.inputs, ["connectors/streams/message_chunk.cc", "connectors/streams/schema_registry.cc"]),
    "pgoutput": (replication.pgoutput, ["connectors/postgres/values.cc", "connectors/databases/value_text.cc"]),
    "binlog": (replication.binlogs, ["connectors/mysql/statements.cc", "connectors/mysql/event_decoder.cc"]),
    "wire": (statements.conversations, ["server/postgres/commands.cc", "server/postgres/settings.cc"]),
}
EXTREMES = [SEPARATOR, b"\xff" * 9 + b"\x01", b"\xfe\xff\xff\xff\x0f", b"9223372036854775807", b"2147483648", b"1e999"]


def words_in(patterns: list[str]) -> Iterator[bytes]:
    for pattern in patterns:
        for source in Path("src").glob(pattern):
            code = re.sub(rb"#include.*", b"", source.read_bytes())
            for literal in re.findall(rb'"([^"\\\n]+)"', code):
                is_sentence = b" " in literal and re.search(rb"[.,{}]", literal)
                if not is_sentence:
                    yield from (word for word in literal.split() if len(word) <= 32)


def main() -> None:
    folder = Path(sys.argv[1])
    shutil.rmtree(folder, ignore_errors=True)
    extra = list(public.seeds_in(Path(sys.argv[2]))) if len(sys.argv) > 2 else []
    for name, (generate, sources) in TARGETS.items():
        (folder / name).mkdir(parents=True)
        for seed in [*generate(), *(seed for target, seed in extra if target == name)]:
            (folder / name / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
        words = sorted({*EXTREMES, *words_in(sources)})
        lines = ('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in words)
        (folder / f"{name}.dict").write_text("".join(lines))


main()
