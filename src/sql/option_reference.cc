// An option table as a table of docs/options.md.
#include <algorithm>

#include "base/text.h"
#include "sql/option_types.h"
#include "sql/options.h"

namespace freshet::sql {
namespace {

std::string table_cell(std::string_view text) {
  std::string cell;
  for (const char c : trim(text)) cell += c == '|' ? "\\|" : std::string(1, c);
  return cell;
}

std::string description_of(const OptionSpec& spec) {
  std::vector<std::string> sentences{spec.description};
  if (spec.treatment == Treatment::ignored) sentences.emplace_back("Accepted, and has no effect.");
  if (spec.treatment == Treatment::refused) sentences.emplace_back("Refused.");
  sentences.push_back(spec.reason);
  if (spec.secret) sentences.emplace_back("Never shown.");
  if (!spec.aliases.empty()) sentences.push_back(std::format("Also written `{}`.", join(spec.aliases, "`, `")));
  std::erase(sentences, "");
  return join(sentences, " ");
}

// Each member once, with the types of the variants that share it.
auto members_of_variants(const OptionSpec& spec) {
  std::vector<std::pair<OptionSpec, std::vector<std::string>>> members;
  for (const GroupVariant& variant : spec.variants) {
    for (const OptionSpec& member : variant.members.specs()) {
      auto known = std::ranges::find_if(members, [&](const auto& entry) {
        return OptionTable{entry.first}.markdown() == OptionTable{member}.markdown();
      });
      if (known == members.end()) known = members.insert(known, {member, {}});
      known->second.push_back(variant.type);
    }
  }
  return members;
}

// A member of a group changes together with the whole group.
void append_rows(std::string& out, const OptionTable& table, const std::string& prefix, const OptionSpec* outermost) {
  for (const OptionSpec& spec : table.specs()) {
    const OptionSpec* top = outermost ? outermost : &spec;
    std::string default_value = spec.default_value.empty() ? "" : "`" + spec.default_value + "`";
    if (spec.required) default_value = "required";
    out += std::format("| {}`{}` | {} | {} | {} | {} |\n", prefix, spec.name, table_cell(accepted_values(spec)),
                       table_cell(default_value), top->is_mutable ? "yes" : "no", table_cell(description_of(spec)));
    append_rows(out, spec.members, std::format("{}`{}`: ", prefix, spec.name), top);
    for (const auto& [member, types] : members_of_variants(spec)) {
      append_rows(out, {member}, std::format("{}`{}` {}: ", prefix, spec.name, join(types, ", ")), top);
    }
  }
}

}  // namespace

std::string OptionTable::markdown() const {
  std::string out = "| Option | Value | Default | Can be altered | Meaning |\n|---|---|---|---|---|\n";
  append_rows(out, *this, "", nullptr);
  return out;
}

}  // namespace freshet::sql
