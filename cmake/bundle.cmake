# Runs while installing. Copies the shared libraries that `program` takes from the conda `environment`, with their
# licences, and points the installed program at them. The libraries already look for each other in their own folder.
cmake_policy(VERSION 3.28...4.3)

# Packages whose code is compiled into the program.
set(header_only cereal cli11 indicators libboost-headers nlohmann_json)

# What the program loads only when it needs it, below the environment's lib folder. base/program.cc has the same list.
set(modules libtdsodbc.so mariadb/plugin/caching_sha2_password.so mariadb/plugin/sha256_password.so
  mariadb/plugin/client_ed25519.so libadbc_driver_snowflake.so)
list(TRANSFORM modules PREPEND "${environment}/lib/" OUTPUT_VARIABLE module_files)

function(install_licences record)
  string(JSON name GET "${record}" name)
  string(JSON version GET "${record}" version)
  string(JSON licence GET "${record}" license)
  string(JSON package GET "${record}" extracted_package_dir)
  if(NOT EXISTS "${package}/info")
    message(FATAL_ERROR "The licence of ${name} is gone from micromamba's cache. Delete ${environment} and try again.")
  endif()
  file(GLOB texts "${package}/info/licenses/*" "${package}/share/licenses/*/*")
  file(INSTALL ${texts} DESTINATION "${CMAKE_INSTALL_PREFIX}/share/freshet/licenses/${name}"
    NO_SOURCE_PERMISSIONS MESSAGE_NEVER)
  set(index "${index}${name} ${version}: ${licence}\n" PARENT_SCOPE)
endfunction()

file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" MODULES ${module_files} RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|m|pthread|resolv|rt|util)\\.so")

set(root "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
file(REMOVE_RECURSE "${root}/lib/freshet" "${root}/share/freshet/licenses")
file(MAKE_DIRECTORY "${root}/lib/freshet")
set(bundled "")
foreach(library IN LISTS libraries)
  file(REAL_PATH "${library}" file)
  cmake_path(IS_PREFIX environment "${file}" is_ours)
  if(NOT is_ours)
    message(FATAL_ERROR "The program needs ${library}, which is not from ${environment}.")
  endif()
  cmake_path(GET library FILENAME name)
  file(COPY_FILE "${file}" "${root}/lib/freshet/${name}")
  cmake_path(RELATIVE_PATH file BASE_DIRECTORY "${environment}")
  list(APPEND bundled "${file}")
endforeach()
foreach(module IN LISTS modules)
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY "${root}/lib/freshet/${folder}")
  file(COPY_FILE "${environment}/lib/${module}" "${root}/lib/freshet/${module}")
  list(APPEND bundled "lib/${module}")
endforeach()
# It comes from a folder below the others.
execute_process(COMMAND "${patchelf}" --set-rpath [[$ORIGIN]] "${root}/lib/freshet/libmariadb.so.3"
  COMMAND_ERROR_IS_FATAL ANY)

# An RPATH, unlike a RUNPATH, wins over LD_LIBRARY_PATH.
execute_process(COMMAND "${patchelf}" --force-rpath --set-rpath [[$ORIGIN/../lib/freshet]] "${root}/bin/freshet"
  COMMAND_ERROR_IS_FATAL ANY)

list(TRANSFORM bundled REPLACE "[.+]" "\\\\\\0")
list(JOIN bundled "|" any_bundled)
set(index "")
file(GLOB records "${environment}/conda-meta/*.json")
foreach(path IN LISTS records)
  file(READ "${path}" record)
  string(JSON name GET "${record}" name)
  if(name IN_LIST header_only OR record MATCHES "\"(${any_bundled})\"")
    install_licences("${record}")
  endif()
endforeach()
# The one library that comes from a Python wheel.
file(INSTALL "${environment}/share/licenses/adbc-driver-snowflake"
  DESTINATION "${CMAKE_INSTALL_PREFIX}/share/freshet/licenses" NO_SOURCE_PERMISSIONS MESSAGE_NEVER)
string(APPEND index "adbc-driver-snowflake: Apache-2.0\n")
file(WRITE "${root}/share/freshet/licenses/index.txt" "${index}")
