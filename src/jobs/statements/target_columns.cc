#include "jobs/statements/target_columns.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/system_columns.h"
#include "hudi/schema.h"

namespace freshet::jobs {

Fields own_columns(Fields schema) {
  std::erase_if(schema, [](const Field& field) { return connectors::is_system_name(field.name); });
  return schema;
}

bool has_own_columns(const Fields& schema) {
  return !std::ranges::all_of(schema, connectors::is_system_name, &Field::name);
}

std::vector<std::string> names_of(const Fields& fields) {
  return {std::from_range, fields | std::views::transform(&Field::name)};
}

const Field& require_column(const Fields& columns, const std::string& name) {
  if (const Field* field = find_field(columns, name)) return *field;
  if (connectors::is_system_name(name)) refuse("{} is a system column, whose values Freshet gives.", name);
  const std::string suggestion = did_you_mean(name, names_of(columns));
  refuse("The table has no column {}.{}", name,
         suggestion.empty() ? " Add it with ALTER TABLE ... ADD COLUMN." : suggestion);
}

std::vector<MappedColumn> map_result(const sql::Mapping& mapping, std::span<const std::string> result,
                                     const Fields& columns) {
  return sql::at(mapping.location, [&] {
    std::vector<std::string> names = mapping.columns.empty() ? names_of(columns) : mapping.columns;
    if (mapping.by_name) names.assign_range(result | std::views::transform(to_lower));
    // As in Spark, `*` of a Hudi table can fill a table that has no place for its meta columns.
    const auto is_passed_over = [&](const std::string& name) {
      return std::ranges::contains(hudi::kMetaColumns, name) && !find_field(columns, name);
    };
    for (size_t i = 0; !mapping.by_name && i < result.size() && i <= names.size() && names.size() < result.size();
         ++i) {
      if (is_passed_over(result[i])) names.insert(names.begin() + static_cast<ptrdiff_t>(i), result[i]);
    }
    if (names.size() != result.size()) {
      refuse("There {} {} for {}{}. List the columns that they are for, or write BY NAME.",
             result.size() == 1 ? "is" : "are", count_of(std::ssize(result), "value"),
             count_of(std::ssize(names), "column"), names.empty() ? "" : std::format(" ({})", join(names, ", ")));
    }
    for (const std::string& name : mapping.excepted) {
      if (!std::ranges::contains(names, name))
        refuse("EXCEPT names {}, which the rows do not have.{}", name, did_you_mean(name, names));
    }
    std::vector<MappedColumn> mapped;
    for (int i = 0; i < std::ssize(names); ++i) {
      if (std::ranges::contains(mapping.excepted, names[i]) || (is_passed_over(names[i]) && names[i] == result[i]))
        continue;
      const std::string& name = require_column(columns, names[i]).name;
      if (std::ranges::contains(mapped, name, &MappedColumn::name)) refuse("The column {} is given twice.", name);
      mapped.push_back({i, name});
    }
    return mapped;
  });
}

}  // namespace freshet::jobs
