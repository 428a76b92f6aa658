# An installation can be moved, and needs only glibc from the machine:
#
#   bin/freshet
#   lib/freshet/     shared libraries
#   share/freshet/   the README, examples, docs and licences
find_program(PATCHELF patchelf REQUIRED)
set(CMAKE_INSTALL_MESSAGE NEVER)

install(PROGRAMS $<TARGET_FILE:freshet> DESTINATION bin)
install(DIRECTORY examples docs DESTINATION share/freshet PATTERN .freshet EXCLUDE)
install(FILES LICENSE README.md DESTINATION share/freshet)
install(CODE "
  set(program \"$<TARGET_FILE:freshet>\")
  set(environment \"${CMAKE_PREFIX_PATH}\")
  set(patchelf \"${PATCHELF}\")
  set(CMAKE_OBJDUMP \"${CMAKE_OBJDUMP}\")
  include(\"${CMAKE_CURRENT_LIST_DIR}/bundle.cmake\")")
install(FILES ${PROJECT_BINARY_DIR}/web/licenses.txt DESTINATION share/freshet/licenses RENAME console.txt)
