#include "jobs/shares/group_shuffle.h"

#include <arrow/array.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include "formats/arrow_stream.h"
#include "formats/projection.h"
#include "jobs/cluster/wire.h"
#include "jobs/shares/group_keys.h"

namespace freshet::jobs {
namespace {

constexpr int64_t kDealtBytesAtOnce = 32 << 20;
constexpr size_t kGroupsPerBatch = 4096;

struct DealTerms {
  QueryTerms query;
  Fields fields;
  std::string bucket_query;
  size_t buckets = 0;
};

struct RowBucket {
  std::vector<Blob> blobs;
  int64_t rows = 0;
};

// A group's window, and the `$sequence` of its last source row.
using GroupPlace = std::pair<Timestamp, int64_t>;

struct GroupBlob {
  Blob blob;  // The stamps and the batch.
  GroupPlace first;
  GroupPlace last;
  int64_t rows = 0;
};

struct Aggregated {
  std::vector<GroupBlob> blobs;
  QueryFindings findings;
};

struct MergeTerms {
  std::vector<MappedColumn> columns;
  bool trusts_types = false;
};

struct MergeOrder {
  std::vector<Blob> blobs;
  GroupPlace from;
  GroupPlace until;
  int64_t first_order = 0;
};

using StoredGroups = std::pair<std::vector<Stamp>, std::string>;

GroupPlace place_of(const Stamp& stamp) { return {stamp.event_time, stamp.order}; }

Batch rows_at(const Batch& rows, std::span<const int64_t> places) {
  const auto indices =
      std::make_shared<arrow::Int64Array>(places.size(), arrow::Buffer::Wrap(places.data(), places.size()));
  return unwrap(arrow::compute::Take(rows, indices)).record_batch();
}

// Of the followed table: those that the query reads, and those that place a row.
Fields fields_to_deal(Transformation& transformation) {
  const Job& job = transformation.job();
  const QueryShape& shape = *transformation.shape();
  const Step no_rows;
  JobQuery query(shape, job.definition, job.options, transformation.tables(), no_rows);
  for (const QueryRows::Next next = query.start(); next().rows;) {
  }
  const std::shared_ptr<const engine::Table> table = transformation.tables().followed(shape.inputs[0].table->name);
  return query.fields_read().empty() ? table->fields()
                                     : with_columns(*table, query.fields_read(), {shape.inputs[0].column});
}

class RowDealer {
 public:
  RowDealer(const Post& post, const Job& job, const DealTerms& terms)
      : bucketer_(job, terms.bucket_query, terms.fields), writer_(post.blob_writer("rows")), buckets_(terms.buckets) {}

  void add(Batch rows) {
    held_bytes_ += arrow::util::TotalBufferSize(*rows);
    held_.push_back(std::move(rows));
    if (held_bytes_ >= kDealtBytesAtOnce) flush();
  }

  std::vector<RowBucket> finish() {
    flush();
    writer_.close();
    return std::move(buckets_);
  }

 private:
  void flush() {
    if (held_.empty()) return;
    const Batch rows = unwrap(arrow::ConcatenateRecordBatches(std::exchange(held_, {})));
    held_bytes_ = 0;
    std::vector<std::vector<int64_t>> places(buckets_.size());
    for (const auto& [row, bucket] : std::views::enumerate(bucketer_.buckets_of(rows)))
      places.at(bucket).push_back(row);
    for (auto&& [bucket, own] : std::views::zip(buckets_, places)) {
      if (!own.empty()) bucket.blobs.push_back(writer_.add(to_arrow_stream(*rows_at(rows, own))));
      bucket.rows += std::ssize(own);
    }
  }

  Bucketer bucketer_;
  BlobWriter writer_;
  std::vector<RowBucket> buckets_;
  std::vector<Batch> held_;
  int64_t held_bytes_ = 0;
};

// Stands for the followed table, and has one bucket's rows.
class BucketTable final : public engine::Table {
 public:
  BucketTable(const Post& post, Fields all, Fields dealt, std::vector<Blob> blobs)
      : reader_(post.blob_reader()), all_(std::move(all)), dealt_(std::move(dealt)), blobs_(std::move(blobs)) {}

  const Fields& fields() const override { return all_; }

  std::vector<engine::Split> scan(const Fields& projection,
                                  std::span<const engine::Predicate> /*predicates*/) const override {
    std::vector<engine::Split> splits;
    splits.reserve(blobs_.size());
    for (const Blob& blob : blobs_) {
      splits.emplace_back([this, unread = &blob, projection]() mutable -> Batch {
        if (!unread) return nullptr;
        return project(*from_arrow_stream(reader_.read(*std::exchange(unread, nullptr))).at(0), dealt_, projection);
      });
    }
    return splits;
  }

 private:
  mutable BlobReader reader_;
  Fields all_;
  Fields dealt_;
  std::vector<Blob> blobs_;
};

std::vector<RowBucket> deal(Crew& crew, const DealTerms& terms, size_t readers) {
  std::vector<std::string> orders;
  orders.reserve(readers);
  for (size_t i = 0; i < readers; ++i) orders.push_back(to_wire(Portion{i, readers}));
  std::vector<RowBucket> buckets(terms.buckets);
  int64_t rows = 0;
  crew.run(Work::shuffle_rows, "shuffle rows", to_wire(terms), std::move(orders),
           [&](size_t /*task*/, const std::string& report) {
             for (auto&& [bucket, part] : std::views::zip(buckets, from_wire<std::vector<RowBucket>>(report))) {
               bucket.blobs.append_range(part.blobs);
               bucket.rows += part.rows;
               rows += part.rows;
             }
           });
  require_scanned_rows(terms.query.step.intakes[0].count(), rows);
  std::erase_if(buckets, [](const RowBucket& bucket) { return bucket.rows == 0; });
  return buckets;
}

// A blob that reaches over the end of a range is read for both sides.
std::vector<Share> merge_shares(Crew& crew, std::vector<GroupBlob> blobs) {
  std::ranges::sort(blobs, {}, &GroupBlob::first);
  std::vector<GroupPlace> starts;
  for (const Bundle& bundle :
       crew.bundle_rows(std::vector(std::from_range, blobs | std::views::transform(&GroupBlob::rows))))
    starts.push_back(blobs[bundle.first].first);
  starts.erase(std::ranges::unique(starts).begin(), starts.end());

  std::vector<MergeOrder> orders(starts.size());
  std::vector<int64_t> most_rows(starts.size());
  for (const GroupBlob& blob : blobs) {
    for (size_t i = std::ranges::upper_bound(starts, blob.first) - starts.begin() - 1;
         i < starts.size() && starts[i] <= blob.last; ++i) {
      orders[i].blobs.push_back(blob.blob);
      most_rows[i] += blob.rows;
    }
  }
  for (size_t i = 0; i < starts.size(); ++i) {
    orders[i].from = starts[i];
    orders[i].until = i + 1 < starts.size() ? starts[i + 1] : GroupPlace{Timestamp::max(), 0};
    orders[i].first_order = i == 0 ? 0 : orders[i - 1].first_order + most_rows[i - 1];
  }
  std::vector<Share> shares;
  shares.reserve(orders.size());
  for (const MergeOrder& order : orders) shares.push_back({{0, 1}, to_wire(order)});
  return shares;
}

}  // namespace

Division aggregate_by_key(Crew& crew, Transformation& transformation, const QueryTerms& terms, const GroupSplit& split,
                          std::vector<QueryFindings>& findings) {
  const DealTerms dealing{terms, fields_to_deal(transformation), split.bucket_query, split.buckets};
  const std::vector<RowBucket> buckets = deal(crew, dealing, split.readers);
  std::vector<GroupBlob> blobs;
  crew.run(Work::aggregate_rows, "aggregate", to_wire(dealing),
           {std::from_range, buckets | std::views::transform(to_wire<RowBucket>)},
           [&](size_t /*task*/, const std::string& report) {
             auto aggregated = from_wire<Aggregated>(report);
             blobs.append_range(aggregated.blobs);
             findings.push_back(std::move(aggregated.findings));
           });
  return {ShareReader::groups, to_wire(MergeTerms{terms.columns, terms.trusts_types}),
          merge_shares(crew, std::move(blobs))};
}

std::string shuffle_rows(const Post& post) {
  auto terms = from_wire<DealTerms>(post.terms);
  BorrowedQuery borrowed(post, terms.query);
  const QueryShape& shape = *borrowed.transformation.shape();
  StepIntake& intake = terms.query.step.intakes[0];
  intake.portion = from_wire<Portion>(post.order);
  // With no look-back here, so that each row comes once.
  const InputTable input(borrowed.transformation.tables().followed(shape.inputs[0].table->name), shape.inputs[0].column,
                         {{}, shape.interval}, shape.interval, std::move(intake));
  RowDealer dealer(post, borrowed.job, terms);
  for (engine::Split& each : input.scan(terms.fields, {})) {
    for (engine::Split split = std::move(each); Batch rows = split();) dealer.add(std::move(rows));
  }
  return to_wire(dealer.finish());
}

std::string aggregate_rows(const Post& post) {
  auto terms = from_wire<DealTerms>(post.terms);
  auto bucket = from_wire<RowBucket>(post.order);
  BorrowedQuery borrowed(post, terms.query);
  Tables& tables = borrowed.transformation.tables();
  const sql::Path& name = borrowed.transformation.shape()->inputs[0].table->name;
  tables.set_followed(name, std::make_shared<BucketTable>(post, tables.followed(name)->fields(), terms.fields,
                                                          std::move(bucket.blobs)));
  Step& step = terms.query.step;
  step.intakes[0].stretches = {{.rows = bucket.rows}};

  JobQuery query = borrowed.bind(step);
  BlobWriter writer = post.blob_writer("groups");
  std::vector<GroupBlob> blobs;
  query.past_failing_rows([&] {
    blobs.clear();
    const QueryRows::Next next = query.start();
    for (StampedBatch batch = next(); batch.rows; batch = next()) {
      if (batch.stamps.empty()) continue;
      const auto* lasts = batch.rows->GetColumnByName(std::string(kStampOrder))->data()->GetValues<int64_t>(1);
      for (auto&& [row, stamp] : std::views::enumerate(batch.stamps)) stamp.order = lasts[row];
      const auto [first, last] = std::ranges::minmax(batch.stamps | std::views::transform(place_of));
      blobs.push_back({writer.add(to_wire(StoredGroups{batch.stamps, to_arrow_stream(*batch.rows)})), first, last,
                       batch.rows->num_rows()});
    }
  });
  writer.close();
  return to_wire(Aggregated{std::move(blobs), {{query.counts(), query.rejects()}}});
}

std::string read_groups(const ShareReading& reading) {
  const auto terms = from_wire<MergeTerms>(reading.terms);
  const auto order = from_wire<MergeOrder>(reading.order);
  BlobReader reader = reading.post.blob_reader();
  std::vector<Stamp> stamps;
  std::vector<Batch> batches;
  for (const Blob& blob : order.blobs) {
    auto [own, rows] = from_wire<StoredGroups>(reader.read(blob));
    stamps.append_range(own);
    batches.push_back(from_arrow_stream(std::move(rows)).at(0));
  }
  const Batch groups = unwrap(arrow::ConcatenateRecordBatches(std::exchange(batches, {})), ErrorKind::user);
  const auto place = [&](int64_t row) { return place_of(stamps[row]); };
  std::vector sorted(std::from_range, std::views::iota(int64_t{0}, groups->num_rows()));
  std::erase_if(sorted, [&](int64_t row) { return place(row) < order.from || place(row) >= order.until; });
  std::ranges::stable_sort(sorted, {}, place);

  const auto start = [&]() -> QueryRows::Next {
    return [&, next = size_t{0}]() mutable -> StampedBatch {
      const auto some = std::span(sorted).subspan(next, std::min(kGroupsPerBatch, sorted.size() - next));
      StampedBatch batch{some.empty() ? nullptr : rows_at(groups, some)};
      for (const int64_t row : some) batch.stamps.emplace_back(stamps[row]).order = static_cast<int64_t>(next++);
      return batch;
    };
  };
  QueryRows rows(start, terms.columns, terms.trusts_types);
  reading.task.inputs.at(0).first_sequence += order.first_order;
  reading.execute(rows);
  return to_wire(QueryFindings{.sequence_count = order.first_order + rows.sequence_count()});
}

}  // namespace freshet::jobs
