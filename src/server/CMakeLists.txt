freshet_layer(server USES base storage formats iceberg hudi sql engine ledger connectors jobs session
  LINKS dep::crypto dep::ssl dep::duckdb nlohmann_json::nlohmann_json re2::re2)
# env/web.mk builds the console there.
target_compile_options(freshet_server PRIVATE --embed-dir=${PROJECT_SOURCE_DIR}/build/web)
