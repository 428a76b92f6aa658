// Ways to read an option that may be absent, or may be a reference.
#pragma once

#include <string>
#include <string_view>

#include "sql/options.h"

namespace freshet::connectors {

// Both are empty if the option is absent.
std::string text_option(const sql::Options& options, std::string_view name);
std::string identifier_option(const sql::Options& options, std::string_view name);

// For checks that must read no variable or secret. Null unless the option was written as plain text.
const std::string* written_text(const sql::Options& options, std::string_view name);

}  // namespace freshet::connectors
