#include "hudi/instant_clock.h"

#include <thread>

#include "base/error.h"

namespace freshet::hudi {

std::string time_after(std::string_view last, const Config& config, std::string_view table_name) {
  constexpr std::chrono::seconds kLongestLag(5);
  const std::optional<Timestamp> last_time = parse_instant(last, config);
  // Not by the wall clock, which may step back meanwhile.
  const auto deadline = std::chrono::steady_clock::now() + kLongestLag;
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    const Timestamp moment = now();
    std::string time = format_instant(moment, config);
    if (time > last) return time;
    if ((last_time && *last_time - moment > kLongestLag) || std::chrono::steady_clock::now() > deadline) {
      fail(ErrorKind::transient,
           "The Hudi table {} has the instant {}, which is later than this machine's time, {}. Check both clocks, and "
           "set TZ to the time zone of the table's other writers.",
           table_name, last, time);
    }
  }
}

}  // namespace freshet::hudi
