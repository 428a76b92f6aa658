-- Keeps three tables of SQL Server current in Snowflake, each in another way: whole, by a watermark, and from the log.
-- Each run takes what has changed. ../docs/sql-server.md and ../docs/snowflake.md list the rights it needs.
--
--   export SQL_SERVER_PASSWORD=... SNOWFLAKE_PRIVATE_KEY="$(cat key.p8)"
--   freshet run sql-server-to-snowflake.sql \
--     --var sql_server_url='jdbc:sqlserver://db:1433;databaseName=erp;encrypt=true' --var sql_server_user=loader \
--     --var snowflake_url='jdbc:snowflake://org-account.snowflakecomputing.com/?db=ERP&warehouse=LOADING' \
--     --var snowflake_user=freshet --var snowflake_schema=erp \
--     --var staging=s3://landing/freshet/ --var storage_integration=landing_reader \
--     --var small_table=regions --var growing_table=orders --var watermark=updated_at --var captured_table=customers
--
--   sql_server_url, sql_server_user   The database, and the login whose password is in SQL_SERVER_PASSWORD
--   snowflake_url, snowflake_user     The account, and the user whose key is in SNOWFLAKE_PRIVATE_KEY
--   snowflake_schema                  The schema for the copies, which keep their names. It is created if missing
--   staging, storage_integration      An S3 folder, and the storage integration by which Snowflake may read it
--   small_table                       Any table of dbo. If Snowflake has one of that name, ITS ROWS ARE REPLACED
--   growing_table, watermark          A table of dbo with a primary key, and its column that grows at each change
--   captured_table                    A table of dbo with a primary key, and with change data capture enabled

-- env() is read at each use, so no secret is stored. For PostgreSQL or MySQL, change MSSQL and dbo.
CREATE MSSQL CONNECTION erp CONNECTION_STRING = '${sql_server_url}'
  USER_NAME = '${sql_server_user}' PASSWORD = env('SQL_SERVER_PASSWORD');

CREATE SNOWFLAKE CONNECTION warehouse CONNECTION_STRING = '${snowflake_url}'
  USER_NAME = '${snowflake_user}' PRIVATE_KEY = env('SNOWFLAKE_PRIVATE_KEY');

-- Records the source's tables, and reports how they have changed since the last run. The jobs do not need it.
CRAWL CONNECTION erp;

-- A full load, straight into Snowflake. It replaces all rows in one transaction, and only if any has changed.
-- IF NOT EXISTS leaves the job as it is once sql-server-to-snowflake-on-spark.sql has moved it.
CREATE JOB IF NOT EXISTS copy_whole MODE = FULL
AS COPY FROM erp TABLE = 'dbo.${small_table}' INTO SNOWFLAKE warehouse.${snowflake_schema}.${small_table};

-- An incremental load, by way of S3 and COPY INTO. It merges new and changed rows by key, and sees no deletes.
CREATE JOB copy_new_rows MODE = INCREMENTAL WATERMARK_COLUMN = ${watermark}
  STAGING_LOCATION = '${staging}' STORAGE_INTEGRATION = '${storage_integration}'
AS COPY FROM erp TABLE = 'dbo.${growing_table}' INTO SNOWFLAKE warehouse.${snowflake_schema}.${growing_table};

-- Change capture: one copy, and then every insert, update and delete. A wider list, such as 'dbo\..*', mirrors
-- all the tables that match, also those that are created later.
CREATE REPLICATION JOB follow_changes FROM erp TABLE_INCLUDE_LIST = ('dbo\.${captured_table}')
WITH REPLICATION GROUP mirror REPLICATION_TARGET = warehouse TARGET_SCHEMA_NAME_EXPRESSION = '${snowflake_schema}';

-- What the crawl found.
SELECT schema, name, primary_key, estimated_rows
FROM system.information_schema.tables WHERE catalog = 'erp' ORDER BY ALL;

-- What each way of loading has cost.
SELECT job_name, target, count(*) AS runs, sum(rows_read) AS rows_read, sum(rows_written) AS rows_written,
  sum(epoch(ended_at - started_at)) AS seconds
FROM system.audit.runs WHERE status = 'committed' AND job_name IN ('copy_whole', 'copy_new_rows', 'follow_changes')
GROUP BY ALL ORDER BY ALL;
