#include "jobs/function_result.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include "base/text.h"

namespace freshet::jobs {
namespace {

// python/function_host.py marks these.
std::optional<size_t> unchanged_column(const arrow::Schema& schema, const std::string& name) {
  const int index = schema.GetFieldIndex(name);
  if (index < 0) return std::nullopt;
  const auto& notes = schema.field(index)->metadata();
  return notes && notes->Contains("unchanged") ? std::optional<size_t>(index) : std::nullopt;
}

}  // namespace

FunctionResult::FunctionResult(const Layout& given, const Batch& batch)
    : batch_(batch), is_from_source_(batch->num_columns() - 1), place_of_others_(is_from_source_.size()) {
  const arrow::Schema& schema = *batch->schema();
  const auto stored = [&] { return given.columns | std::views::filter(&Column::is_stored); };
  const auto place_for = [&](const Column& column) -> std::optional<size_t>& {
    if (column.role == Role::overflow) return place_of_others_;
    return places_.try_emplace(to_lower(column.source.text), is_from_source_.size()).first->second;
  };
  // Nothing is less than any place.
  for (const Column& column : stored())
    place_for(column) = std::min(place_for(column), unchanged_column(schema, column.field.name));
  for (const Column& column : stored()) {
    if (place_for(column)) is_from_source_[schema.GetFieldIndex(column.field.name)] = true;
  }
  columns_.reserve(is_from_source_.size());
  for (int i = 0; i < std::ssize(is_from_source_); ++i) {
    columns_.emplace_back(batch->column(i));
    if (!is_from_source_[i]) places_.try_emplace(to_lower(batch->column_name(i)));
  }
}

std::optional<size_t> FunctionResult::place_of(std::string_view key) {
  const auto known = places_.find(to_lower(key));
  return known == places_.end() ? place_of_others_ : known->second;
}

template <class AddColumn>
std::string FunctionResult::append_record(Tape& tape, const Token& source, const AddColumn& add_column) {
  placed_.clear();
  for (const Token* member = source.first(); member != source.next(); member = member->next()) {
    if (const std::optional<size_t> place = place_of(member->key())) placed_.emplace_back(*place, member);
  }
  std::ranges::sort(placed_);

  const size_t root = tape.open(Kind::record, {});
  auto next = placed_.begin();
  for (size_t place = 0; place <= columns_.size(); ++place) {
    for (; next != placed_.end() && next->first == place; ++next) tape.add_copy(next->second->key(), *next->second);
    if (place == columns_.size() || is_from_source_[place]) continue;
    if (std::string problem(add_column(static_cast<int>(place))); !problem.empty()) {
      tape.truncate(root);
      return problem;
    }
  }
  tape.close(root);
  return "";
}

std::string FunctionResult::append(Tape& tape, int64_t row, const Token& source) {
  return append_record(tape, source, [&](int i) { return columns_[i].append(tape, batch_->column_name(i), row); });
}

void FunctionResult::append_prototype(Tape& tape, const Token& source) {
  append_record(tape, source, [&](int i) {
    freshet::append_prototype(tape, batch_->column_name(i), *batch_->column(i)->type());
    return std::string();
  });
}

}  // namespace freshet::jobs
