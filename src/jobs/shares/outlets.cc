#include "jobs/shares/outlets.h"

#include "base/parallel.h"
#include "connectors/sql_targets/sending.h"
#include "formats/arrow_stream.h"
#include "jobs/cluster/wire.h"
#include "jobs/load.h"
#include "jobs/shares/lake_outlet.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

using connectors::sql_targets::SendingTerms;
using connectors::sql_targets::StagedRows;
using connectors::sql_targets::TakesSentRows;

class StagedOutlet final : public Outlet {
 public:
  StagedOutlet(TakesSentRows& delivery, const SendingTerms& terms, Crew& crew)
      : delivery_(delivery), terms_(to_wire(terms)) {
    crew.briefing().cover(crew.home(), std::format("{} {}", sql::quote_name(terms.table[0]), sql::to_sql(terms.route)));
  }

  std::pair<ShareWriter, std::string> terms() override { return {ShareWriter::staged, terms_}; }

  int64_t deliver(std::span<const std::string> parcels, const std::map<FieldId, Field>& /*final_fields*/) override {
    int64_t rows = 0;
    for (const std::string& parcel : parcels) rows += delivery_.take(from_wire<StagedRows>(parcel));
    return rows;
  }

 private:
  TakesSentRows& delivery_;
  std::string terms_;
};

class StagedWriter final : public ParcelWriter {
 public:
  StagedWriter(const Post& post, const SendingTerms& terms)
      : sender_(open_sender(terms, post.home.connections, post.home.scratch(), post.attempt)) {}

  std::unique_ptr<connectors::Sink> open_sink(size_t memory) override { return sender_->open_sink(memory); }
  std::string pack(connectors::Sink& sink, bool /*has_own_ids*/) override { return to_wire(sender_->send(sink)); }

 private:
  std::unique_ptr<connectors::sql_targets::Sender> sender_;
};

// Batches that have the same columns.
struct Spooled {
  Fields fields;
  std::vector<Blob> batches;
};

class SpoolSink final : public connectors::Sink {
 public:
  explicit SpoolSink(BlobWriter& writer) : writer_(writer) {}

  void set_fields(Fields fields) override { spooled.push_back({std::move(fields)}); }
  void write(const Batch& batch) override { spooled.back().batches.push_back(writer_.add(to_arrow_stream(*batch))); }
  void close() override {}
  int64_t deliver(const std::map<FieldId, Field>& /*final_fields*/) override { return 0; }

  std::vector<Spooled> spooled;

 private:
  BlobWriter& writer_;
};

class SpoolWriter final : public ParcelWriter {
 public:
  explicit SpoolWriter(const Post& post) : writer_(post.blob_writer("rows")) {}

  std::unique_ptr<connectors::Sink> open_sink(size_t /*memory*/) override {
    return std::make_unique<SpoolSink>(writer_);
  }
  std::string pack(connectors::Sink& sink, bool /*has_own_ids*/) override {
    return to_wire(dynamic_cast<SpoolSink&>(sink).spooled);
  }
  void close() override { writer_.close(); }

 private:
  BlobWriter writer_;
};

class SpoolOutlet final : public Outlet {
 public:
  SpoolOutlet(connectors::Delivery& delivery, Crew& crew)
      : delivery_(delivery), settings_(crew.home().settings), reader_(crew.blob_reader()) {}

  std::pair<ShareWriter, std::string> terms() override { return {ShareWriter::spool, ""}; }

  // The sinks of these targets take any change of fields, so each can serve many parcels.
  int64_t deliver(std::span<const std::string> parcels, const std::map<FieldId, Field>& final_fields) override {
    const std::scoped_lock one_layout_at_a_time(mutex_);
    const LaneBudget budget = lane_budget(settings_, std::min(parcels.size(), settings_.threads));
    std::atomic<int64_t> rows = 0;
    parallel_for(budget.lanes, budget.lanes, [&](size_t lane) {
      const std::unique_ptr<connectors::Sink> sink = delivery_.open_sink(budget.sink_bytes);
      for (const std::string& parcel : parcels | std::views::drop(lane) | std::views::stride(budget.lanes))
        pour(parcel, *sink);
      sink->close();
      rows += sink->deliver(final_fields);
    });
    return rows;
  }

 private:
  void pour(const std::string& parcel, connectors::Sink& sink) {
    for (auto& [fields, batches] : from_wire<std::vector<Spooled>>(parcel)) {
      sink.set_fields(std::move(fields));
      for (const Blob& blob : batches) sink.write(from_arrow_stream(reader_.read(blob)).at(0));
    }
  }

  connectors::Delivery& delivery_;
  const HomeSettings& settings_;
  BlobReader reader_;
  std::mutex mutex_;
};

}  // namespace

std::unique_ptr<Outlet> outlet_into(connectors::Delivery& delivery, Crew& crew) {
  if (auto* lake = dynamic_cast<connectors::TakesLakeFiles*>(&delivery)) return lake_outlet(*lake, crew);
  auto* table = dynamic_cast<TakesSentRows*>(&delivery);
  if (const auto terms = table ? table->sending_terms() : std::nullopt)
    return std::make_unique<StagedOutlet>(*table, *terms, crew);
  return std::make_unique<SpoolOutlet>(delivery, crew);
}

std::unique_ptr<ParcelWriter> staged_writer(const Post& post, std::string_view terms) {
  return std::make_unique<StagedWriter>(post, from_wire<SendingTerms>(terms));
}

std::unique_ptr<ParcelWriter> spool_writer(const Post& post) { return std::make_unique<SpoolWriter>(post); }

}  // namespace freshet::jobs
