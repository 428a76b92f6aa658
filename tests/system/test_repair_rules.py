"""What each repair does to one table, and when it is refused."""

import json

import pytest
from support.control import assert_verified, differences, standing_runs, write_records
from support.numbered import load_table, read_rows

JOB = "CREATE JOB j {} AS COPY FROM FILES LOCATION = 'in/' INTO db.t;"
KEYED = "CREATE TABLE db.t (id bigint, v string) PRIMARY KEY id;"


def follower(columns, options=""):
    return f"""CREATE JOB c START_FROM = BEGINNING {options} AS INSERT INTO db.u MAP_COLUMNS_BY_NAME
               SELECT {columns} FROM db.t WHERE time_filter();"""


def load(freshet, script, *files):
    """A run for each file. Gives their ids."""
    freshet.sql(script)
    for number, records in enumerate(files):
        write_records(freshet, f"in/{number}.json", *records)
        freshet.run()
    return standing_runs(freshet)


def pairs(text):
    return [{"id": int(word[0]), "v": word[1:]} for word in text.split()]


def table(freshet):
    return " ".join(sorted(f"{row['id']}{row['v']}" for row in read_rows(freshet)))


def refusal(freshet, statement):
    before = read_rows(freshet)
    message = freshet.sql(statement, status=1).stderr
    assert read_rows(freshet) == before
    return message


def test_a_replay_keeps_times_and_order_in_one_snapshot_and_is_audited(freshet):
    first, _ = load(freshet, JOB.format(""), pairs("1a 2b"), pairs("3c"))
    stamps = "SELECT id, $event_time, $commit_time, $sequence FROM db.t ORDER BY id"
    before = freshet.query(stamps)
    freshet.sql("OPTIMIZE db.t")
    snapshots = len(load_table(freshet).snapshots())
    freshet.sql(f"REPLAY RUN '{first}' SET COLUMN_TRANSFORMATIONS = (v = upper(v))")
    assert (table(freshet), freshet.query(stamps)) == ("1A 2B 3c", before)
    assert len(load_table(freshet).snapshots()) == snapshots + 1
    assert freshet.query("SELECT status, replay_of, rows_removed FROM system.audit.runs ORDER BY started_at") == [
        {"status": "replaced", "replay_of": None, "rows_removed": 0},
        {"status": "committed", "replay_of": None, "rows_removed": 0},
        {"status": "committed", "replay_of": first, "rows_removed": 2},
    ]
    assert_verified(freshet, 3)
    freshet.sql(f"REPLAY RUN '{first}'")
    assert table(freshet) == "1A 2B 3c"
    freshet.sql(f"REPLAY RUN '{first}' USING CURRENT DEFINITION")
    assert table(freshet) == "1a 2b 3c"
    assert "cannot SET LOCATION" in refusal(freshet, f"REPLAY RUN '{first}' SET LOCATION = 'x/'")
    assert "has been replaced by" in refusal(freshet, f"UNDO RUN '{first}'")
    assert "There is no run with the id x." in refusal(freshet, "REPLAY RUN 'x'")


def test_an_undone_run_stays_out_until_it_is_replayed(freshet):
    first, _ = load(freshet, JOB.format(""), [*pairs("1a"), "bad"], pairs("2b"))
    assert "Would undo" in freshet("check", freshet.write("undo.sql", f"UNDO RUN '{first}'")).stdout
    assert table(freshet) == "1a 2b"
    for message in ("0 rows written, 1 removed", "is undone already"):
        assert message in freshet.run(f"UNDO RUN '{first}'").stderr
    assert (table(freshet), freshet.query("FROM system.audit.rejects")) == ("2b", [])
    [status] = freshet.query(f"DIAGNOSE RUN '{first}'")
    freshet.run(status["repair"])
    assert (status["finding"], table(freshet)) == ("undone", "1a 2b")


def test_a_time_range_takes_the_runs_that_reach_into_it(freshet):
    freshet.sql(JOB.format("DATE_PATTERN = 'yyyy-MM-dd'"))
    for day in (1, 2, 3):
        write_records(freshet, f"in/2026-01-0{day}/a.json", *pairs(f"{day}a"))
        freshet.run()
    freshet.sql(
        """REPLAY JOB j FROM TIMESTAMP '2026-01-02 00:00:00' TO TIMESTAMP '2026-01-03 00:00:00'
           SET COLUMN_TRANSFORMATIONS = (v = 'b')"""
    )
    assert table(freshet) == "1a 2b 3a"
    assert "has no run in that range" in freshet.sql("REPLAY JOB j TO TIMESTAMP '2020-01-01 00:00:00'").stderr


@pytest.mark.parametrize("options", ["", "DELETE_FILES_AFTER_LOAD = TRUE"])
def test_rejects_are_loaded_once_in_their_place(freshet, options):
    expectations = " ".join(f"WITH EXPECTATION no_{v} EXPECT v <> '{v}' ON VIOLATION REJECT" for v in "xy")
    script = JOB.format(options).replace(";", f" {expectations};")
    first, _ = load(freshet, script, [*pairs("1a 2x 3y"), "bad", *pairs("4a")], pairs("5x 6a"))
    found = [row for row in freshet.query(f"DIAGNOSE RUN '{first}'") if row["finding"] == "rejected"]
    assert [(row["rows"], row["repair"]) for row in found] == [(1, "REPLAY REJECTS OF JOB j")] * 3

    for dropped, ids, left in (("x", [1, 2, 4, 5, 6], [3, 4]), ("y", [1, 2, 3, 4, 5, 6], [4])):
        freshet.sql(f"ALTER JOB j DROP EXPECTATION no_{dropped}; REPLAY REJECTS OF JOB j; REPLAY REJECTS OF JOB j")
        assert [row["id"] for row in read_rows(freshet)] == ids
        rejects = freshet.query("SELECT row_number, file FROM system.audit.rejects ORDER BY 1")
        assert [row["row_number"] for row in rejects] == left and rejects[0]["file"].endswith("0.json")
    assert_verified(freshet, 3 if options else 6, notes=("unchecked",) if options else ())
    assert freshet.value("SELECT round(completeness, 3) FROM system.monitoring.tables") == round(6 / 7, 3)


def test_a_source_that_has_gone_or_changed(freshet):
    first, second = load(freshet, JOB.format(""), pairs("1a"), [*pairs("2b"), "bad"])
    (freshet.folder / "in/0.json").unlink()
    assert "0.json is no longer at the source" in refusal(freshet, f"REPLAY RUN '{first}'")
    assert_verified(freshet, 1, notes=("unchecked",))
    write_records(freshet, "in/1.json", *pairs("2b 3c"))
    assert f"REPLAY RUN '{second}'" in refusal(freshet, "REPLAY REJECTS OF JOB j")
    freshet.write("in/1.json", '{"id": 2}\n{"id": ')
    assert "1.json was not loaded" in refusal(freshet, f"REPLAY RUN '{second}'")
    write_records(freshet, "in/1.json", *pairs("2b 3c"))
    freshet.sql(f"REPLAY RUN '{second}'")
    freshet.run()
    assert table(freshet) == "1a 2b 3c"


def test_a_reloaded_file_belongs_to_its_last_run(freshet):
    [first] = load(freshet, JOB.format("ON_FILE_CHANGE = RELOAD"), pairs("1a"))
    write_records(freshet, "in/0.json", *pairs("1bb"))
    freshet.run()
    assert_verified(freshet, 1)
    second = standing_runs(freshet)[1]
    assert freshet.value(f"SELECT rows_removed FROM system.audit.runs WHERE run_id = '{second}'") == 1
    assert "an earlier version of" in refusal(freshet, f"UNDO RUN '{second}'")
    freshet.run(f"REPLAY RUN '{first}'; REPLAY RUN '{second}'; REPLAY JOB j")
    assert table(freshet) == "1bb"


def test_a_reload_takes_over_the_rejects_of_the_earlier_version(freshet):
    rejects = "SELECT list(raw ORDER BY raw) FROM system.audit.rejects"
    write_records(freshet, "in/a.json", {"id": 1}, {"id": "a"})
    write_records(freshet, "in/b.json", {"id": 2}, {"id": "b"})
    freshet.run("CREATE TABLE db.t (id bigint);" + JOB.format("ON_FILE_CHANGE = RELOAD"))
    write_records(freshet, "in/a.json", {"id": 1}, {"id": 3}, {"id": "c"})
    freshet.run()
    assert [json.loads(raw)["id"] for raw in freshet.value(rejects)] == ["b", "c"]
    (freshet.folder / "in/b.json").unlink()
    assert "a file that has been reloaded" in refusal(freshet, "REPLAY REJECTS OF JOB j")


def test_an_undo_brings_back_what_an_upsert_replaced(freshet):
    _, second, third = load(freshet, KEYED + JOB.format(""), pairs("1a 2a"), pairs("1b 3b"), pairs("2c 4c"))
    freshet.sql(f"OPTIMIZE db.t; UNDO RUN '{second}'")
    assert table(freshet) == "1a 2c 4c"
    write_records(freshet, "in/2.json", *pairs("1d 4d"))
    freshet.sql(f"REPLAY RUN '{third}'")
    assert table(freshet) == "1d 2a 4d"
    assert_verified(freshet, 3, notes=("undone",))


def test_a_key_that_a_later_upsert_took_needs_a_rebuild(freshet):
    _, second, _ = load(freshet, KEYED + JOB.format(""), pairs("1a 2a"), pairs("1b 2b"), pairs("1c"))
    message = refusal(freshet, f"UNDO RUN '{second}'")
    assert "A later upsert has taken 1 key" in message and f"UNDO RUN '{second}' REBUILD" in message
    freshet.sql(f"UNDO RUN '{second}' REBUILD")
    assert table(freshet) == "1c 2a"
    assert_verified(freshet, 2, notes=("undone",))


def test_rows_that_expired_snapshots_had_cannot_come_back(freshet):
    _, second = load(freshet, KEYED + JOB.format(""), pairs("1a"), pairs("1b"))
    freshet.sql("VACUUM db.t MAX_SNAPSHOT_AGE = 0 SECONDS MIN_SNAPSHOTS = 1")
    assert "has expired" in refusal(freshet, f"UNDO RUN '{second}'")


@pytest.mark.parametrize("definition", ["", KEYED])
def test_a_replay_does_not_bring_back_what_a_statement_deleted(freshet, definition):
    [run] = load(freshet, definition + JOB.format(""), pairs("1a 2a"))
    freshet.sql("DELETE FROM db.t WHERE id = 1")
    assert_verified(freshet, 1, notes=("unchecked",))
    assert "cannot be exact" in refusal(freshet, f"REPLAY RUN '{run}'")
    load_table(freshet).delete("id = 2")
    assert len(differences(freshet)) == 2
    freshet.sql(f"UNDO RUN '{run}'")
    assert table(freshet) == ""


def test_a_statement_excuses_only_the_rows_of_the_runs_that_it_touched(freshet):
    first, _ = load(freshet, JOB.format(""), pairs("1a 2a"), pairs("3a"))
    freshet.sql("INSERT INTO db.t VALUES (9, 'z'); DELETE FROM db.t WHERE id = 9; UPDATE db.t SET v = 'z' WHERE id = 1")
    load_table(freshet).delete("id = 3")
    assert [found["detail"] for found in differences(freshet)] == ["The table lacks this row: id = 3, v = a"]
    assert "Any that it updated stay" in freshet.sql(f"UNDO RUN '{first}'").stderr


def test_a_replay_keeps_the_rejects_that_were_loaded_since(freshet):
    script = KEYED + JOB.format("").replace(";", " WITH EXPECTATION e EXPECT v <> 'x' ON VIOLATION REJECT;")
    first, second = load(freshet, script, pairs("1a 2x"), pairs("3a"))
    freshet.sql(f"ALTER JOB j DROP EXPECTATION e; REPLAY REJECTS OF JOB j; UNDO RUN '{second}' REBUILD")
    freshet.sql(f"REPLAY RUN '{first}'")
    assert table(freshet) == "1a 2x"


def test_an_earlier_definition_does_not_bring_back_a_dropped_column(freshet):
    [run] = load(freshet, JOB.format(""), [{"id": 1, "ssn": "s", "card": {"number": "n", "kind": "k"}}])
    freshet.sql(
        JOB.format("EXCLUDE_COLUMNS = (ssn, card.number)").replace("CREATE", "CREATE OR REPLACE")
        + f"ALTER TABLE db.t DROP COLUMN ssn; ALTER TABLE db.t DROP COLUMN card.number; REPLAY RUN '{run}'"
    )
    assert read_rows(freshet) == [{"id": 1, "card": {"kind": "k"}}]


@pytest.mark.parametrize("way", ["RESUME", "RELOAD"])
def test_a_job_answers_for_the_rows_that_it_took_over(freshet, way):
    [run] = load(freshet, JOB.format("") + follower("*"), pairs("1a"))
    freshet.run(f"DROP JOB j; {JOB.format('ON_EXISTING_ROWS = RESUME')}")
    freshet.sql(f"DROP JOB c; {follower('*', f'ON_EXISTING_ROWS = {way}')}")
    write_records(freshet, "in/0.json", *pairs("1zz"))
    assert differences(freshet)[0]["run_id"] == run
    freshet.run(f"REPLAY RUN '{run}' CASCADE")
    freshet.run()
    assert read_rows(freshet, "db.u") == pairs("1zz")
    assert_verified(freshet, 1, "c")


def test_a_cascade_joins_what_the_run_joined(freshet):
    freshet.sql("CREATE TABLE db.d (id bigint, name string); INSERT INTO db.d VALUES (1, 'old'), (2, 'old')")
    joining = follower("t.id, v || name AS v").replace("WHERE", "JOIN db.d ON d.id = t.id WHERE")
    [run] = load(freshet, JOB.format("") + joining, pairs("1a 2a"))
    freshet.sql(f"UPDATE db.d SET name = 'new'; DELETE FROM db.d WHERE id = 2; REPLAY RUN '{run}' CASCADE")
    assert read_rows(freshet, "db.u") == pairs("1aold 2aold")
    assert_verified(freshet, 2, "c")
    freshet.sql("REPLAY JOB c")
    assert read_rows(freshet, "db.u") == pairs("1anew")


def test_a_cascade_from_a_keyed_table_leaves_other_keys_their_history(freshet):
    *_, last = load(freshet, KEYED + JOB.format("") + follower("*"), pairs("1a 2a"), pairs("1b"), pairs("3c"))
    write_records(freshet, "in/2.json", *pairs("3dd"))
    freshet.sql(f"REPLAY RUN '{last}' CASCADE")
    assert read_rows(freshet, "db.u") == pairs("1a 2a 1b 3dd")


def test_a_query_over_columns_that_have_changed_since(freshet):
    files = [{"id": 1, "v": 1}], [{"id": 2, "v": 1.5}]
    load(freshet, JOB.format("") + follower("id, v::varchar AS v"), *files)
    assert_verified(freshet, 2, "c")
    freshet.sql("ALTER JOB c PAUSE; ALTER TABLE db.t RENAME COLUMN v TO w")
    assert_verified(freshet, 2, "c")
    assert "no longer has" in freshet.sql(f"REPLAY RUN '{standing_runs(freshet, 'c')[0]}'", status=1).stderr


def test_a_chain_of_duplicates_follows_the_dates_of_its_files(freshet):
    freshet.sql(JOB.format("DATE_PATTERN = 'yyyy-MM-dd' DEDUPLICATE_WITH = (COLUMNS = (id) WINDOW = 36 HOURS)"))
    for day in (1, 2, 3, 4):
        write_records(freshet, f"in/2026-01-0{day}/a.json", *pairs(f"1d{day}"))
        freshet.run()
    first = standing_runs(freshet)[0]
    freshet.sql(f"UNDO RUN '{first}'")
    assert table(freshet) == "1d2 1d4"
    freshet.sql(f"REPLAY RUN '{first}'")
    assert table(freshet) == "1d1 1d3"
    freshet.sql("DELETE FROM db.t WHERE v = 'd3'")
    head = freshet.value(f"SELECT run_id FROM system.audit.runs WHERE origin = '{first}' AND status = 'committed'")
    assert "has deleted or updated 1 row" in refusal(freshet, f"UNDO RUN '{head}'")


def test_duplicates_of_an_undone_row_take_its_place(freshet):
    script = JOB.format("DEDUPLICATE_WITH = (COLUMNS = (id) WINDOW = 1 HOUR)")
    first, _ = load(freshet, script, pairs("1a"), pairs("1b 2b"))
    freshet.sql(f"UNDO RUN '{first}'")
    assert table(freshet) == "1b 2b"
    freshet.sql(f"REPLAY RUN '{first}'")
    assert table(freshet) == "1a 2b"
    assert_verified(freshet, 2)


def test_a_repair_reaches_jobs_that_look_rows_up(freshet):
    write_records(freshet, "facts/a.json", {"id": 1})
    [run] = load(freshet, JOB.format(""), pairs("1a"))
    joins = "".join(
        f"""CREATE JOB by_{name} START_FROM = BEGINNING AS INSERT INTO db.by_{name} MAP_COLUMNS_BY_NAME
            SELECT f.id, v FROM db.facts f JOIN db.{name} d ON d.id = f.id WHERE time_filter();"""
        for name in ("t", "names")
    )
    freshet.run(
        f"""CREATE MATERIALIZED VIEW db.names AS SELECT id, last(v) AS v FROM db.t GROUP BY id;
            CREATE JOB facts AS COPY FROM FILES LOCATION = 'facts/' INTO db.facts; {joins}""",
        "--flush",
    )
    write_records(freshet, "in/0.json", *pairs("1bb"))
    freshet.sql(f"REPLAY RUN '{run}' CASCADE")
    assert read_rows(freshet, "db.by_t") == read_rows(freshet, "db.by_names") == pairs("1bb")
    assert_verified(freshet, 1, "by_names")


def test_a_cascade_that_cannot_go_on_says_so_and_holds_up_no_new_row(freshet):
    copy = follower("*") + "CREATE CHECK short ON db.u EXPECT length(v) = 1;"
    [run] = load(freshet, JOB.format("") + copy, pairs("1a"))
    write_records(freshet, "in/0.json", *pairs("1bb"))
    assert "The repair has stopped here" in freshet.sql(f"REPLAY RUN '{run}' CASCADE", status=1).stderr
    write_records(freshet, "in/1.json", *pairs("2c"))
    freshet.run()
    assert read_rows(freshet, "db.u") == pairs("1a 2c")
    freshet.sql("DROP CHECK short; REPLAY STALE RUNS OF JOB c")
    assert read_rows(freshet, "db.u") == pairs("1bb 2c")


def test_a_diagnosis_gives_statements_that_work(freshet):
    [run] = load(freshet, JOB.format("COLUMN_TRANSFORMATIONS = (n = v::bigint)"), pairs("1a 27"))
    [nulled] = [row for row in freshet.query(f"DIAGNOSE RUN '{run}'") if row["repair"]]
    freshet.sql(nulled["repair"])
    assert table(freshet) == "27"

    write_records(freshet, "in/1.json", *pairs("38"))
    freshet.run(status=1, env={"FRESHET_FAILPOINT": "run.batch:drop"})
    failed = freshet.value("SELECT run_id FROM system.audit.runs WHERE status = 'failed'")
    freshet.sql(freshet.query(f"DIAGNOSE RUN '{failed}'")[0]["repair"])
    assert table(freshet) == "27 38"
    assert "A later run has loaded its input." in freshet.query(f"DIAGNOSE RUN '{failed}'")[0]["detail"]
    assert freshet.query(f"DIAGNOSE RUN '{standing_runs(freshet)[-1]}'")[-1]["finding"] == "ok"
