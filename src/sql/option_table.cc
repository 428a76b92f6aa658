#include <algorithm>
#include <set>

#include "base/text.h"
#include "sql/option_types.h"
#include "sql/options.h"

namespace freshet::sql {
namespace {

// Helps with a misspelt option, and with one that belongs inside a group.
std::string hint_for(const OptionTable& table, const std::string& name) {
  std::vector<std::string> names;
  for (const OptionSpec& spec : table.specs()) {
    if (spec.members.find(name)) return std::format(" It belongs inside {} = ({} = ...).", spec.name, name);
    for (const GroupVariant& variant : spec.variants) {
      if (variant.members.find(name)) {
        return std::format(" It belongs inside {} = (TYPE = {} {} = ...).", spec.name, variant.type, name);
      }
    }
    names.push_back(spec.name);
    names.insert(names.end(), spec.aliases.begin(), spec.aliases.end());
  }
  return did_you_mean(name, names);
}

void redact_value(const OptionSpec& spec, Value& value) {
  if (auto* entries = std::get_if<Map>(&value.data); entries && !spec.secret_keys.empty()) {
    for (MapEntry& entry : *entries) {
      const auto is_in_key = [&](const std::string& word) { return to_lower(entry.key).contains(word); };
      redact_value({.secret = std::ranges::any_of(spec.secret_keys, is_in_key)}, entry.value);
    }
  } else if (spec.secret) {
    if (!std::holds_alternative<Reference>(value.data)) value = {std::string("***")};
  } else if (auto* members = std::get_if<OptionList>(&value.data)) {
    *members = as_group(spec, value, {}).table.redact(*members);
  } else if (auto* items = std::get_if<List>(&value.data)) {
    for (Value& item : *items) redact_value(spec, item);
  }
}

}  // namespace

OptionTable::OptionTable(std::initializer_list<OptionSpec> specs) : OptionTable(std::vector(specs)) {}

OptionTable::OptionTable(std::vector<OptionSpec> specs)
    : specs_(std::make_shared<const std::vector<OptionSpec>>(std::move(specs))) {
  std::set<std::string> names;
  const auto declare = [&](const std::string& name) {
    if (!names.insert(name).second) fail(ErrorKind::internal, "The option {} is declared twice.", name);
  };
  for (const OptionSpec& spec : *specs_) {
    declare(spec.name);
    std::ranges::for_each(spec.aliases, declare);
  }
}

OptionTable OptionTable::operator+(const OptionTable& other) const {
  std::vector<OptionSpec> both(specs().begin(), specs().end());
  both.insert(both.end(), other.specs().begin(), other.specs().end());
  return OptionTable(std::move(both));
}

std::span<const OptionSpec> OptionTable::specs() const { return specs_ ? *specs_ : std::span<const OptionSpec>(); }

const OptionSpec* OptionTable::find(std::string_view name) const {
  for (const OptionSpec& spec : specs()) {
    if (spec.name == name || std::ranges::contains(spec.aliases, name)) return &spec;
  }
  return nullptr;
}

Options OptionTable::check(const OptionList& written, std::string_view owner, const Location& location) const {
  Options options;
  options.table_ = *this;
  options.owner_ = owner;
  options.location_ = location;
  for (const Option& option : written) {
    const OptionSpec* spec = find(option.name);
    if (!spec) {
      refuse_at(option.location, "{} is not an option of {}.{}", option.name, owner, hint_for(*this, option.name));
    }
    if (options.written(spec->name)) refuse_at(option.location, "{} is set twice.", spec->name);
    const auto unavailable = [&] { refuse_at(option.location, "{} cannot be used. {}", option.name, spec->reason); };
    const bool refused = spec->treatment == Treatment::refused;
    if (refused && spec->default_value.empty()) unavailable();
    options.list_.push_back(
        {spec->name, canonical_value(*spec, option.value, option.location), option.location, spec->in_source_clause});
    if (refused && options.list_.back().value != default_of(*spec)) unavailable();
  }
  for (const OptionSpec& spec : specs()) {
    if (spec.required && !options.written(spec.name)) refuse_at(location, "{} is required for {}.", spec.name, owner);
  }
  std::ranges::sort(options.list_, {},
                    [&](const Option& option) { return std::pair(option.in_source_clause, find(option.name)); });
  return options;
}

OptionList OptionTable::redact(OptionList options) const {
  // An option that the table does not know may be a misspelt secret.
  const OptionSpec unknown{.secret = true};
  for (Option& option : options) {
    const OptionSpec* spec = find(option.name);
    redact_value(spec ? *spec : unknown, option.value);
  }
  return options;
}

}  // namespace freshet::sql
