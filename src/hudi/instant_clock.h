// Takes the times of new instants from this machine's clock.
#pragma once

#include <string>
#include <string_view>

#include "hudi/timeline.h"

namespace freshet::hudi {

// Later than `last`, and never in the future: peers would fail their own check of order. Waits for a clock that is a
// little behind, and otherwise throws `transient`.
std::string time_after(std::string_view last, const Config& config, std::string_view table_name);

}  // namespace freshet::hudi
