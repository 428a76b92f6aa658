// The sanitizers' options are built in, because tests start the program with an environment of their own.
#define REPORT "log_path=" BUILD_FOLDER "/reports/report"

const char* __asan_default_options(void) {
  return REPORT ":quarantine_size_mb=64:malloc_context_size=12:allocator_may_return_null=1";
}

const char* __ubsan_default_options(void) { return REPORT ":print_stacktrace=1"; }

const char* __lsan_default_options(void) { return "print_suppressions=0"; }

const char* __tsan_default_options(void) { return REPORT ":allocator_may_return_null=1:second_deadlock_stack=1"; }
