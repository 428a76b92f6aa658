#include "connectors/hudi/commit_table.h"

#include <arrow/array.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>
#include <arrow/util/bit_util.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "base/parallel.h"
#include "connectors/hudi/hudi_scan.h"
#include "connectors/lake/stamps.h"
#include "hudi/slice_scan.h"
#include "iceberg/file_scan.h"
#include "iceberg/projector.h"

namespace freshet::connectors {
namespace {

constexpr size_t kFootersAtOnce = 8;

// The first column is `_hoodie_commit_time`.
Batch rows_written_at(const Batch& batch, std::string_view instant) {
  const arrow::StringArray times(batch->column_data(0));
  std::vector<uint8_t> keep(arrow::bit_util::BytesForBits(times.length()));
  for (int64_t row = 0; row < times.length(); ++row) {
    if (times.IsNull(row))
      refuse("A row has no _hoodie_commit_time, so it is not known whether the commit {} wrote it.", instant);
    arrow::bit_util::SetBitTo(keep.data(), row, times.GetView(row) == instant);
  }
  const auto mask = std::make_shared<arrow::BooleanArray>(times.length(), arrow::Buffer::FromVector(std::move(keep)));
  return unwrap(arrow::compute::Filter(batch, mask)).record_batch();
}

class CommitTable final : public NumberedRows {
 public:
  CommitTable(const iceberg::Table& table, std::shared_ptr<const CommitRows> commits, std::span<const CommitPart> parts,
              std::span<const SystemColumn> stamps)
      : source_(as_hudi(table)), fields_(with_stamps(table.metadata.schema, stamps)), commits_(std::move(commits)) {
    for (const CommitPart& part : parts) parts_.push_back({part});
  }

  const Fields& fields() const override { return fields_; }

  std::vector<engine::Split> scan(const Fields& projection,
                                  std::span<const engine::Predicate> predicates) const override {
    const auto given = std::make_shared<const Fields>(projection);
    std::vector<engine::Split> splits;
    for (const Part& part : parts_) {
      if (!may_satisfy(predicates, part.rows.time, part.rows.first_sequence, SnapshotRows::kSequences)) continue;
      for (const Group& group : groups_of(part)) {
        if (!may_satisfy(predicates, part.rows.time, group.first_sequence, group.room)) continue;
        const FileStamps stamps{part.rows.time, part.own_time, group.first_sequence};
        splits.emplace_back([this, &part, &group, given, stamps, next = engine::Split()]() mutable -> Batch {
          if (!next) next = read(part, group, without_stamps(*given));
          const Batch batch = next();
          return batch ? stamps.put_on(*batch, *given) : nullptr;
        });
      }
    }
    return splits;
  }

  std::shared_ptr<const engine::Table> as_of(const engine::TableVersion& version) const override {
    return hudi_query_table(source_, hudi::View::real_time)->as_of(version);
  }

  bool has_rows_from(size_t index, int64_t sequence) const override {
    const Part& part = parts_.at(index);
    return std::ranges::any_of(groups_of(part) | std::views::reverse, [&](const Group& group) {
      return sequence < group.first_sequence + group.room &&
             std::max<int64_t>(sequence - group.first_sequence, 0) < count_rows(part, group);
    });
  }

  std::optional<int64_t> end_of_first_rows(Timestamp time, int64_t sequence, int64_t rows) const override {
    for (const Part& part : parts_) {
      if (part.rows.time < time || part.rows.first_sequence + SnapshotRows::kSequences <= sequence) continue;
      for (const Group& group : groups_of(part)) {
        if (rows <= 0) return group.first_sequence - 1;
        rows -= std::clamp<int64_t>(group.first_sequence + group.expected - sequence, 0, group.expected);
      }
    }
    return std::nullopt;
  }

 private:
  struct Group {
    const GroupRows* rows = nullptr;
    int64_t expected = 0;
    int64_t first_sequence = 0;
    int64_t room = 0;                        // For so many rows.
    mutable std::optional<int64_t> counted;  // Guarded by the mutex.
  };
  struct Part : CommitPart {
    mutable std::optional<std::vector<Group>> groups;  // Planned when first needed.
  };

  // Only a merge can count a slice's rows. So each has numbers for those that it is expected to have, and an equal
  // share of the rest.
  const std::vector<Group>& groups_of(const Part& part) const {
    const std::scoped_lock lock(mutex_);
    if (part.groups) return *part.groups;
    const CommitRows::Groups& found = commits_->groups_of(part.index, part.rows.is_whole);
    if (!found) refuse("{}", found.error());
    std::vector<Group> groups;
    for (const GroupRows& rows : *found) groups.push_back({&rows, rows.expected_rows});
    parallel_for(part.rows.is_whole ? groups.size() : 0, kFootersAtOnce, [&](size_t i) {
      const hudi::Slice& slice = groups[i].rows->slice;
      if (!slice.base) return;
      groups[i].expected =
          iceberg::FileScan(*source_->table.store, slice.base->object, {}, {.ignores_ids = true}).rows();
      if (slice.logs.empty()) groups[i].counted = groups[i].expected;
    });
    int64_t spare = SnapshotRows::kSequences;
    for (const Group& group : groups) spare -= group.expected;
    if (spare < 0) refuse_size(part);
    int64_t next = part.rows.first_sequence;
    for (Group& group : groups) {
      group.room = group.expected + spare / std::ssize(groups);
      group.first_sequence = std::exchange(next, next + group.room);
    }
    return part.groups.emplace(std::move(groups));
  }

  [[noreturn]] void refuse_size(const Part& part) const {
    refuse("The commit {} of {} has more rows than a job can number.", commits_->instant(part.index),
           source_->table.name);
  }

  std::optional<int64_t> known_count(const Group& group) const {
    const std::scoped_lock lock(mutex_);
    return group.counted;
  }

  int64_t count_rows(const Part& part, const Group& group) const {
    if (const std::optional<int64_t> known = known_count(group)) return *known;
    int64_t count = 0;
    for (engine::Split next = read(part, group, {}); const Batch batch = next();) count += batch->num_rows();
    return count;
  }

  // Batches have the stored columns, and then `_pos`.
  engine::Split read(const Part& part, const Group& group, Fields columns) const {
    if (const std::optional<int64_t> known = columns.empty() ? known_count(group) : std::nullopt)
      return count_positions(*known);
    const Field& commit_time = source_->schema.fields.at(hudi::kCommitTime);
    const bool is_added = group.rows->has_older_rows && (columns.empty() || columns[0].id != commit_time.id);
    if (is_added) columns.insert(columns.begin(), commit_time);
    const auto table = std::make_shared<const hudi::Table>(commits_->table_at(part.index));
    hudi::NextBatch next = hudi::scan_slice(*table, source_->schema, group.rows->slice, columns, hudi::View::real_time);
    return [this, &part, &group, is_added, table, next = std::move(next), count = int64_t{0}]() mutable -> Batch {
      while (Batch batch = next()) {
        if (group.rows->has_older_rows) batch = rows_written_at(batch, commits_->instant(part.index));
        if (batch->num_rows() == 0) continue;
        if (is_added) batch = unwrap(batch->RemoveColumn(0));
        if (count + batch->num_rows() > group.room) refuse_size(part);
        return with_positions(*batch, std::exchange(count, count + batch->num_rows()));
      }
      const std::scoped_lock lock(mutex_);
      group.counted = count;
      return nullptr;
    };
  }

  std::shared_ptr<const HudiTable> source_;
  Fields fields_;
  std::shared_ptr<const CommitRows> commits_;
  std::vector<Part> parts_;
  mutable std::mutex mutex_;
};

// Numbering rows takes every file's footer, so a scan that does not need it is an ordinary one, which prunes.
class JoinedHudiTable final : public engine::Table {
 public:
  JoinedHudiTable(std::shared_ptr<const engine::Table> plain, std::shared_ptr<const engine::Table> numbered)
      : plain_(std::move(plain)), numbered_(std::move(numbered)) {}

  const Fields& fields() const override { return numbered_->fields(); }

  std::vector<engine::Split> scan(const Fields& projection,
                                  std::span<const engine::Predicate> predicates) const override {
    const FieldId sequence = fields().back().id;
    const bool needs_numbers =
        find_field(projection, sequence) || std::ranges::contains(predicates, sequence, &engine::Predicate::field);
    return (needs_numbers ? numbered_ : plain_)->scan(projection, predicates);
  }

  std::shared_ptr<const engine::Table> as_of(const engine::TableVersion& version) const override {
    return numbered_->as_of(version);
  }

 private:
  std::shared_ptr<const engine::Table> plain_;
  std::shared_ptr<const engine::Table> numbered_;
};

}  // namespace

std::shared_ptr<const NumberedRows> commit_table(const iceberg::Table& table, std::shared_ptr<const CommitRows> commits,
                                                 std::span<const CommitPart> parts,
                                                 std::span<const SystemColumn> stamps) {
  return std::make_shared<CommitTable>(table, std::move(commits), parts, stamps);
}

std::shared_ptr<const engine::Table> hudi_with_sequence(const iceberg::Table& table) {
  constexpr std::array kStamps = {SystemColumn::sequence};
  const iceberg::Snapshot* current = table.metadata.current_snapshot();
  if (!current) return commit_table(table, nullptr, {}, kStamps);

  const std::shared_ptr<const HudiTable> source = as_hudi(table);
  std::vector<std::string> line;
  for (const hudi::Instant* write : writes_in_order(source->table)) {
    if (!line.empty() || snapshot_id_of(write->time) == current->id) line.push_back(write->time);
  }
  const bool is_latest = line.size() == 1;
  const auto commits = std::make_shared<const CommitRows>(source->table, std::move(line));
  const CommitPart whole{{current->id, true, current->time}, 0, current->time};
  std::shared_ptr<const engine::Table> numbered = commit_table(table, commits, {&whole, 1}, kStamps);
  if (!is_latest) return numbered;
  return std::make_shared<JoinedHudiTable>(hudi_query_table(source, hudi::View::real_time), std::move(numbered));
}

}  // namespace freshet::connectors
