-- Moves the full load of sql-server-to-snowflake.sql to Spark, whose executors then read the table and upload it to
-- Snowflake side by side. It needs spark-submit in SPARK_HOME or on the PATH. ../docs/clusters.md has the rest.
--
--   freshet run sql-server-to-snowflake-on-spark.sql \
--     --var master=spark://master:7077 --var scratch=s3://scratch/freshet/
--
--   master    Spark's master
--   scratch   A folder that this machine and the executors can all write

CREATE COMPUTE CLUSTER spark TYPE = SPARK MASTER = '${master}' SHARED_LOCATION = '${scratch}';

ALTER JOB copy_whole SET COMPUTE_CLUSTER = spark;
