#include "jobs/verify/fingerprinter.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "connectors/lake/row_filter.h"
#include "connectors/system_columns.h"
#include "formats/arrow_tape.h"
#include "formats/json/json_writer.h"
#include "iceberg/splitter.h"

namespace freshet::jobs {
namespace {

using connectors::SystemColumn;

constexpr size_t kShownBytes = 200;

// Null if there is none.
std::shared_ptr<arrow::Array> array_at(const arrow::RecordBatch& batch, const sql::Path& path) {
  const auto index_in = [](const arrow::FieldVector& fields, const std::string& name) {
    const auto found =
        std::ranges::find_if(fields, [&](const auto& field) { return equals_ignoring_case(field->name(), name); });
    return found == fields.end() ? -1 : static_cast<int>(found - fields.begin());
  };
  const int top = index_in(batch.schema()->fields(), path[0]);
  std::shared_ptr<arrow::Array> array = top < 0 ? nullptr : batch.column(top);
  for (const std::string& name : path | std::views::drop(1)) {
    const int member = array && array->type_id() == arrow::Type::STRUCT ? index_in(array->type()->fields(), name) : -1;
    array = member < 0 ? nullptr : unwrap(static_cast<const arrow::StructArray&>(*array).GetFlattenedField(member));
  }
  return array;
}

std::shared_ptr<arrow::Array> array_of(const arrow::RecordBatch& batch, SystemColumn column) {
  return batch.GetColumnByName(field_of(column).name);
}

// Of its first row. Empty for a null.
std::string first_text(const std::shared_ptr<arrow::Array>& array) {
  if (!array || array->IsNull(0)) return "";
  Tape tape;
  return ArrowValues(array).append(tape, {}, 0).empty() ? to_text(tape[0]) : "?";
}

Timestamp age_in(const arrow::Array& ages, int64_t row) {
  if (ages.IsNull(row)) return Timestamp::max();
  if (ages.type_id() != arrow::Type::DATE32) return from_micros(ages.data()->GetValues<int64_t>(1)[row]);
  return std::chrono::sys_days(std::chrono::days(ages.data()->GetValues<int32_t>(1)[row]));
}

}  // namespace

bool MatchRules::ignores(const RowHasher::Slot& slot) const {
  const bool is_compared =
      !compared || compared->contains(slot.key) || compared->contains(slot.key.substr(0, slot.key.find('.')));
  return !is_compared || ignored.contains(slot.key) || ignored.contains(slot.name);
}

Fingerprinter::Fingerprinter(const TargetRows& target, const MatchRules& rules)
    : target_(target), rules_(rules), hasher_(target, rules.is_loose) {
  ignored_ = hasher_.slots_where([&](const RowHasher::Slot& slot) {
    return std::ranges::find_first_of(slot.ids, target.sql.own) != slot.ids.end() ||
           slot.key == field_of(SystemColumn::run_id).name || rules.ignores(slot);
  });
  if (rules.expiry.rows_before != Timestamp::min()) age_limits_.push_back(rules.expiry.rows_before);
  age_limits_.append_range(rules.expiry.values_before | std::views::values);
  std::ranges::sort(age_limits_);
}

void Fingerprinter::print(const Batch& batch, const Fields& fields, std::string_view run, uint32_t reading,
                          const SlotSet& ignored, SlotSet& seen, const Take& take) const {
  const auto print_part = [&](const Batch& rows, const SlotSet& left_out, bool is_expired) {
    std::vector<iceberg::PartitionRows> parts{{{}, rows}};
    if (rules_.is_by_partition)
      parts = iceberg::split_by_partition(rows, fields, target_.lake->metadata.default_spec());
    for (const auto& [partition, part] : parts) {
      std::vector<Print> prints = prints_of(*part, hash_text(run), iceberg::PartitionHash()(partition), left_out, seen);
      for (Print& print : prints) std::tie(print.reading, print.is_expired) = std::pair(reading, is_expired);
      take(part, left_out, prints);
    }
  };
  const auto ages = age_limits_.empty() ? nullptr : batch->GetColumnByName(rules_.expiry.age_column.name);
  if (!ages) return print_part(batch, ignored, false);

  Timestamp from = Timestamp::min();
  for (size_t i = 0; i <= age_limits_.size(); ++i) {
    const bool is_last = i == age_limits_.size();
    const Batch rows = connectors::rows_where(batch, [&](int64_t row) {
      return age_in(*ages, row) >= from && (is_last || age_in(*ages, row) < age_limits_[i]);
    });
    SlotSet left_out = ignored;
    for (auto&& [slot, is_out] : std::views::zip(hasher_.slots(), left_out)) {
      for (const auto& [id, before] : rules_.expiry.values_before)
        is_out = is_out || (from < before && std::ranges::contains(slot.ids, id));
    }
    if (rows->num_rows() > 0) print_part(rows, left_out, from < rules_.expiry.rows_before);
    if (!is_last) from = age_limits_[i];
  }
}

std::vector<Print> Fingerprinter::prints_of(const arrow::RecordBatch& batch, uint64_t run_hash, uint64_t partition_hash,
                                            const SlotSet& ignored, SlotSet& seen) const {
  const RowHasher::Hashes hashes = hasher_.hash(batch, ignored, seen);
  std::vector<Print> prints(batch.num_rows());
  for (size_t row = 0; row < prints.size(); ++row) {
    const uint64_t content = mixed(hashes.contents[row] + (rules_.is_by_run ? run_hash : 0));
    prints[row] = {.identity = content, .content = content, .number = hashes.numbers[row]};
  }

  const auto for_each_integer = [&](SystemColumn column, const auto& set) {
    const auto array = array_of(batch, column);
    if (!array || array->type()->byte_width() != sizeof(int64_t)) return;
    for (int64_t row = 0; row < array->length(); ++row)
      set(prints[row], array->IsNull(row) ? 0 : array->data()->GetValues<int64_t>(1)[row]);
  };
  for_each_integer(SystemColumn::sequence, [](Print& print, int64_t value) { print.sequence = value; });
  if (rules_.way == MatchRules::Way::deduplicated)
    for_each_integer(SystemColumn::event_timestamp,
                     [](Print& print, int64_t value) { print.number = static_cast<double>(value); });
  for (const std::string& name : {connectors::delete_flag().name, rules_.deletion_column}) {
    const auto flags = std::dynamic_pointer_cast<arrow::BooleanArray>(batch.GetColumnByName(name));
    for (int64_t row = 0; flags && row < flags->length(); ++row)
      prints[row].deletes |= flags->IsValid(row) && flags->Value(row);
  }
  if (!rules_.key.empty()) add_keys(batch, partition_hash, prints);
  return prints;
}

void Fingerprinter::add_keys(const arrow::RecordBatch& batch, uint64_t partition_hash, std::span<Print> prints) const {
  std::vector<uint64_t> keys(prints.size(), partition_hash);
  std::vector<bool> has_null(prints.size());
  for (const sql::Path& path : rules_.key) {
    const auto column = array_at(batch, path);
    if (!column) return;
    const std::vector<uint64_t> hashes = RowHasher::hash_values(*column);
    for (size_t row = 0; row < prints.size(); ++row) {
      keys[row] = mixed(keys[row] + hashes[row]);
      if (hashes[row] == 0) has_null[row] = true;
    }
  }
  for (size_t row = 0; row < prints.size(); ++row) {
    if (!has_null[row]) std::tie(prints[row].identity, prints[row].has_key) = std::pair(keys[row], true);
  }
}

std::string Fingerprinter::place_of(const arrow::RecordBatch& row) const {
  const auto text = [&](SystemColumn column) { return first_text(array_of(row, column)); };
  std::vector<std::string> parts;
  parts.reserve(rules_.key.size() + 1);
  for (const sql::Path& path : rules_.key)
    parts.push_back(std::format("{} = {}", join(path, "."), utf8_prefix(first_text(array_at(row, path)), kShownBytes)));
  if (const std::string file = text(SystemColumn::file_name); !file.empty()) {
    const std::string number = text(SystemColumn::row_number);
    parts.push_back(number.empty() ? file : std::format("{} (record {})", file, number));
  } else if (!text(SystemColumn::shard).empty()) {
    parts.push_back(
        std::format("{}, sequence number {}", text(SystemColumn::shard), text(SystemColumn::sequence_number)));
  } else if (!text(SystemColumn::partition).empty()) {
    parts.push_back(std::format("partition {}, offset {}", text(SystemColumn::partition), text(SystemColumn::offset)));
  }
  return join(parts, ", ");
}

RowNote Fingerprinter::describe(const Batch& row, const SlotSet& ignored) const {
  RowNote note{place_of(*row)};
  SlotSet seen(ignored.size());
  std::vector<std::string> values;
  for (int i = 0; i < row->num_columns(); ++i) {
    const RowHasher::Hashes hashes = hasher_.hash(*unwrap(row->SelectColumns({i})), ignored, seen);
    if (hashes.contents[0] == 0) continue;
    const std::string& name = row->column_name(i);
    note.hashes[name] = {hashes.contents[0], hashes.numbers[0]};
    if (!connectors::is_system_name(name)) values.push_back(std::format("{} = {}", name, first_text(row->column(i))));
  }
  const std::string all = join(values, ", ");
  note.values = all.size() > kShownBytes ? std::format("{}...", utf8_prefix(all, kShownBytes)) : all;
  return note;
}

}  // namespace freshet::jobs
