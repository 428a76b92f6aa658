#include "sql/options.h"

#include <algorithm>
#include <cstdlib>

#include "sql/option_types.h"
#include "sql/printer.h"
#include "sql/wording.h"

namespace freshet::sql {

const OptionSpec& Options::spec(std::string_view name) const {
  const OptionSpec* found = table_.find(name);
  if (!found || found->name != name) fail(ErrorKind::internal, "No option {} is declared for {}.", name, owner_);
  return *found;
}

const Option* Options::written(std::string_view name) const {
  const auto found = std::ranges::find(list_, name, &Option::name);
  return found == list_.end() ? nullptr : &*found;
}

std::optional<Value> Options::effective(std::string_view name) const {
  const Option* option = written(name);
  return option ? option->value : default_of(spec(name));
}

// The value with the defaults of its members filled in, so that two spellings of one thing are equal.
std::optional<Value> Options::meaning(std::string_view name) const {
  const auto filled = [](const Options& group) {
    OptionList members;
    for (const OptionSpec& member : group.table_.specs()) {
      if (const std::optional<Value> value = group.meaning(member.name)) members.push_back({member.name, *value});
    }
    return Value{std::move(members)};
  };
  std::optional<Value> value = effective(name);
  if (!value || *value == Value{List{}}) return std::nullopt;
  if (spec(name).type == OptionType::group) return filled(group(name));
  if (spec(name).type != OptionType::groups) return value;
  List items;
  for (const Options& item : groups(name)) items.push_back(filled(item));
  return Value{std::move(items)};
}

template <class T>
T Options::get(std::string_view name, OptionType type) const {
  if (spec(name).type != type) fail(ErrorKind::internal, "The option {} was read as the wrong type.", name);
  Value value = effective(name).value_or(Value{List{}});
  if constexpr (std::same_as<T, Value>) {
    return value;
  } else {
    if (const T* typed = std::get_if<T>(&value.data)) return *typed;
    if (type == OptionType::map || type == OptionType::assignments) return T{};
    fail(ErrorKind::internal, "The option {} was read, but has no such value.", name);
  }
}

std::string Options::resolve(std::string_view name, const Value& value) const {
  if (const auto* text = std::get_if<std::string>(&value.data)) return *text;
  const auto* reference = std::get_if<Reference>(&value.data);
  if (!reference) fail(ErrorKind::internal, "The option {} was read, but has no value.", name);
  if (reference->store == Reference::Store::secret) {
    if (!secrets_) refuse_at(location(name), "{} cannot be read from secret() here. Use env() or plain text.", name);
    return secrets_(reference->key);
  }
  const char* text = std::getenv(reference->key.c_str());
  if (!text) {
    refuse_at(location(name), "{} is read from the environment variable {}, which is not set.", name, reference->key);
  }
  return text;
}

Options Options::nested(std::string_view name, const Value& group) const {
  const Group parts = as_group(spec(name), group, location(name));
  return parts.table.check(parts.members, parts.owner, location(name)).with_secrets(secrets_);
}

bool Options::has(std::string_view name) const { return is_written(name) || !spec(name).default_value.empty(); }
bool Options::is_written(std::string_view name) const { return written(spec(name).name) != nullptr; }

const Location& Options::location(std::string_view name) const {
  return is_written(name) ? written(name)->location : location_;
}

std::string Options::string(std::string_view name) const { return resolve(name, get<Value>(name, OptionType::string)); }
int64_t Options::integer(std::string_view name) const { return get<int64_t>(name, OptionType::integer); }
bool Options::boolean(std::string_view name) const { return get<bool>(name, OptionType::boolean); }
std::string Options::identifier(std::string_view name) const { return get<Path>(name, OptionType::identifier).front(); }
Timestamp Options::timestamp(std::string_view name) const { return get<Timestamp>(name, OptionType::timestamp); }
Duration Options::duration(std::string_view name) const { return get<Duration>(name, OptionType::duration); }
Assignments Options::assignments(std::string_view name) const {
  const bool is_one = spec(name).type == OptionType::expression;
  return get<Assignments>(name, is_one ? OptionType::expression : OptionType::assignments);
}

std::string Options::keyword(std::string_view name) const {
  if (spec(name).type != OptionType::timestamp) return get<Keyword>(name, OptionType::keyword).word;
  const auto value = get<Value>(name, OptionType::timestamp);
  return std::holds_alternative<Keyword>(value.data) ? std::get<Keyword>(value.data).word : "";
}

std::vector<std::string> Options::strings(std::string_view name) const {
  std::vector<std::string> texts;
  for (const Value& item : get<List>(name, OptionType::strings)) texts.push_back(resolve(name, item));
  return texts;
}

std::vector<Path> Options::paths(std::string_view name) const {
  std::vector<Path> all;
  for (const Value& item : get<List>(name, OptionType::paths)) all.push_back(std::get<Path>(item.data));
  return all;
}

Options Options::group(std::string_view name) const {
  const auto value = get<Value>(name, OptionType::group);
  if (has(name)) return nested(name, value);
  Options absent;
  absent.table_ = spec(name).members;
  absent.owner_ = name;
  return absent;
}

std::vector<Options> Options::groups(std::string_view name) const {
  std::vector<Options> all;
  for (const Value& item : get<List>(name, OptionType::groups)) all.push_back(nested(name, item));
  return all;
}

std::map<std::string, std::string> Options::map(std::string_view name) const {
  std::map<std::string, std::string> entries;
  for (const auto& [key, value] : get<Map>(name, OptionType::map)) entries[key] = resolve(name, value);
  return entries;
}

Options Options::with_secrets(SecretResolver resolver) const {
  Options copy = *this;
  copy.secrets_ = std::move(resolver);
  return copy;
}

Options Options::altered(const OptionList& changes) const {
  OptionList merged = list_;
  for (const Option& change : changes) {
    const OptionSpec* changed = table_.find(change.name);
    if (changed) std::erase_if(merged, [&](const Option& option) { return option.name == changed->name; });
  }
  merged.insert(merged.end(), changes.begin(), changes.end());
  Options result = table_.check(merged, owner_, location_).with_secrets(secrets_);
  for (const Option& change : changes) {
    const OptionSpec& changed = *table_.find(change.name);
    if (!changed.is_mutable && meaning(changed.name) != result.meaning(changed.name)) {
      refuse_at(change.location, "{} cannot be altered: it is fixed when {} is created.", changed.name, owner_);
    }
  }
  return result;
}

std::vector<std::string> Options::notices() const {
  std::vector<std::string> all;
  for (const Option& option : list_) {
    const OptionSpec& declared = spec(option.name);
    if (declared.treatment == Treatment::ignored) {
      all.push_back(std::format("{} has no effect. {}", option.name,
                                declared.reason.empty() ? "It only tunes Upsolver's service." : declared.reason));
    } else if (declared.type == OptionType::group) {
      std::ranges::move(group(option.name).notices(), std::back_inserter(all));
    }
  }
  return all;
}

std::vector<std::string> Options::differences(const Options& wanted) const {
  std::vector<std::string> lines;
  for (const OptionSpec& declared : table_.specs()) {
    if (meaning(declared.name) == wanted.meaning(declared.name)) continue;
    const auto shown = [&](const Options& side) {
      const std::optional<Value> value = side.effective(declared.name);
      if (!value) return std::string();
      const OptionList option{{declared.name, *value}};
      return to_sql(table_.redact(option).front().value);
    };
    const std::string existing = shown(*this);
    lines.push_back(existing == shown(wanted) ? declared.name + ": a different secret"
                                              : difference_line(declared.name, existing, shown(wanted)));
  }
  return lines;
}

}  // namespace freshet::sql
