-- Loads one Kinesis stream twice: whole into a lake table in Glue, and cleaned and masked straight into Snowflake.
-- Each run takes what the stream has gained. ../docs/kinesis.md and ../docs/snowflake.md list the rights it needs.
--
--   export SNOWFLAKE_PRIVATE_KEY="$(cat key.p8)"
--   freshet run kinesis.sql --var stream=orders --var lake=s3://shop-lake/freshet/ \
--     --var snowflake_url='jdbc:snowflake://org-account.snowflakecomputing.com/?db=SHOP&warehouse=LOADING' \
--     --var snowflake_user=freshet --var snowflake_schema=streamed
--
--   stream             A stream of JSON like that in orders/, compressed or not
--   lake               The S3 folder for the lake table
--   snowflake_url      The account, database and warehouse
--   snowflake_user     The user whose key is in SNOWFLAKE_PRIVATE_KEY
--   snowflake_schema   The schema for the table. It is created if it is missing

-- These three use the default AWS credentials and region. Each could have an AWS_ROLE and a REGION of its own.
CREATE KINESIS CONNECTION streams;
CREATE S3 CONNECTION stream_storage;
CREATE GLUE_CATALOG CONNECTION stream_catalog
  DEFAULT_STORAGE_CONNECTION = stream_storage DEFAULT_STORAGE_LOCATION = '${lake}';

-- env() is read at each use, so the key is never stored.
CREATE SNOWFLAKE CONNECTION stream_warehouse CONNECTION_STRING = '${snowflake_url}'
  USER_NAME = '${snowflake_user}' PRIVATE_KEY = env('SNOWFLAKE_PRIVATE_KEY');

-- Into the lake. Columns are found in the data, and $event_date is the day on which a record reached the stream.
CREATE TABLE stream_catalog.streamed.orders_raw () PARTITIONED BY $event_date;

CREATE SYNC JOB stream_to_lake START_FROM = BEGINNING CONTENT_TYPE = JSON
  -- A producer that retries can send an order twice.
  DEDUPLICATE_WITH = (COLUMN = orderid, WINDOW = 1 HOUR)
AS COPY FROM KINESIS streams STREAM = '${stream}' INTO stream_catalog.streamed.orders_raw;

-- Into Snowflake, with no table in between. Neither a customer's email nor their handle is sent there.
CREATE SYNC JOB stream_to_snowflake START_FROM = BEGINNING CONTENT_TYPE = JSON
  COLUMN_TRANSFORMATIONS = (customer_id = SHA256(customer.email), orderdate = orderdate::timestamp)
  EXCLUDE_COLUMNS = (customer.email, customer.handle)
AS COPY FROM KINESIS streams STREAM = '${stream}' INTO SNOWFLAKE stream_warehouse.${snowflake_schema}.orders
WITH EXPECTATION has_id EXPECT orderid IS NOT NULL ON VIOLATION DROP
WITH EXPECTATION is_positive EXPECT nettotal > 0 ON VIOLATION WARN;

-- A job keeps its place in the stream when it is altered. This one moves to a share of the machine.
CREATE COMPUTE CLUSTER one_thread TYPE = LOCAL THREADS = 1;
ALTER JOB stream_to_lake SET COMPUTE_CLUSTER = one_thread;

SELECT $shard, count(*) AS orders, max($event_timestamp) AS latest
FROM stream_catalog.streamed.orders_raw GROUP BY ALL ORDER BY ALL;

SELECT expectation_name, action, records_checked, triggered_count
FROM system.monitoring.expectations WHERE job_name = 'stream_to_snowflake' ORDER BY ALL;

-- To stop for good, and keep the rows:
--   freshet sql 'DROP JOB stream_to_lake; DROP JOB stream_to_snowflake'
