#include "engine/batch_query.h"

#include <thread>

#include "base/text.h"
#include "engine/arrow_bridge.h"
#include "engine/errors.h"
#include "engine/plan.h"
#include "engine/row_channel.h"
#include "engine/types.h"

namespace freshet::engine {
namespace {

void narrow_sums(Field& field, duckdb_logical_type type) {
  if (duckdb_get_type_id(type) == DUCKDB_TYPE_HUGEINT) field = {.name = field.name, .type = Type::int64};
  if (field.type == Type::list) narrow_sums(field.children[0], element_type(type).get());
  for (idx_t i = 0; field.type == Type::record && i < field.children.size(); ++i) {
    narrow_sums(field.children[i], LogicalType(duckdb_struct_type_child_type(type, i)).get());
  }
}

}  // namespace

class BatchQuery::State {
 public:
  State(Database& database, const QueryText& text, const TableResolver& resolver, const std::optional<JobRules>& rules)
      : database_(database),
        connection_(database.connect()),
        plan_(plan_query(connection_, database.scans(), text, resolver, rules)),
        converting_(plan_.text, conversions(rules && rules->is_unordered)),
        statement_(explaining(converting_, [&] { return connection_.prepare(converting_.text()); })) {
    is_planned_ = true;
  }

  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { stop(); }

  const Fields& fields() const { return fields_; }
  bool is_interval(size_t column) const { return is_interval_.at(column); }
  const Plan& plan() const { return plan_; }

  void start(std::stop_token cancellation) {
    stop();
    cancellation_ = std::move(cancellation);
    for (const PlannedScan& planned : plan_.scans) planned.scan->forget_failure();
    if (channel_) return start_sender();
    stream_ = explaining(converting_, [&] { return connection_.start(statement_, cancellation_); });
    is_running_ = true;
  }

  Batch next() {
    if (channel_) return sender_.joinable() ? channel_->receive() : nullptr;
    if (!is_running_) return nullptr;
    const Chunk chunk = explaining(converting_, [&] {
      const std::stop_callback on_stop(cancellation_, [this] { connection_.interrupt(); });
      return stream_.next();
    });
    is_running_ = chunk.get() != nullptr;
    return is_running_ ? export_chunk(connection_.get(), chunk.get(), fields_) : nullptr;
  }

  void stop() {
    stop_sender();
    if (!std::exchange(is_running_, false)) return;
    stream_ = {};
    connection_.end_statement();
  }

 private:
  void start_sender() {
    channel_->open();
    sender_ = std::thread([this] {
      try {
        explaining(converting_, [&] {
          for (Stream stream = connection_.start(statement_, cancellation_); stream.next().get();) {
          }
        });
        channel_->finish(nullptr);
      } catch (...) {
        channel_->finish(std::current_exception());
      }
    });
  }

  void stop_sender() {
    if (!sender_.joinable()) return;
    channel_->close();
    sender_.join();
  }

  // Finds the fields, and wraps the query so that it gives exactly their types.
  std::vector<Edit> conversions(bool is_unordered) {
    const Prepared bare = explaining(plan_.text, [&] { return connection_.prepare(plan_.text.text()); });
    std::vector<std::string> casts;
    for (idx_t i = 0; i < duckdb_prepared_statement_column_count(bare.get()); ++i) {
      const std::string name = take_text(const_cast<char*>(duckdb_prepared_statement_column_name(bare.get(), i)));
      if (name == kPlaceholderColumn) continue;
      const LogicalType type(duckdb_prepared_statement_column_logical_type(bare.get(), i));
      Field& field = fields_.emplace_back(field_for(plan_.with_table_names(name), type.get()));
      narrow_sums(field, type.get());
      is_interval_.push_back(duckdb_get_type_id(type.get()) == DUCKDB_TYPE_INTERVAL);
      casts.push_back(std::format("#{}::{}", i + 1, sql_type(field)));
    }
    number_fields(fields_);
    if (casts.empty()) casts.emplace_back("NULL");
    std::string columns = join(casts, ", ");
    if (is_unordered && !fields_.empty()) columns = channel_.emplace(database_.connect(), fields_).sending(columns);
    const std::string select = std::format("SELECT {} FROM (", columns);
    return {insert(0, select + (fields_.empty() ? "FROM (" : "")),
            insert(plan_.text.text().size(), fields_.empty() ? ") LIMIT 0)" : ")")};
  }

  // Planning may have begun a transaction, which a failure spoils. This also waits for the query's threads.
  void end_after_failure() {
    is_running_ = false;
    stream_ = {};
    try {
      connection_.run("ROLLBACK");
    } catch (const DuckError&) {
      connection_.run("SELECT ''");
    }
  }

  template <class Work>
  std::invoke_result_t<Work> explaining(const QueryText& text, const Work& work) {
    try {
      return work();
    } catch (const DuckError& error) {
      if (is_planned_) end_after_failure();
      const Error explained = plan_.explain(error, text);
      // Of this kind, as nothing has been applied and every caller tries again.
      if (database_.allows_more_after(error)) throw Error(ErrorKind::conflict, explained.what());
      if (is_planned_ && is_about_a_value(error)) throw ValueError(explained.what());
      throw Error(explained);
    }
  }

  Database& database_;
  Connection connection_;
  bool is_planned_ = false;
  bool is_running_ = false;
  Plan plan_;
  Fields fields_;
  std::vector<bool> is_interval_;
  std::optional<RowChannel> channel_;
  QueryText converting_;
  Prepared statement_;
  Stream stream_;
  std::stop_token cancellation_;
  std::thread sender_;
};

BatchQuery::BatchQuery(Engine& engine, const QueryText& text, const TableResolver& resolver,
                       const std::optional<JobRules>& rules)
    : state_(std::make_unique<State>(engine.database(), text, resolver, rules)) {}

BatchQuery::~BatchQuery() = default;

const Fields& BatchQuery::fields() const { return state_->fields(); }
const std::vector<std::string>& BatchQuery::missing_fields() const { return state_->plan().missing_fields; }
bool BatchQuery::is_interval(size_t column) const { return state_->is_interval(column); }
void BatchQuery::start(std::stop_token cancellation) { state_->start(std::move(cancellation)); }
Batch BatchQuery::next() { return state_->next(); }
void BatchQuery::stop() { state_->stop(); }
int64_t BatchQuery::take_failed_casts() { return state_->plan().failed_casts->take(); }

}  // namespace freshet::engine
