#include "formats/schema/naming.h"

#include <algorithm>
#include <format>
#include <map>
#include <set>

#include "base/text.h"
#include "formats/json/json_writer.h"

namespace freshet {
namespace {

// Leaves room for suffixes within the 255 bytes that catalogs allow.
constexpr size_t kLongestName = 200;

std::string plain_name(std::string_view key, bool is_top_level) {
  std::string name(utf8_prefix(to_lower(key), kLongestName));
  std::ranges::replace_if(name, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '_');
  if (is_top_level && name.starts_with('$')) name[0] = '_';
  return name.empty() ? "_empty" : name;
}

std::string type_word(const Column& column) {
  if (column.role == Role::json) return "json";
  const std::string name = type_name(column.to_field());
  return name.substr(0, name.find_first_of("<("));
}

std::string as_json(std::string_view key) {
  std::string text;
  append_json_string(text, utf8_prefix(key, kLongestName));
  return text;
}

// Iceberg finds fields by dotted path, so the key "a.b" competes with the field b of a.
class Namer {
 public:
  void reserve(const std::vector<Column>& members, const std::string& prefix) {
    for (const Column& column : members) {
      if (column.field.name.empty()) continue;
      const std::vector<std::string> paths = paths_of(column, prefix + column.field.name);
      taken_.insert(paths.begin(), paths.end());
      reserve(column.leaf().children, to_lower(prefix + column.field.name) + inner_path(column) + ".");
    }
  }

  void name_record(std::vector<Column>& members, const std::string& prefix) {
    std::map<SourceKey, const Column*> first_of_slot;
    std::vector<Column*> unnamed;
    for (Column& column : members) {
      if (!column.field.name.empty()) first_of_slot.emplace(column.slot(), &column);
      if (column.field.name.empty() && column.is_stored()) unnamed.push_back(&column);
    }
    for (const Column* column : unnamed) first_of_slot.emplace(column->slot(), column);

    // A key that can have its own name chooses before any made-up name does.
    const auto rank = [&](const Column* column) {
      if (first_of_slot.at(column->slot()) != column) return 2;
      const bool as_spelt = plain_name(column->source.text, prefix.empty()) == to_lower(column->source.text);
      return as_spelt && !column->pinned && column->role != Role::overflow ? 0 : 1;
    };
    std::ranges::stable_sort(unnamed, {}, rank);
    for (Column* column : unnamed) name_column(*column, *first_of_slot.at(column->slot()), prefix);

    for (Column& column : members) {
      if (column.field.name.empty()) continue;
      name_record(column.leaf().children, to_lower(prefix + column.field.name) + inner_path(column) + ".");
    }
  }

  std::vector<std::string> warnings;

 private:
  static std::string inner_path(const Column& column) {
    return &column == &column.leaf() ? ""
                                     : "." + column.children.back().field.name + inner_path(column.children.back());
  }

  // Of the column, and of the parts of its lists and maps.
  static std::vector<std::string> paths_of(const Column& column, const std::string& path) {
    std::vector<std::string> paths = {to_lower(path)};
    if (column.field.type == Type::record) return paths;
    for (const Column& part : column.children) paths.append_range(paths_of(part, path + "." + part.field.name));
    return paths;
  }

  void name_column(Column& column, const Column& first, const std::string& prefix) {
    const bool is_sibling = &column != &first;
    const std::string wanted =
        is_sibling ? first.field.name + "_" + type_word(column) : plain_name(column.source.text, prefix.empty());
    std::string& name = column.field.name = wanted;
    const auto is_taken = [&](const std::string& path) { return taken_.contains(path); };
    int& suffix = last_suffixes_.try_emplace(paths_of(column, prefix + wanted), 1).first->second;
    while (std::ranges::any_of(paths_of(column, prefix + name), is_taken))
      name = std::format("{}_{}", wanted, ++suffix);
    taken_.insert_range(paths_of(column, prefix + name));

    if (column.role == Role::overflow) {
      warnings.push_back(std::format("There are too many columns. New keys go to {}{} as JSON text.", prefix, name));
    } else if (is_sibling) {
      warnings.push_back(std::format("The field {0}{1} has values of another type. They go to the new column {0}{2}.",
                                     prefix, first.field.name, name));
    } else if (column.role == Role::json) {
      warnings.push_back(std::format("The lists in {}{} mix types, so they are kept as JSON text.", prefix, name));
    } else if (name != to_lower(column.source.text)) {
      warnings.push_back(std::format("The key {} goes to the column {}{}.", as_json(column.source.text), prefix, name));
    }
  }

  std::set<std::string> taken_;
  std::map<std::vector<std::string>, int> last_suffixes_;  // By the paths that were wanted.
};

}  // namespace

std::vector<std::string> name_new_columns(Layout& layout) {
  Namer namer;
  namer.reserve(layout.columns, "");
  namer.name_record(layout.columns, "");
  return std::move(namer.warnings);
}

}  // namespace freshet
