#include "connectors/lake/widening.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "connectors/lake/rewrite.h"
#include "formats/projection.h"
#include "iceberg/scan.h"

namespace freshet::connectors {
namespace {

struct InexactInteger {
  FieldId field;
};

struct Replacement {
  Field old_column;
  std::string path;
};
using Replacements = std::map<FieldId, Replacement>;  // By the new column's id.

void find_replacements(const std::vector<Column>& members, const std::string& prefix, const Fields& old_schema,
                       Replacements& found) {
  for (const Column& column : members) {
    const std::string path = prefix + column.field.name;
    if (const Field* old_column = find_field(old_schema, column.replaces)) found[column.field.id] = {*old_column, path};
    find_replacements(column.leaf().children, path + ".", old_schema, found);
  }
}

Fields with_old_columns(Fields fields, const Replacements& replacements) {
  for (Field& field : fields) {
    if (const auto found = replacements.find(field.id); found != replacements.end()) {
      field = found->second.old_column;
    } else {
      field.children = with_old_columns(std::move(field.children), replacements);
    }
  }
  return fields;
}

// The integers may lie inside lists and maps.
bool may_hold(const iceberg::DataFile& file, const Field& column) {
  return column.children.empty() ? may_have_values(file, column) : may_hold(file, column.children.back());
}

std::shared_ptr<arrow::ArrayData> to_doubles(const std::shared_ptr<arrow::ArrayData>& data, const Field& field) {
  arrow::DoubleBuilder doubles;
  for (const std::optional<int64_t> value : arrow::Int64Array(data)) {
    if (value && !is_exact_as_double(*value)) throw InexactInteger{field.id};
    check(value ? doubles.Append(static_cast<double>(*value)) : doubles.AppendNull());
  }
  return unwrap(doubles.Finish())->data();
}

}  // namespace

Widening widen(FileFamily& family, const Layout& layout, const Fields& schema) {
  Replacements replacements;
  find_replacements(layout.columns, "", family.table().metadata.schema, replacements);
  if (replacements.empty()) return {};

  Widening result{.removed = iceberg::plan_scan(family.table()).files};
  std::erase_if(result.removed, [&](const iceberg::PlannedFile& planned) {
    return std::ranges::none_of(replacements,
                                [&](const auto& entry) { return may_hold(planned.file, entry.second.old_column); });
  });

  const Fields old_fields = with_old_columns(schema, replacements);
  try {
    result.added = rewrite(family, result.removed, old_fields, schema, [&](const Batch& batch, DataWriter& writer) {
      writer.write(project(*batch, old_fields, schema, to_doubles));
    });
  } catch (const InexactInteger& inexact) {
    return {.inexact = inexact.field};
  }
  for (const auto& [id, replacement] : replacements) {
    result.warnings.push_back(std::format("The integer column {} met fractions and is now double, which rewrote {}.",
                                          replacement.path, count_of(std::ssize(result.removed), "file")));
  }
  return result;
}

}  // namespace freshet::connectors
