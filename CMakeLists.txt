cmake_minimum_required(VERSION 3.28)
project(freshet VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(CMAKE_UNITY_BUILD)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)  # It takes included source files for headers.
endif()

if(SANITIZE)
  include(tests/sanitizers/sanitizers.cmake)
endif()

include(cmake/dependencies.cmake)
include(cmake/layers.cmake)

# Each folder may use only the ones before it.
foreach(layer base aws storage formats iceberg hudi sql engine ledger connectors jobs session server cli)
  add_subdirectory(src/${layer})
endforeach()

include(cmake/install.cmake)
add_subdirectory(bench)
add_subdirectory(tests/faults)
