"""An installation, which is also what `make package` archives, works after it is moved and needs no checkout."""

import re
import subprocess
from pathlib import Path

import pytest
from support.program import OFFLINE_ENVIRONMENT, PROJECT

pytestmark = pytest.mark.xdist_group("install")

GLIBC = re.compile(r"/(ld-linux.*|lib(c|dl|m|pthread|resolv|rt|util))\.so[.\d]*$")


@pytest.fixture(scope="module")
def installation(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("install").resolve()
    cmake = PROJECT / ".deps" / "build" / "bin" / "cmake"
    subprocess.run([cmake, "--install", PROJECT / "build", "--prefix", folder / "first"], check=True)
    return (folder / "first").rename(folder / "moved here")


def run(installation: Path, folder: Path, *arguments: str | Path, **env: str) -> str:
    command = [installation / "bin" / "freshet", *arguments]
    return subprocess.check_output(command, cwd=folder, env=OFFLINE_ENVIRONMENT | env, text=True)


def test_runs_the_demo(installation, freshet):
    script = installation / "share" / "freshet" / "examples" / "orders.sql"
    output = run(installation, freshet.folder, "--home", "installed", "run", script)
    assert "load_orders" in output
    assert output == freshet("run", PROJECT / "examples" / "orders.sql").stdout


def test_has_the_readme_and_every_page_that_a_page_links_to(installation):
    share = installation / "share" / "freshet"
    for page in [share / "README.md", share / "examples" / "README.md", *(share / "docs").glob("*.md")]:
        links = re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())
        assert [link for link in links if not (page.parent / link).exists()] == [], page.name


def test_takes_only_glibc_from_outside(installation, tmp_path):
    listing = run(installation, tmp_path, LD_TRACE_LOADED_OBJECTS="1")
    libraries = re.findall(r"=> (.*) \(0x", listing)
    assert "not found" not in listing
    assert any("libduckdb" in path for path in libraries)
    assert [path for path in libraries if not path.startswith(str(installation)) and not GLIBC.search(path)] == []


def test_has_the_licences(installation):
    share = installation / "share" / "freshet"
    assert "Apache License" in (share / "LICENSE").read_text()
    assert (installation / "lib" / "freshet" / "libadbc_driver_snowflake.so").is_file()
    assert any((share / "licenses" / "adbc-driver-snowflake").iterdir())
    for package in ("libarrow", "libduckdb", "simdjson", "openssl", "libiconv", "libstdcxx", "nlohmann_json"):
        assert any(path.is_file() for path in (share / "licenses" / package).rglob("*")), package
