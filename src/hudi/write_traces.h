// Where a write leaves its markers and its heartbeat, beside the timeline.
#pragma once

#include <format>
#include <string>
#include <string_view>

#include "hudi/table.h"

namespace freshet::hudi {

// Relative to the table.
inline std::string marker_folder(std::string_view instant) { return std::format(".hoodie/.temp/{}", instant); }

inline std::string heartbeat_url(const Table& table, std::string_view instant) {
  return table.url(".hoodie/.heartbeat", instant);
}

}  // namespace freshet::hudi
