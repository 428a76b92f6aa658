"""Two types of one name share their implicit members at link time, and no compiler says so."""

import re
from collections import defaultdict
from pathlib import Path

SOURCES = Path(__file__).parents[2] / "src"


def visible_types(path):
    """The full names of the types that a file defines outside anonymous namespaces."""
    namespaces = []
    for line in path.read_text().splitlines():
        if opened := re.fullmatch(r"namespace ([\w:]*) ?\{", line):
            namespaces.append(opened[1])
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif (defined := re.match(r"(?:struct|class|enum class) (\w+) [^;]*\{", line)) and all(namespaces):
            yield "::".join([*namespaces, defined[1]])


def test_no_two_files_define_a_type_of_the_same_name():
    files = defaultdict(set)
    for path in [*SOURCES.rglob("*.h"), *SOURCES.rglob("*.cc")]:
        for name in visible_types(path):
            files[name].add(path)
    assert {name: paths for name, paths in files.items() if len(paths) > 1} == {}
