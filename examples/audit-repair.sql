-- Control: repairs a run of audit.sql, once you have corrected its files in S3.
--
--   freshet run audit-repair.sql --var run=RUN_ID
--
--   run   The run_id of a load, as audit.sql prints it

-- What went wrong, and which rows no longer agree with the source. Until the replay, the job reports the corrected
-- files as an error, since it has loaded them already.
DIAGNOSE RUN '${run}';

-- Reads the run's files again, with the parameters that it had, and swaps its rows in one commit.
-- CASCADE does the same for the sales that were derived from them.
REPLAY RUN '${run}' CASCADE;

-- Reads each source and target again, compares every row, and fails on a difference.
VERIFY JOB load_audited_orders;
VERIFY JOB derive_sales;
RUN CHECK revenue_agrees;
