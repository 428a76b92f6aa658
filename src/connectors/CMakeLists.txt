freshet_layer(connectors USES base aws storage formats iceberg hudi sql engine ledger
  LINKS dep::rdkafka dep::pq dep::xxhash Snappy::snappy dep::mariadb dep::odbc dep::adbc_driver_manager dep::crypto
        absl::flat_hash_map)
