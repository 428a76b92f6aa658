#include "connectors/option_values.h"

#include <algorithm>
#include <variant>

namespace freshet::connectors {

std::string text_option(const sql::Options& options, std::string_view name) {
  return options.has(name) ? options.string(name) : "";
}

std::string identifier_option(const sql::Options& options, std::string_view name) {
  return options.has(name) ? options.identifier(name) : "";
}

const std::string* written_text(const sql::Options& options, std::string_view name) {
  const auto option = std::ranges::find(options.list(), name, &sql::Option::name);
  return option == options.list().end() ? nullptr : std::get_if<std::string>(&option->value.data);
}

}  // namespace freshet::connectors
