import os
from pathlib import Path

import pytest
from support.program import OFFLINE_ENVIRONMENT, Freshet

pytest_plugins = [
    "support.readers",
    "support.s3",
    "support.aws",
    "support.consumer",
    "support.rest",
    "support.kinesis",
    "support.serving",
    "support.kafka",
    "support.postgres",
    "support.mysql",
    "support.sql_server",
    "support.sql_targets",
    "support.open_lineage",
    "support.events",
    "support.hudi",
    "support.zookeeper",
    "support.clusters",
    "support.twins",
    "support.sql_clients",
    "support.http_api",
]

# For the libraries that tests use in this process.
os.environ.update(OFFLINE_ENVIRONMENT)


@pytest.fixture
def freshet(tmp_path: Path) -> Freshet:
    return Freshet(tmp_path.resolve())
