"""/metrics and the example alert rules, as Prometheus reads them."""

import json
import re
import subprocess
from contextlib import contextmanager
from urllib.parse import quote
from urllib.request import urlopen

from support.http_api import Api
from support.loopback import HOST, free_ports
from support.program import PROJECT
from support.serving import eventually
from support.sql_clients import CLIENTS

RULES = PROJECT / "examples/deploy/alerts.yml"


@contextmanager
def prometheus_of(api):
    """Yields a function that asks a real Prometheus, which scrapes the server, for one label of a query's series."""
    address = f"{HOST}:{free_ports(1)[0]}"
    target = {
        "job_name": "freshet",
        "authorization": {"credentials": api.new_token("prometheus")},
        "static_configs": [{"targets": [f"{HOST}:{api.port}"]}],
    }
    intervals = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config = {"global": intervals, "rule_files": [str(RULES)], "scrape_configs": [target]}
    flags = [
        f"--config.file={api.freshet.write('prometheus.yml', json.dumps(config))}",
        f"--web.listen-address={address}",
    ]

    def ask(query, label):
        try:
            with urlopen(f"http://{address}/api/v1/query?query={quote(query)}") as reply:
                return {series["metric"][label] for series in json.load(reply)["data"]["result"]}
        except OSError as not_ready:
            return not_ready

    with subprocess.Popen([CLIENTS / "prometheus/bin/prometheus", *flags], cwd=api.freshet.folder) as process:
        try:
            yield ask
        finally:
            process.kill()


def scrape(api):
    text = api.request("GET", "/metrics").body.decode()
    return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in text.splitlines() if line[0] != "#")}


def test_counts_and_times_of_a_job(loaded_api):
    samples = scrape(loaded_api)
    job = {name.split("{")[0]: value for name, value in samples.items() if name.endswith('{job_name="load_orders"}')}
    assert 0 <= job.pop("freshet_job_since_commit_seconds") < 60 and 0 <= job.pop("freshet_job_since_poll_seconds") < 60
    assert job == {
        "freshet_job_rows_read": 3,
        "freshet_job_rows_written": 2,
        "freshet_job_rows_filtered": 0,
        "freshet_job_rows_rejected": 1,
        "freshet_job_read_bytes": (loaded_api.freshet.folder / "orders/a.json").stat().st_size,
        "freshet_job_runs": 1,
        "freshet_job_failing": 0,
        "freshet_job_lag_seconds": 0,
    }
    assert samples['freshet_job_state{job_name="load_orders",state="idle"}'] == 1
    assert samples['freshet_balance_failures{job_name="load_orders",table="lake.shop.orders",kind="rows"}'] == 0


def test_the_log_that_postgres_retains(api, postgres):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    api.execute(
        f"{postgres.connection()}; CREATE JOB j MODE = CDC AS COPY FROM POSTGRES src TABLE = 'public.t' INTO db.t"
    )
    eventually(lambda: 'freshet_job_retained_wal_bytes{job_name="j"}' in scrape(api))
    api.execute("DROP JOB j")


def test_the_rules_and_the_manual_name_the_metrics_that_there_are(api):
    names = set(re.findall(r"^# TYPE (\w+)", api.request("GET", "/metrics").body.decode(), re.MULTILINE))
    assert set(re.findall(r"freshet_\w+", RULES.read_text())) <= names
    assert names == set(re.findall(r"`((?:freshet|process)_\w+)`", (PROJECT / "docs/monitoring.md").read_text()))


def test_prometheus_scrapes_the_server_and_raises_alerts(loaded_api):
    api, freshet = loaded_api, loaded_api.freshet
    api.execute("""CREATE JOB "a""\\\n" AS COPY FROM FILES LOCATION = 'orders/' FILE_PATTERN = 'a.json' INTO db.t""")
    with prometheus_of(api) as ask:
        eventually(lambda: ask("freshet_job_rows_written > 0", "job_name"), {"load_orders", 'a"\\\n'})
        assert ask("ALERTS", "alertname") == set()
        api.execute("CREATE CHECK many ON shop.orders ROWS AT LEAST 9 EVERY 1 HOUR; RUN CHECK many", status=400)
        freshet.write("orders/b.json.gz", b"\x1f\x8b\x08 damaged")
        freshet.write("orders/c.json", '{"id": 4}\nbad')
        freshet.run(status=1)
        eventually(
            lambda: ask("ALERTS", "alertname"), {"FreshetJobFailing", "FreshetCheckFailing", "FreshetRecordsRejected"}
        )
        api.server.stop()
        eventually(lambda: "FreshetDown" in ask("ALERTS", "alertname"))


def test_a_run_that_does_not_balance_is_counted(server):
    server.freshet.write("in/a.json", '{"id": 1}')
    server.freshet.run(
        "CREATE JOB j AS COPY FROM FILES LOCATION = 'in/' INTO db.t",
        status=1,
        env={"FRESHET_FAILPOINT": "run.batch:drop"},
    )
    assert scrape(Api(server))['freshet_balance_failures{job_name="j",table="lake.db.t",kind="rows"}'] == 1
