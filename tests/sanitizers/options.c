// The sanitizers' options are built in, because tests start the program with an environment of their own.
#include <stdlib.h>

#define REPORT "log_path=" BUILD_FOLDER "/reports/report"

const char* __asan_default_options(void) {
  return REPORT ":quarantine_size_mb=64:malloc_context_size=12:allocator_may_return_null=1";
}

const char* __ubsan_default_options(void) { return REPORT ":print_stacktrace=1"; }

const char* __lsan_default_options(void) { return "print_suppressions=0"; }

// FreeTDS does not free a certificate that names another host. Only `fast_unwind_on_malloc=0` shows this frame.
const char* __lsan_default_suppressions(void) { return "leak:tds_ssl_init"; }

// The libraries are not instrumented, so their atomics go unseen, and their calls to free and memcpy would look like races.
// One test of locks forks a holder, which starts a thread.
const char* __tsan_default_options(void) {
  return REPORT ":allocator_may_return_null=1:second_deadlock_stack=1:ignore_interceptors_accesses=1:die_after_fork=0";
}

// The sanitizers cannot see into Arrow's own allocator.
__attribute__((constructor(101))) static void use_system_allocator(void) { setenv("ARROW_DEFAULT_MEMORY_POOL", "system", 1); }
