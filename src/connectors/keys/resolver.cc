#include "connectors/keys/resolver.h"

#include <arrow/array/array_binary.h>

#include <algorithm>
#include <array>
#include <set>

#include "connectors/lake/external_tables.h"

namespace freshet::connectors {
namespace {

// A guess, by which the first number of passes is chosen.
constexpr size_t kUsualKeyBytes = 16;

const int64_t* integers_in(const std::shared_ptr<arrow::Array>& array) { return array->data()->GetValues<int64_t>(1); }

}  // namespace

std::vector<iceberg::PlannedFile> Search::files_in(const iceberg::Table& table) const {
  std::vector<iceberg::PlannedFile> files = iceberg::plan_scan(table, predicate).files;
  std::erase_if(files, [&](const iceberg::PlannedFile& planned) { return is_relevant && !is_relevant(planned.file); });
  return files;
}

bool Search::finds_the_same(const iceberg::Table& before, const iceberg::Table& after) const {
  const auto found_in = [&](const iceberg::Table& table) {
    std::set<std::pair<std::string, std::string>> urls;
    for (const iceberg::PlannedFile& planned : files_in(table)) {
      urls.emplace(planned.file.url, std::to_string(planned.equality_deletes.last_sequence_number));
      for (const auto& deletes : planned.deletes) urls.emplace(planned.file.url, deletes.url);
    }
    return urls;
  };
  return before.metadata.current_snapshot_id == after.metadata.current_snapshot_id ||
         found_in(before) == found_in(after);
}

Resolver::Resolver(const iceberg::Table& table, std::vector<iceberg::PlannedFile> written, size_t deleting,
                   TableRows& removed, size_t threads, size_t memory, FileWork* cluster)
    : table_(table),
      written_(std::move(written)),
      deleting_(deleting),
      removed_(removed),
      threads_(threads),
      memory_(memory),
      cluster_(cluster) {
  for (const iceberg::PlannedFile& planned : written_) {
    rows_ += planned.file.metrics.rows;
    dropped_.emplace_back(planned.file.metrics.rows);
  }
}

FieldId Resolver::system_id(SystemColumn column) const {
  const Field* field = find_field(table_.metadata.schema, field_of(column).name);
  if (!field) {
    refuse("The table {} has no {} column, which DEDUPLICATE_WITH needs. {}", table_.name.text(), field_of(column).name,
           how_to_add(table_.name, column));
  }
  return field->id;
}

int64_t Resolver::dropped_rows() const {
  int64_t count = 0;
  for (const RowSet& rows : std::span(dropped_).subspan(deleting_)) count += rows.size();
  return count;
}

// A pass that is given up has dropped only rows that its successors drop too.
int64_t Resolver::deduplicate(std::vector<FieldId> key, std::chrono::seconds window, const std::string& job_name) {
  const std::array new_columns = {system_id(SystemColumn::event_timestamp), system_id(SystemColumn::sequence)};
  const std::array old_columns = {new_columns[0], system_id(SystemColumn::run_id)};
  const int64_t span = std::chrono::microseconds(window).count();
  const auto are_near = [&](int64_t a, int64_t b) { return std::abs(a - b) < span; };
  const auto drop = [&](const Row& row) { dropped_[row.file].add(row.position); };

  const KeyReader reader(table_, std::move(key), written_, false, threads_);
  Search& search = searches_.emplace_back(reader.bounds());
  search.predicate.push_back({old_columns[1], iceberg::Comparison::greater, {job_name + "-"}});
  search.predicate.push_back({old_columns[1], iceberg::Comparison::less, {job_name + "."}});
  for (const KeyReader times(table_, {new_columns[0]}, written_, false, 1); iceberg::Condition bound : times.bounds()) {
    std::get<int64_t>(bound.values[0]) += bound.comparison == iceberg::Comparison::less_equal ? span : -span;
    search.predicate.push_back(std::move(bound));
  }
  const std::vector<iceberg::PlannedFile> candidates = search.files_in(table_);

  // For each time at which a key occurs, its first row.
  using Firsts = KeyMap<std::vector<Occurrence>>;
  constexpr size_t kOccurrenceBytes = sizeof(Occurrence) + 16;
  in_passes(rows_ * (Firsts::kEntryBytes + kOccurrenceBytes + kUsualKeyBytes), memory_, [&](HashRange range) {
    Firsts firsts(memory_);
    reader.read(written_, new_columns, range, [&](const KeyBatch& batch) {
      const int64_t* times = integers_in(batch.others[0]);
      const int64_t* sequences = integers_in(batch.others[1]);
      firsts.update(batch.keys, [&](std::vector<Occurrence>& known, const RowKey& found) -> size_t {
        Row row{sequences[found.row], batch.file, batch.positions[found.row]};
        const auto place = std::ranges::lower_bound(known, times[found.row], {}, &Occurrence::time);
        if (place == known.end() || place->time != times[found.row]) {
          known.insert(place, {row, times[found.row]});
          return kOccurrenceBytes;
        }
        if (row < place->row) std::swap(row, place->row);
        drop(row);
        return 0;
      });
    });

    const std::vector<iceberg::PlannedFile> old = reader.narrow(candidates, firsts);
    reader.read(old, old_columns, range, [&](const KeyBatch& batch) {
      const int64_t* times = integers_in(batch.others[0]);
      const auto& runs = static_cast<const arrow::StringArray&>(*batch.others[1]);
      const RowSet* leaving = nullptr;
      for (const RowKey& found : batch.keys) {
        const std::vector<Occurrence>* known = firsts.find(found);
        if (!known || runs.IsNull(found.row) || job_name_in(runs.GetView(found.row)) != job_name) continue;
        if (!leaving) leaving = &removed_.of(old[batch.file]);
        if (leaving->contains(batch.positions[found.row])) continue;
        for (const Occurrence& occurrence : *known) {
          if (are_near(occurrence.time, times[found.row])) drop(occurrence.row);
        }
      }
    });

    firsts.for_each(threads_, [&](std::string_view, std::vector<Occurrence>& known) {
      if (known.size() == 1) return;
      std::ranges::sort(known, {}, &Occurrence::row);
      std::set<int64_t> kept;
      for (const auto& [row, time] : known) {
        if (dropped_[row.file].contains(row.position)) continue;
        if (const auto near = kept.upper_bound(time - span); near != kept.end() && are_near(*near, time)) {
          drop(row);
        } else {
          kept.insert(time);
        }
      }
    });
  });
  return dropped_rows();
}

int64_t Resolver::match_keys(const KeyReader& reader, const KeyMatching& matching) {
  const std::array sequence = {matching.sequence};
  const std::vector candidates(std::from_range, matching.candidates);
  TableRows* const deleted = matching.deleted;
  int64_t winners = 0;
  in_passes(rows_ * (KeyMap<Row>::kEntryBytes + kUsualKeyBytes), memory_, [&](HashRange range) {
    KeyMap<Row> lasts(memory_);
    std::atomic<int64_t> keyless = 0;
    reader.read(written_, sequence, range, [&](const KeyBatch& batch) {
      if (batch.file >= deleting_) keyless += batch.keyless_rows;
      const int64_t* sequences = integers_in(batch.others[0]);
      std::vector<RowKey> left(std::from_range, batch.keys);
      std::erase_if(left,
                    [&](const RowKey& found) { return dropped_[batch.file].contains(batch.positions[found.row]); });
      lasts.update(left, [&](Row& last, const RowKey& found) -> size_t {
        Row row{sequences[found.row], batch.file, batch.positions[found.row]};
        if (last < row) std::swap(last, row);
        if (row != Row{}) dropped_[row.file].add(row.position);
        return 0;
      });
    });

    // Every pass meets the rows that have no key, and so replace nothing.
    if (range.begin == 0) winners += keyless;
    lasts.for_each(1, [&](std::string_view, const Row& last) { winners += last.file >= deleting_; });

    const std::vector<iceberg::PlannedFile> old = reader.narrow(candidates, lasts);
    reader.read(old, {}, range, [&](const KeyBatch& batch) {
      RowSet* leaving = nullptr;
      for (const RowKey& found : batch.keys) {
        const Row* last = lasts.find(found);
        if (!last) continue;
        if (deleted && last->file < deleting_) deleted->of(old[batch.file]).add(batch.positions[found.row]);
        if (!leaving) leaving = &removed_.of(old[batch.file]);
        leaving->add(batch.positions[found.row]);
      }
    });
  });
  return winners;
}

ledger::Counts Resolver::upsert(const std::vector<FieldId>& key, bool by_partition, TableRows* deleted) {
  const auto reader = std::make_shared<const KeyReader>(table_, key, written_, by_partition, threads_);
  const Search& search = searches_.emplace_back(
      reader->bounds(), [reader](const iceberg::DataFile& file) { return reader->is_in_scope(file); });
  const std::vector<iceberg::PlannedFile> candidates = search.files_in(table_);
  const int64_t duplicates = dropped_rows();

  const KeyMatching matching{
      table_,   key,    system_id(SystemColumn::sequence), by_partition, written_, deleting_, candidates, dropped_,
      removed_, deleted};
  const std::optional<int64_t> shared_out = cluster_ ? cluster_->match_keys(matching) : std::nullopt;
  const int64_t winners = shared_out ? *shared_out : match_keys(*reader, matching);

  ledger::Counts counts{.rows_written = winners, .rows_superseded = dropped_rows() - duplicates};
  for (size_t i = 0; i < deleting_; ++i) counts.deletes_applied += written_[i].file.metrics.rows;
  return counts;
}

}  // namespace freshet::connectors
