# -DSANITIZE=address builds every program with ASan and UBSan, and -DSANITIZE=thread with TSan.
if(SANITIZE STREQUAL address)
  # GCC cannot compile Abseil's tables with the checks for null, and ASan reports a use of null anyway.
  # NDEBUG_SANITIZER keeps the layout that those tables have in their library.
  set(sanitizer_flags -fsanitize=address,undefined,float-cast-overflow -static-libasan -static-libubsan
    -fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute -DNDEBUG_SANITIZER)
else()
  set(sanitizer_flags -fsanitize=thread -static-libtsan -Wno-tsan)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-Og -g1 -DNDEBUG -D_GLIBCXX_ASSERTIONS -fno-omit-frame-pointer")
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${sanitizer_flags}>")
# Relocating the sanitizers' tables would take most of a short command's time.
string(JOIN " " CMAKE_EXE_LINKER_FLAGS ${CMAKE_EXE_LINKER_FLAGS} ${sanitizer_flags} -no-pie)

add_library(sanitizer_options STATIC ${CMAKE_CURRENT_LIST_DIR}/options.c)
target_compile_definitions(sanitizer_options PRIVATE BUILD_FOLDER="${PROJECT_BINARY_DIR}")
link_libraries("$<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:$<LINK_LIBRARY:WHOLE_ARCHIVE,sanitizer_options>>")
