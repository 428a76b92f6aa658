freshet_layer(cli USES base formats sql engine ledger connectors jobs session server
  LINKS dep::edit dep::utf8proc nlohmann_json::nlohmann_json simdjson::simdjson)

add_executable(freshet main.cc)
target_link_libraries(freshet PRIVATE freshet_cli)
# A copy that is shipped to a cluster finds its libraries as an installed one does, and is known by its build id.
set_target_properties(freshet PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} BUILD_RPATH [[$ORIGIN/../lib/freshet]])
target_link_options(freshet PRIVATE LINKER:--build-id)
