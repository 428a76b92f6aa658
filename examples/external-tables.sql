-- Reads and writes tables that other engines made, while they go on writing: a Hudi table in S3, and an Iceberg table
-- behind a REST catalog. Nothing is imported. IT CHANGES ROWS IN BOTH, so try it on copies first.
--
--   export CATALOG_TOKEN=...
--   freshet run external-tables.sql --var hudi_lake=s3://warehouse/hudi --var lock_table=hudi_locks \
--     --var catalog_uri=https://catalog.example.com --var trips=rides.trips --var corrections=rides.corrections
--
--   hudi_lake     The S3 folder that holds the Hudi tables, each in database/table
--   lock_table    The DynamoDB table that their other writers lock with
--   catalog_uri   The REST catalog, which takes the bearer token in CATALOG_TOKEN
--   trips         A Hudi table with the key trip_id, and the columns city and fare
--   corrections   An Iceberg table with the columns trip_id, fare and is_applied, and a row at most for each trip
--
-- Run `freshet check` in place of `freshet run` first. It prints the settings that the other Hudi writers must have.

-- Every writer of a Hudi table must take the same lock. Without LOCK_PROVIDER the tables can only be read.
CREATE OBSERVED LAKE hudi LOCATION = '${hudi_lake}' LOCK_PROVIDER = DYNAMODB LOCK_DYNAMODB_TABLE = '${lock_table}';

CREATE ICEBERG_REST CONNECTION iceberg URI = '${catalog_uri}' TOKEN = env('CATALOG_TOKEN');

-- One statement reads the Iceberg table and writes the Hudi one, in a single commit under the lock.
MERGE INTO hudi.${trips} t USING (SELECT * FROM iceberg.${corrections} WHERE NOT is_applied) c ON t.trip_id = c.trip_id
  WHEN MATCHED THEN UPDATE SET fare = c.fare;

-- And the other way round. Comparing the fares leaves a correction open if it arrived after the MERGE.
UPDATE iceberg.${corrections} c SET is_applied = true
FROM hudi.${trips} t WHERE t.trip_id = c.trip_id AND t.fare = c.fare AND NOT c.is_applied;

-- Queries are read-optimized by default. In a merge-on-read table they lack the corrections until Hudi compacts it.
SELECT city, sum(fare) AS compacted_fares FROM hudi.${trips} GROUP BY ALL ORDER BY ALL;

-- The real-time view has them now. Every statement sees the latest commits, so no REFRESH TABLE is needed.
SET hoodie.query.as.ro.table = false;
SELECT city, sum(fare) AS current_fares FROM hudi.${trips} GROUP BY ALL ORDER BY ALL;

-- All writers keep to one format, but readers need not. This keeps Delta Lake metadata over the same base files,
-- in a folder _delta_log of the Hudi table.
CREATE METADATA SYNC trips_as_delta FROM hudi.${trips} INTO DELTA;
