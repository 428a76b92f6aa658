add_executable(stages EXCLUDE_FROM_ALL stages.cc)
target_link_libraries(stages PRIVATE freshet_formats)
set_target_properties(stages PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
