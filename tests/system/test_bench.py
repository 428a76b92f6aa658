"""The benchmarks run, and their check of the outputs notices a changed value. Nothing here is timed."""

import subprocess
import sys
from dataclasses import replace

import pyarrow
import pytest
from support.program import PROJECT
from support.readers import open_catalog

from bench.contenders import totals_of
from bench.observer import Latency, Observer, live_files
from bench.orders import write_file


def bench(name, flags):
    return subprocess.check_output([sys.executable, "-m", f"bench.{name}", *flags.split()], cwd=PROJECT, text=True)


@pytest.mark.interop
def test_every_contender_loads_the_same_rows():
    output = bench("run", "--rows 200 --files 2 --repeats 1")
    assert "Every output holds the input's rows and totals: rows 200," in output


@pytest.mark.interop
def test_every_shape_loads_the_same_rows():
    assert "Every output holds its input's rows" in bench("shapes", "--scale 0.01 --repeats 1")
    assert "holds each of 30 files once" in bench("listing", "--files 30 --repeats 1")


@pytest.mark.interop
def test_growth_is_measured_on_whole_tables():
    assert "Every table holds its input's rows." in bench("growth", "--scale 0.005 --repeats 1")


def test_flat_rows_that_differ_in_a_value_or_a_type_have_other_totals(tmp_path):
    totals = []
    for row in ('{"a": 1, "b": null}', '{"b": null, "a": 1}', '{"a": 2, "b": null}', '{"a": 1.0, "b": null}'):
        (tmp_path / "a.json").write_text(row)
        totals.append(totals_of(tmp_path))
    assert [total == totals[0] for total in totals] == [True, True, False, False]


@pytest.mark.interop
def test_loads_with_expectations_keep_every_order():
    assert "VERIFY found no difference" in bench("balance", "--rows 200 --files 2 --repeats 1")


@pytest.mark.interop
def test_every_live_order_gets_a_latency():
    output = bench("live", "--rate 200 --seconds 3 --period 1")
    assert "Latency of 600 orders" in output
    assert "The table holds each of the 600 orders once." in output


def test_latency_runs_to_the_first_snapshot_that_holds_an_order(freshet):
    orders = pyarrow.table({"ordernumber": [0, 1, 2, 3]})
    catalog = open_catalog(freshet)
    catalog.create_namespace("shop")
    table = catalog.create_table("shop.orders_raw", orders.schema)
    observer = Observer(freshet.home)
    for write, rows in ((table.append, orders[:2]), (table.append, orders[2:]), (table.overwrite, orders)):
        observer.look()
        write(rows)
        observer.look()
    observer.sightings = [replace(seen, at=at) for seen, at in zip(observer.sightings, (102, 107, 150), strict=True)]

    assert [len(live_files(seen)) for seen in observer.sightings] == [1, 2, 1]
    assert observer.latencies(start=100, rate=1, period_seconds=2) == (
        Latency(orders=4, p50=2, p99=5, longest=5),
        [Latency(orders=2, p50=1, p99=2, longest=2), Latency(orders=2, p50=4, p99=5, longest=5)],
    )


@pytest.mark.interop
def test_idle_jobs_of_each_kind_wake_again():
    output = bench("idle", "--jobs 3 --settle 0 --seconds 1 --commit-interval 1")
    assert "Each of the 3 jobs took its orders before the idle time, and after it." in output


def test_the_audit_gives_the_same_answers_after_rolling():
    output = bench("audit", "--runs 300 --jobs 2 --days 60 --repeats 1")
    assert "Each query gave the ledger's own answer, before and after rolling." in output


def test_the_coordinator_is_measured_with_as_many_tasks_as_are_asked_for():
    output = bench("coordinator", "--tasks 200 --spark-tasks 0")
    runs = [line.split("|")[1].strip() for line in output.splitlines() if "tasks write" in line]
    assert runs == ["2 tasks write 2 files", "2 tasks write 200 files", "200 tasks write 200 files"]


def test_totals_notice_one_changed_value(tmp_path):
    path = tmp_path / "orders.json"
    write_file(path, range(50))
    before = totals_of(tmp_path)
    path.write_text(path.read_text().replace("Avenue", "Avenida", 1))
    assert totals_of(tmp_path) != before


def test_clients_get_sound_answers_during_a_load():
    assert "requests, and none failed." in bench("clients", "--rows 400 --files 2 --clients 8 --seconds 1")
