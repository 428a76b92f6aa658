#include "engine/running_query.h"

#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include "engine/arrow_bridge.h"
#include "engine/cells.h"
#include "engine/types.h"
#include "formats/arrow_schema.h"

namespace freshet::engine {
namespace {

// With DuckDB's threads, in its buffer, and in our hands.
constexpr int64_t kChunksInFlight = 5;

class RunningQuery final : public Result {
 public:
  RunningQuery(const Database& database, Connection connection, Plan plan, std::stop_token stop)
      : database_(database), plan_(std::move(plan)), connection_(std::move(connection)), stop_(std::move(stop)) {
    check_not_stopped();
    // DuckDB counts any string as 16 bytes here, so its default would hold 60,000 of any length.
    connection_.run("SET streaming_buffer_size = '32KB'");
    start();
    for (idx_t i = 0; i < duckdb_column_count(stream_.result()); ++i) {
      const std::string name = duckdb_column_name(stream_.result(), i);
      if (name == kPlaceholderColumn) continue;
      const LogicalType type(duckdb_column_logical_type(stream_.result(), i));
      columns_.push_back(column_for(plan_.with_table_names(name), type.get()));
      places_.push_back(i);
    }
  }

  ~RunningQuery() override { connection_.interrupt(); }

  const std::vector<Column>& columns() const override { return columns_; }

  bool next(Row& row) override {
    check_not_stopped();
    if (row_ == rows_ && !fetch()) return false;
    row.resize(readers_.size());
    for (size_t i = 0; i < readers_.size(); ++i) readers_[i].read(row_, row[i]);
    ++row_;
    for (const Cell& cell : row) bytes_read_ += std::ssize(cell.text);
    return true;
  }

  Batch next_batch() override {
    check_not_stopped();
    const duckdb_data_chunk chunk = fetch() ? chunk_.get() : nullptr;
    const Batch whole = export_as_it_is(stream_.result(), chunk);
    row_ = rows_;
    bytes_read_ = arrow::util::TotalBufferSize(*whole);
    const std::vector<int> places(std::from_range, places_);
    const std::vector names(std::from_range, columns_ | std::views::transform(&Column::name));
    return unwrap(unwrap(whole->SelectColumns(places))->RenameColumns(names));
  }

  int64_t held_bytes() const override { return row_ == 0 ? 0 : bytes_read_ / row_ * rows_ * kChunksInFlight; }

 private:
  void start() {
    try {
      stream_ = connection_.start(plan_.text.text(), stop_);
    } catch (const DuckError& error) {
      if (!database_.allows_more_after(error)) report(error, plan_.text);
      start();
    }
  }

  bool fetch() {
    if (has_ended_) return false;
    try {
      const std::stop_callback on_stop(stop_, [this] { connection_.interrupt(); });
      chunk_ = stream_.next();
    } catch (const DuckError& error) {
      report(error, plan_.text);
    }
    has_ended_ = !chunk_.get();
    if (has_ended_) return false;
    readers_.clear();
    for (const idx_t place : places_) readers_.emplace_back(duckdb_data_chunk_get_vector(chunk_.get(), place));
    row_ = 0;
    bytes_read_ = 0;
    rows_ = duckdb_data_chunk_get_size(chunk_.get());
    return true;
  }

  void check_not_stopped() const {
    if (stop_.stop_requested()) refuse("The query was stopped.");
  }

  [[noreturn]] void report(const DuckError& error, const QueryText& text) const {
    check_not_stopped();
    const Error explained = plan_.explain(error, text);
    if (error.type == "INTERRUPT" && &text == &plan_.text) report_hidden_error();
    throw Error(explained);
  }

  // Once rows are streaming, DuckDB may report an error on another thread as a mere interruption. The same query under
  // an aggregate fails before its first row, and so gives the cause.
  void report_hidden_error() const {
    const QueryText probe(plan_.text,
                          {insert(0, "SELECT max(hash(COLUMNS(*))) FROM ("), insert(plan_.text.text().size(), ")")});
    try {
      database_.connect().start(probe.text(), stop_);
    } catch (const DuckError& error) {
      report(error, probe);
    }
  }

  const Database& database_;
  Plan plan_;
  Connection connection_;
  std::stop_token stop_;
  Stream stream_;
  std::vector<Column> columns_;
  std::vector<idx_t> places_;  // Of the columns among DuckDB's.

  Chunk chunk_;
  std::vector<CellReader> readers_;
  size_t row_ = 0;
  size_t rows_ = 0;
  int64_t bytes_read_ = 0;  // Of the chunk's rows so far.
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<Result> run_plan(const Database& database, Connection connection, Plan plan,
                                 const std::stop_token& stop) {
  return std::make_unique<RunningQuery>(database, std::move(connection), std::move(plan), stop);
}

}  // namespace freshet::engine
