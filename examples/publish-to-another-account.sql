-- Stages raw orders in your own AWS account, masks them, and publishes the result to another account's Glue catalog
-- and bucket. Nobody signs in there, and it needs no crawler. ../docs/aws.md has the policies for both accounts.
--
--   export CONSUMER_EXTERNAL_ID=...
--   freshet run publish-to-another-account.sql --var orders=s3://shop-events/orders/ \
--     --var own_lake=s3://shop-lake/freshet/ --var consumer_lake=s3://consumer-lake/freshet/ \
--     --var consumer_role=arn:aws:iam::222222222222:role/freshet --var consumer_region=us-east-1
--
--   orders                 An S3 folder of JSON like that in orders/
--   own_lake               The S3 folder for your own tables
--   consumer_lake          The S3 folder, in the other account, for the published table
--   consumer_role          A role of that account that you may assume, with rights to its catalog and that folder
--   consumer_region        The region of its catalog
--   CONSUMER_EXTERNAL_ID   The external id that the role's trust policy asks for

-- Your own account, through the default AWS credentials.
CREATE S3 CONNECTION producer_storage;
CREATE GLUE_CATALOG CONNECTION producer
  DEFAULT_STORAGE_CONNECTION = producer_storage DEFAULT_STORAGE_LOCATION = '${own_lake}';

-- The other account. env() is read at each use, so the id is never stored.
CREATE S3 CONNECTION consumer_storage
  AWS_ROLE = '${consumer_role}' EXTERNAL_ID = env('CONSUMER_EXTERNAL_ID') REGION = '${consumer_region}';
CREATE GLUE_CATALOG CONNECTION consumer
  AWS_ROLE = '${consumer_role}' EXTERNAL_ID = env('CONSUMER_EXTERNAL_ID') REGION = '${consumer_region}'
  DEFAULT_STORAGE_CONNECTION = consumer_storage DEFAULT_STORAGE_LOCATION = '${consumer_lake}';

-- 1. Keep the records as they came. Their columns are found in the data.
CREATE TABLE producer.sales.orders_raw () PARTITIONED BY $event_date;

CREATE SYNC JOB stage_orders CONTENT_TYPE = JSON
AS COPY FROM S3 producer_storage LOCATION = '${orders}' INTO producer.sales.orders_raw;

-- 2. Decide what the consumer sees: shipped orders alone, with a hash in place of the customer.
CREATE TABLE producer.sales.shipments (order_date date) PARTITIONED BY order_date;

CREATE SYNC JOB mask_orders ADD_MISSING_COLUMNS = TRUE
AS INSERT INTO producer.sales.shipments MAP_COLUMNS_BY_NAME
  SELECT orderid AS order_id, orderdate::timestamp AS order_date, SHA256(customer.email) AS customer_id,
    destination, nettotal AS total
  FROM producer.sales.orders_raw
  LET destination = customer.address.city || ', ' || customer.address.state
  WHERE ordertype = 'SHIPPING' AND time_filter();

-- 3. Publish it. The declared columns keep their types. Any other of step 2, such as destination, is added by itself.
-- To keep no copy of your own, leave this out and have step 2 write to the consumer's table.
CREATE TABLE consumer.sales.shipments (order_id bigint, order_date date, customer_id string, total double)
  PARTITIONED BY order_date;

CREATE SYNC JOB publish_shipments ADD_MISSING_COLUMNS = TRUE
AS INSERT INTO consumer.sales.shipments MAP_COLUMNS_BY_NAME
  SELECT * FROM producer.sales.shipments WHERE time_filter();

-- What the consumer now sees.
SELECT order_date, count(*) AS orders, count(DISTINCT customer_id) AS customers, round(sum(total), 2) AS total
FROM consumer.sales.shipments GROUP BY ALL ORDER BY ALL;
