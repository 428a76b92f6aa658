"""/metrics and the example alert rules, as Prometheus reads them."""

import json
import re
import subprocess

from support.http_api import Api
from support.program import PROJECT
from support.serving import eventually
from support.sql_clients import CLIENTS

RULES = PROJECT / "examples/deploy/alerts.yml"


def promtool(*words, text=None):
    done = subprocess.run(
        [CLIENTS / "prometheus/bin/promtool", *words], input=text, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr


def scrape(api):
    text = api.request("GET", "/metrics").body.decode()
    promtool("check", "metrics", text=text)
    return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in text.splitlines() if line[0] != "#")}


def test_counts_and_times_of_a_job(loaded_api):
    loaded_api.execute("""CREATE JOB "a""\\\n" AS COPY FROM FILES LOCATION = 'orders/' INTO db.t""")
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
    assert r'freshet_job_runs{job_name="a\"\\\n"}' in samples


def test_the_log_that_postgres_retains(api, postgres):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    api.execute(
        f"{postgres.connection()}; CREATE JOB j MODE = CDC AS COPY FROM POSTGRES src TABLE = 'public.t' INTO db.t"
    )
    eventually(lambda: 'freshet_job_retained_wal_bytes{job_name="j"}' in scrape(api))
    api.execute("DROP JOB j")


def test_the_rules_fire_on_what_a_troubled_server_reports(loaded_api):
    api, freshet = loaded_api, loaded_api.freshet
    api.execute("CREATE CHECK many ON shop.orders EXPECT (SELECT count(*) FROM shop.orders) = (SELECT 9) EVERY 1 HOUR")
    api.execute("RUN CHECK many", status=400)
    freshet.write("orders/b.json.gz", b"\x1f\x8b\x08 damaged")
    freshet.run(status=1)
    samples = scrape(api)

    names = set(re.findall(r"^# TYPE (\w+)", api.request("GET", "/metrics").body.decode(), re.MULTILINE))
    assert set(re.findall(r"freshet_\w+", RULES.read_text())) <= names
    assert names == set(re.findall(r"`((?:freshet|process)_\w+)`", (PROJECT / "docs/monitoring.md").read_text()))

    expected = {"FreshetJobFailing", "FreshetCheckFailing"}
    trial = {
        "interval": "1m",
        "input_series": [{"series": name, "values": f"{value}+0x20"} for name, value in samples.items()],
        "promql_expr_test": [
            {
                "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                "eval_time": "20m",
                "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in expected],
            }
        ],
    }
    promtool("test", "rules", freshet.write("trial.yml", json.dumps({"rule_files": [str(RULES)], "tests": [trial]})))


def test_a_run_that_does_not_balance_is_counted(server):
    server.freshet.write("in/a.json", '{"id": 1}')
    server.freshet.run(
        "CREATE JOB j AS COPY FROM FILES LOCATION = 'in/' INTO db.t",
        status=1,
        env={"FRESHET_FAILPOINT": "run.batch:drop"},
    )
    assert scrape(Api(server))['freshet_balance_failures{job_name="j",table="lake.db.t",kind="rows"}'] == 1
