#include "jobs/shares/key_shuffle.h"

#include "connectors/keys/key_reader.h"
#include "jobs/cluster/wire.h"
#include "jobs/load.h"
#include "jobs/shares/cluster_file_work.h"
#include "jobs/verify/row_hasher.h"

namespace freshet::jobs {
namespace {

using connectors::RowKey;
using iceberg::PlannedFile;

constexpr size_t kHeldKeyBytes = 64 << 20;
constexpr int kPositionBits = 40;

// A row, by its file and its position there. Files are numbered through the written ones, and then the table's.
int64_t row_address(size_t file, int64_t position) { return (static_cast<int64_t>(file) << kPositionBits) + position; }
size_t file_of(int64_t address) { return address >> kPositionBits; }
int64_t position_of(int64_t address) { return address & ((int64_t{1} << kPositionBits) - 1); }

struct KeyRows {
  std::string bytes;
  std::vector<uint32_t> sizes;
  std::vector<uint64_t> hashes;
  std::vector<int64_t> addresses;
  std::vector<int64_t> sequences;  // Of written rows.

  std::vector<RowKey> keys(connectors::HashRange range) const {
    std::vector<RowKey> found;
    size_t start = 0;
    for (int64_t row = 0; row < std::ssize(sizes); start += sizes[row++]) {
      if (range.contains(hashes[row]))
        found.push_back({std::string_view(bytes).substr(start, sizes[row]), hashes[row], row});
    }
    return found;
  }
};

struct KeyTerms {
  connectors::LentTable table;
  std::vector<FieldId> key;
  FieldId sequence{};
  bool by_partition = false;
  std::vector<PlannedFile> partitions;  // A stand-in for the first written file of each, by which they are numbered.
  size_t deleting = 0;
  size_t buckets = 0;
};

struct KeyOrder {
  size_t first_file = 0;
  std::vector<PlannedFile> files;
  std::vector<std::vector<int64_t>> dropped;  // For each, if they are written ones.
};

struct DealtKeys {
  std::vector<std::pair<size_t, Blob>> blobs;  // By bucket.
  int64_t keyless_rows = 0;                    // Among those to store.
};

struct BucketOrder {
  std::vector<Blob> written;
  std::vector<Blob> old;
};

struct Losers {
  std::vector<int64_t> dropped;
  std::vector<int64_t> removed;
  std::vector<int64_t> deleted;  // Those of the removed whose key's last row deletes.
};

struct BucketReport {
  int64_t winners = 0;
  Blob losers;
};

class KeyDealer {
 public:
  KeyDealer(const Post& post, size_t buckets) : writer_(post.blob_writer("keys")), held_(buckets) {}

  // Thread-safe.
  void add(const connectors::KeyBatch& batch, size_t file, std::span<const int64_t> dropped, bool counts_keyless) {
    const int64_t* sequences = batch.others.empty() ? nullptr : batch.others[0]->data()->GetValues<int64_t>(1);
    const std::scoped_lock lock(mutex_);
    if (counts_keyless) dealt_.keyless_rows += batch.keyless_rows;
    for (const RowKey& key : batch.keys) {
      if (std::ranges::binary_search(dropped, batch.positions[key.row])) continue;
      // The hash's own bits choose passes and slots within a bucket.
      KeyRows& rows = held_[mixed(key.hash) % held_.size()];
      rows.bytes += key.bytes;
      rows.sizes.push_back(key.bytes.size());
      rows.hashes.push_back(key.hash);
      rows.addresses.push_back(row_address(file, batch.positions[key.row]));
      if (sequences) rows.sequences.push_back(sequences[key.row]);
      held_bytes_ += key.bytes.size() + sizeof key;
    }
    if (held_bytes_ >= kHeldKeyBytes) flush();
  }

  DealtKeys finish() {
    flush();
    writer_.close();
    return std::move(dealt_);
  }

 private:
  void flush() {
    for (size_t bucket = 0; bucket < held_.size(); ++bucket) {
      if (!held_[bucket].sizes.empty())
        dealt_.blobs.emplace_back(bucket, writer_.add(to_wire(std::exchange(held_[bucket], {}))));
    }
    held_bytes_ = 0;
  }

  BlobWriter writer_;
  std::mutex mutex_;
  std::vector<KeyRows> held_;
  size_t held_bytes_ = 0;
  DealtKeys dealt_;
};

std::vector<int64_t> rows_of(std::span<const PlannedFile> files) {
  return {std::from_range,
          files | std::views::transform([](const PlannedFile& planned) { return planned.file.metrics.rows; })};
}

KeyTerms key_terms(Crew& crew, const connectors::KeyMatching& matching, size_t buckets) {
  KeyTerms terms{crew.lend(matching.table),
                 {std::from_range, matching.key},
                 matching.sequence,
                 matching.by_partition,
                 {},
                 matching.deleting,
                 buckets};
  std::set<iceberg::Partition> seen;
  for (const PlannedFile& planned : matching.written) {
    if (seen.insert(planned.file.partition).second)
      terms.partitions.push_back({{.spec_id = planned.file.spec_id, .partition = planned.file.partition}});
  }
  return terms;
}

void apply(const Losers& losers, const connectors::KeyMatching& matching) {
  for (const int64_t address : losers.dropped) matching.dropped[file_of(address)].add(position_of(address));
  const auto add_to = [&](connectors::TableRows& table, std::span<const int64_t> addresses) {
    const auto same_file = [](int64_t a, int64_t b) { return file_of(a) == file_of(b); };
    for (const auto of_file : addresses | std::views::chunk_by(same_file)) {
      connectors::RowSet& rows = table.of(matching.candidates[file_of(of_file[0]) - matching.written.size()]);
      for (const int64_t address : of_file) rows.add(position_of(address));
    }
  };
  add_to(matching.removed, losers.removed);
  if (matching.deleted) add_to(*matching.deleted, losers.deleted);
}

}  // namespace

std::optional<int64_t> match_by_shuffle(Crew& crew, const connectors::KeyMatching& matching) {
  const std::vector<int64_t> written = rows_of(matching.written);
  const std::vector<int64_t> old = rows_of(matching.candidates);
  const int64_t new_rows = std::ranges::fold_left(written, int64_t{0}, std::plus());
  const int64_t all_rows = std::ranges::fold_left(old, new_rows, std::plus());
  const int64_t few = std::min<int64_t>(connectors::KeyReader::kMostListedKeys, crew.rows_per_task());
  if (all_rows <= crew.rows_per_task() || new_rows <= few) return std::nullopt;

  std::vector<std::string> orders;
  for (const auto& [first, count] : crew.bundle_rows(written)) {
    orders.push_back(to_wire(KeyOrder{first,
                                      {std::from_range, matching.written.subspan(first, count)},
                                      {std::from_range, matching.dropped.subspan(first, count) |
                                                            std::views::transform(&connectors::RowSet::positions)}}));
  }
  const size_t tasks_of_written = orders.size();
  for (const auto& [first, count] : crew.bundle_rows(old))
    orders.push_back(
        to_wire(KeyOrder{written.size() + first, {std::from_range, matching.candidates.subspan(first, count)}}));

  std::vector<BucketOrder> buckets(crew.tasks_for_rows(all_rows));
  int64_t winners = 0;
  crew.run(Work::shuffle_keys, "shuffle keys", to_wire(key_terms(crew, matching, buckets.size())), std::move(orders),
           [&](size_t task, const std::string& report) {
             auto [blobs, keyless_rows] = from_wire<DealtKeys>(report);
             winners += keyless_rows;
             for (auto& [bucket, blob] : blobs)
               (task < tasks_of_written ? buckets[bucket].written : buckets[bucket].old).push_back(std::move(blob));
           });

  std::erase_if(buckets, [](const BucketOrder& bucket) { return bucket.written.empty(); });
  BlobReader reader = crew.blob_reader();
  crew.run(Work::match_keys, "match keys", to_wire(matching.deleting),
           {std::from_range, buckets | std::views::transform(to_wire<BucketOrder>)},
           [&](size_t /*task*/, const std::string& bytes) {
             const auto report = from_wire<BucketReport>(bytes);
             winners += report.winners;
             apply(from_wire<Losers>(reader.read(report.losers)), matching);
           });
  return winners;
}

std::string shuffle_keys(const Post& post) {
  const auto terms = from_wire<KeyTerms>(post.terms);
  auto order = from_wire<KeyOrder>(post.order);
  const iceberg::Table table = post.home.lake.borrow(terms.table);
  find_equality_deletes(table, order.files);
  const bool is_written = !order.dropped.empty();
  order.dropped.resize(order.files.size());

  KeyDealer dealer(post, terms.buckets);
  connectors::KeyReader(table, terms.key, terms.partitions, terms.by_partition, post.home.settings.threads)
      .read(order.files, std::span(&terms.sequence, is_written ? 1 : 0), {}, [&](const connectors::KeyBatch& batch) {
        const size_t file = order.first_file + batch.file;
        dealer.add(batch, file, order.dropped[batch.file], is_written && file >= terms.deleting);
      });
  return to_wire(dealer.finish());
}

std::string match_keys(const Post& post) {
  using Row = std::pair<int64_t, int64_t>;  // Its sequence number and its address.
  const auto deleting = from_wire<size_t>(post.terms);
  const auto order = from_wire<BucketOrder>(post.order);
  const size_t memory = key_memory(post.home.settings);
  BlobReader reader = post.blob_reader();
  BucketReport report;
  Losers losers;
  // A pass that is given up has dropped only rows that its successors drop too.
  connectors::in_passes(0, memory, [&](connectors::HashRange range) {
    connectors::KeyMap<std::optional<Row>> lasts(memory);
    for (const Blob& blob : order.written) {
      const auto rows = from_wire<KeyRows>(reader.read(blob));
      lasts.update(rows.keys(range), [&](std::optional<Row>& last, const RowKey& key) -> size_t {
        const Row row{rows.sequences[key.row], rows.addresses[key.row]};
        if (last) losers.dropped.push_back(std::min(*last, row).second);
        last = std::max(last.value_or(row), row);
        return 0;
      });
    }
    const auto stores = [&](const std::optional<Row>& last) { return file_of(last.value().second) >= deleting; };
    lasts.for_each(1, [&](std::string_view, const std::optional<Row>& last) { report.winners += stores(last); });
    for (const Blob& blob : order.old) {
      const auto rows = from_wire<KeyRows>(reader.read(blob));
      for (const RowKey& key : rows.keys(range)) {
        const std::optional<Row>* last = lasts.find(key);
        if (last) losers.removed.push_back(rows.addresses[key.row]);
        if (last && !stores(*last)) losers.deleted.push_back(rows.addresses[key.row]);
      }
    }
  });
  BlobWriter writer = post.blob_writer("losers");
  report.losers = writer.add(to_wire(losers));
  writer.close();
  return to_wire(report);
}

}  // namespace freshet::jobs
