freshet_layer(cli USES base formats sql engine ledger connectors jobs session server
  LINKS dep::edit dep::utf8proc nlohmann_json::nlohmann_json simdjson::simdjson)

add_executable(freshet main.cc)
target_link_libraries(freshet PRIVATE freshet_cli)
# At each start the loader looks for 78,000 symbols in some 170 libraries, in the order in which they were linked. With
# those first that define the most, a start takes little more than half the time. DuckDB has its own copy of ADBC's functions.
set(searched_first adbc_driver_manager duckdb stdc++ protobuf orc aws-cpp-sdk-core arrow aws-cpp-sdk-s3
  crypto aws-c-common parquet thrift)
list(TRANSFORM searched_first PREPEND -l)
target_link_directories(freshet PRIVATE ${CMAKE_PREFIX_PATH}/lib)
target_link_options(freshet PRIVATE LINKER:--no-as-needed ${searched_first} LINKER:--as-needed)
# A copy that is shipped to a cluster finds its libraries as an installed one does, and is known by its build id.
set_target_properties(freshet PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} BUILD_RPATH [[$ORIGIN/../lib/freshet]])
target_link_options(freshet PRIVATE LINKER:--build-id)
