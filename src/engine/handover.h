// DuckDB passes the state of a scan between its threads by atomics, which TSan cannot see in a prebuilt library. These
// tell it of that order, and do nothing in other builds.
#pragma once

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

namespace freshet::engine {

// What this thread has done so far comes before what another does after its `take_over` of the same address.
inline void hand_over([[maybe_unused]] void* address) {
#ifdef __SANITIZE_THREAD__
  __tsan_release(address);
#endif
}

inline void take_over([[maybe_unused]] void* address) {
#ifdef __SANITIZE_THREAD__
  __tsan_acquire(address);
#endif
}

}  // namespace freshet::engine
