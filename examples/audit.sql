-- Audit, balance and control: loads orders from S3 under rules, derives the sales, and shows what happened and
-- whether it was right. Run it again whenever files arrive. audit-repair.sql puts a faulty run right.
--
--   freshet run audit.sql --var orders=s3://shop-events/orders/ --var queue=pipeline-events
--
--   orders   An S3 folder of JSON like that in orders/
--   queue    An SQS queue that you made, for the events of each run

-- With no options, a connection uses the default AWS credentials.
CREATE S3 CONNECTION audited_source READ_ONLY = TRUE;

-- Each run is reported on the queue too, so that another process can keep the audit and notice a dead pipeline:
--   freshet audit --home auditor --sqs pipeline-events
CREATE EVENT SINK auditor INTO SQS QUEUE = '${queue}' NAMESPACE = 'shop';

CREATE TABLE audited.orders (orderid bigint, orderdate timestamp, nettotal decimal(10, 2));

-- BALANCE. Rows read must equal those written, filtered and rejected, with nothing to declare.
-- Expectations add rules for each record of the source.
CREATE JOB load_audited_orders CONTENT_TYPE = JSON
AS COPY FROM S3 audited_source LOCATION = '${orders}' INTO audited.orders
WITH EXPECTATION has_id EXPECT orderid IS NOT NULL ON VIOLATION FAIL           -- Commits nothing.
WITH EXPECTATION is_positive EXPECT nettotal > 0 ON VIOLATION REJECT           -- Sets the record aside.
WITH EXPECTATION has_email EXPECT customer.email LIKE '%@%' ON VIOLATION WARN; -- Loads it, and lowers the score.

CREATE TABLE audited.sales (order_id bigint, day date, state string, total decimal(10, 2));

CREATE JOB derive_sales
AS INSERT INTO audited.sales MAP_COLUMNS_BY_NAME
  SELECT orderid AS order_id, orderdate::date AS day, customer.address.state, nettotal AS total
  FROM audited.orders WHERE time_filter();

-- Checks are rules for the target. These three stop a commit that would break them.
CREATE CHECK orders_are_unique ON audited.orders UNIQUE (orderid);
CREATE CHECK money_is_kept ON audited.orders TOTAL (nettotal);
CREATE CHECK sales_have_orders ON audited.sales FOREIGN KEY (order_id) REFERENCES audited.orders (orderid);

-- These two run on a schedule. If one fails, `freshet run` exits with 1.
CREATE CHECK orders_are_fresh ON audited.orders FRESH WITHIN 1 DAY EVERY 1 HOUR;
CREATE CHECK revenue_agrees ON audited.sales
  EXPECT (SELECT sum(total) FROM audited.sales) = (SELECT sum(nettotal) FROM audited.orders) EVERY 1 HOUR;

COMMENT ON TABLE audited.sales IS 'One row for each order, without personal data';
COMMENT ON COLUMN audited.sales.total IS 'The net total of the order';

-- AUDIT. What ran, who started it, how many records went from where to where, and what that did to the quality.
SELECT run_id, job_name, kind, status, started_by, started_at, ended_at - started_at AS took, source, target,
  rows_read, rows_written, rows_rejected, quality_before, quality_after
FROM system.audit.runs WHERE target LIKE 'lake.audited.%' ORDER BY started_at DESC LIMIT 10;

-- The errors that did not halt a run.
SELECT run_id, kind, subject, message, records
FROM system.audit.errors WHERE target LIKE 'lake.audited.%' ORDER BY occurred_at DESC LIMIT 10;

-- The parameters of the last load.
SELECT name, value, set_by FROM system.audit.run_params
WHERE job_name = 'load_audited_orders' QUALIFY started_at = max(started_at) OVER () ORDER BY name;

-- What each load set off.
SELECT run_id, reason, triggered_job, triggered_run_id
FROM system.audit.triggers WHERE job_name = 'load_audited_orders' ORDER BY started_at DESC LIMIT 10;

-- The data dictionary, with the lineage of each column.
SELECT column_name, data_type, comment, source, source_column, expression
FROM system.audit.dictionary JOIN system.audit.lineage ON target = table_name AND target_column = column_name
WHERE table_name = 'lake.audited.sales' ORDER BY column_name;

-- The outcome of each rule, and the scores that follow from them.
SELECT target, kind, name, sum(checked) AS checked, sum(failed) AS failed
FROM system.audit.balances WHERE target LIKE 'lake.audited.%' GROUP BY ALL ORDER BY ALL;

SELECT table_name, accuracy, consistency, completeness, integrity, timeliness, score
FROM system.monitoring.tables WHERE table_name LIKE 'lake.audited.%' ORDER BY table_name;

-- CONTROL starts here: the records that are waiting for a repair, with the run to give to audit-repair.sql.
SELECT run_id, position, reason FROM system.audit.rejects WHERE job_name = 'load_audited_orders' ORDER BY position;
