// What some programs put before text in UTF-8.
#pragma once

#include <string_view>

namespace freshet {

constexpr std::string_view kByteOrderMark = "\uFEFF";

}  // namespace freshet
