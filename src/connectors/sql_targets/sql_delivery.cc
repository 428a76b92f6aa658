// In the statements here, `t` is the target's table and `s` the staging table.
#include "connectors/sql_targets/sql_delivery.h"

#include <algorithm>

#include "base/failpoint.h"
#include "base/text.h"
#include "connectors/sql_targets/staging.h"
#include "connectors/system_columns.h"

namespace freshet::connectors::sql_targets {
namespace {

// In one IN list.
constexpr size_t kMostListed = 1000;

class SqlDelivery final : public Delivery, public TakesSentRows {
 public:
  SqlDelivery(const Site& site, StoredTable table, RunId run)
      : site_(site),
        dialect_(*site.dialect),
        table_(std::move(table)),
        run_(std::move(run)),
        target_(quote(site.table)),
        staging_(site, table_, run_) {}

  std::unique_ptr<Sink> open_sink(size_t memory) override { return staging_.open_sink(memory); }

  std::optional<SendingTerms> sending_terms() const override {
    if (!dialect_.can_send()) return std::nullopt;
    SendingTerms terms = site_.sending;
    terms.columns = table_.columns;
    terms.run = run_;
    return terms;
  }

  int64_t take(const StagedRows& rows) override { return staging_.take(rows); }

  ledger::Counts replace(const Replacement& replacement) override {
    if (!replacement.reverted.empty())
      throw Inexact(std::format("The run replaced or deleted earlier rows, and {} does not keep them.", site_.text));
    std::vector<std::string> lists;
    for (const auto some : replacement.runs | std::views::chunk(kMostListed)) {
      const std::vector ids(std::from_range,
                            some | std::views::transform([&](const RunId& run) { return dialect_.literal(run.text); }));
      lists.push_back(std::format("{} IN ({})", system_column(SystemColumn::run_id), join(ids, ", ")));
    }
    if (lists.empty()) return {};
    is_replaced_ = "(" + join(lists, " OR ") + ")";
    return {.rows_removed = count(target_ + " AS t", is_replaced_)};
  }

  void resolve(const ResolveRequest& request, ledger::Counts& counts, std::vector<std::string>& /*warnings*/) override {
    replaces_all_rows_ = request.replaces_all_rows;
    if (!request.soft_delete_column.empty()) prepare_soft_deletes(request);
    if (!staging_.is_empty()) stage(request, counts);
    rows_to_write_ = counts.rows_written;
    has_deletes_ = counts.deletes_applied > 0;

    std::vector<std::string> leaving;
    if (replaces_all_rows_) leaving.push_back(flagging_.empty() ? "TRUE" : is_unflagged_);
    if (!request.replaced_files.empty()) leaving.push_back(is_of_job(request.replaced_files));
    if (!is_replaced_.empty()) leaving.push_back(is_replaced_);
    if (!leaving.empty()) counts.rows_removed = count(target_ + " AS t", join(leaving, " OR "));
    if (!is_merged()) return;
    counts.rows_removed +=
        count(target_ + " AS t",
              std::format("EXISTS (SELECT 1 FROM {} AS s WHERE {}){}", staging_.table(), matches_,
                          leaving.empty() ? "" : std::format(" AND NOT COALESCE({}, FALSE)", join(leaving, " OR "))));
  }

  void commit(const CommitRequest& request) override {
    const Marks marks(dialect_, site_.table, table_.identity);
    const std::string mark =
        JobMark{request.job, run_, request.stream_position, request.next_sequence, request.commit_time}.new_text();
    failpoint("sql.before_transaction");
    Transaction transaction(dialect_);
    marks.lock(site_.job_name);
    if (!marks.swap(site_.job_name, request.previous.text, mark)) fail_overtaken();
    // Snowflake ends a transaction that stalls, and what came after that would commit by itself.
    is_held_ = marks.stands_at(site_.job_name, mark);
    remove_rows(request);
    if (!staging_.is_empty()) write_rows();
    require_same_table();
    failpoint("sql.before_commit");
    transaction.commit();
    failpoint("sql.after_commit");
    if (marks.text_of(site_.job_name) != mark) fail_overtaken();
  }

 private:
  [[noreturn]] void fail_overtaken() const {
    fail(ErrorKind::conflict, "Another process changed the job's position in {} during the run.", site_.text);
  }

  int64_t count(const std::string& from, const std::string& condition) {
    return std::stoll(dialect_.query(std::format("SELECT COUNT(*) FROM {} WHERE {}", from, condition)).at(0).at(0));
  }

  bool is_merged() const { return !matches_.empty() && !(replaces_all_rows_ && flagging_.empty()); }

  void stage(const ResolveRequest& request, ledger::Counts& counts) {
    staging_.load();
    const std::string flag = staging_.column(delete_flag().name);
    deletes_ = flag.empty() ? "FALSE" : "s." + flag;
    const std::vector<std::string> totals =
        dialect_
            .query(
                std::format("SELECT COUNT(*), COUNT(CASE WHEN {} THEN 1 END) FROM {} AS s", deletes_, staging_.table()))
            .at(0);
    if (std::stoll(totals[0]) != counts.rows_written) {
      fail(ErrorKind::transient, "The staging table for {} has {} rows in place of {}, so nothing was committed.",
           site_.text, totals[0], counts.rows_written);
    }
    counts.deletes_applied = std::stoll(totals[1]);
    if (table_.key.empty() && counts.deletes_applied > 0)
      refuse("The table {} has no key, so rows cannot be deleted from it by key.", site_.text);
    if (table_.key.empty()) return;

    std::vector<std::string> comparisons;
    for (const std::string& name : table_.key) {
      if (staging_.column(name).empty()) refuse("The table {} has no column {} to merge by.", site_.text, name);
      comparisons.push_back(std::format("t.{} = {}", quote(table_.find(name)->name), staged_value(*table_.find(name))));
    }
    matches_ = join(comparisons, " AND ");
    if (request.has_distinct_keys) return;
    counts.rows_superseded = drop_superseded("NOT " + deletes_);
    if (counts.deletes_applied > 0) drop_superseded(deletes_);
    counts.rows_written = count(staging_.table() + " AS s", "NOT " + deletes_);
  }

  // Of these rows, deletes those that are not the last of their key. A row with a null in its key replaces nothing.
  int64_t drop_superseded(const std::string& rows) {
    std::vector<std::string> key;
    std::string same_key;
    for (const std::string& name : table_.key) {
      key.push_back(staging_.column(name));
      same_key += std::format("s.{0} = g.{0} AND ", key.back());
    }
    return dialect_.execute(std::format(
        "DELETE FROM {0} AS s USING (SELECT {1}, MAX({2}) AS latest FROM {0} GROUP BY {1} HAVING COUNT(*) > 1) AS g "
        "WHERE {3}s.{2} < g.latest AND {4}",
        staging_.table(), join(key, ", "), staging_.column(field_of(SystemColumn::sequence).name), same_key, rows));
  }

  void prepare_soft_deletes(const ResolveRequest& request) {
    const TableColumn* flag = table_.find(request.soft_delete_column);
    if (!flag || flag->field.type != Type::boolean) {
      refuse("The table {} needs a boolean column {}, in which deleted rows are flagged.", site_.text,
             request.soft_delete_column);
    }
    is_unflagged_ = std::format("NOT COALESCE(t.{}, FALSE)", quote(flag->name));
    flagging_ = quote(flag->name) + " = TRUE";
    const std::string time = format_timestamp(request.soft_delete_time);
    using enum SystemColumn;
    for (const auto& [which, value] : {std::pair(run_id, run_.text), {commit_time, time}, {event_time, time}}) {
      if (const TableColumn* column = table_.find(field_of(which).name))
        flagging_ += std::format(", {} = {}", quote(column->name), dialect_.literal(value));
    }
  }

  std::string system_column(SystemColumn which) const {
    const TableColumn* column = table_.find(field_of(which).name);
    if (!column) {
      refuse("The table {} has no column {}, so the rows that the job loaded cannot be told from others.", site_.text,
             field_of(which).name);
    }
    return "t." + quote(column->name);
  }

  // Whether a job of this name loaded the row; and from one of these files, if there are any.
  std::string is_of_job(const std::vector<std::string>& files) const {
    const std::string start = dialect_.literal(site_.job_name + "-");
    std::string condition = std::format("LEFT({0}, LENGTH({1})) = {1} AND LENGTH({0}) = LENGTH({2})",
                                        system_column(SystemColumn::run_id), start, dialect_.literal(run_.text));
    if (files.empty()) return condition;
    const std::vector names(std::from_range,
                            files | std::views::transform([&](auto& name) { return dialect_.literal(name); }));
    return std::format("{} AND {} IN ({})", condition, system_column(SystemColumn::file_name), join(names, ", "));
  }

  // `start` is a statement up to its WHERE.
  int64_t change(const std::string& start, const std::string& condition) {
    return dialect_.execute(std::format("{} WHERE {} AND {}", start, condition, is_held_));
  }

  void remove_rows(const CommitRequest& request) {
    const std::string deletion = std::format("DELETE FROM {} AS t", target_);
    const std::string flagging = std::format("UPDATE {} AS t SET {}", target_, flagging_);
    if (replaces_all_rows_) flagging_.empty() ? change(deletion, "TRUE") : change(flagging, is_unflagged_);
    if (!is_replaced_.empty()) change(deletion, is_replaced_);
    if (request.deletes_all_rows) change(deletion, is_of_job({}));
    if (!request.deletes_rows_of_files.empty()) change(deletion, is_of_job(request.deletes_rows_of_files));
    if (!has_deletes_ || !is_merged()) return;
    change(std::format("{} {} AS s", flagging_.empty() ? deletion + " USING" : flagging + " FROM", staging_.table()),
           std::format("{} AND {}", matches_, deletes_));
  }

  std::string staged_value(const TableColumn& column) const {
    return dialect_.value_for(column, "s." + staging_.column(column.field.name));
  }

  // A column with a default is left to it where the rows have no value.
  bool is_written(const TableColumn& column) const {
    return !column.is_computed && !staging_.column(column.field.name).empty() &&
           (!column.has_default || staging_.has_values(column.field.name));
  }

  void write_rows() {
    std::vector<std::string> names;
    std::vector<std::string> values;
    std::vector<std::string> assignments;
    std::string overriding;
    for (const TableColumn& column : table_.columns) {
      if (!is_written(column)) continue;
      const auto value_or = [&](const std::string& otherwise) {
        return column.has_default && !otherwise.empty()
                   ? std::format("COALESCE({}, {})", staged_value(column), otherwise)
                   : staged_value(column);
      };
      names.push_back(column.name);
      values.push_back(value_or(column.default_value));
      if (column.is_always_identity) overriding = " OVERRIDING SYSTEM VALUE";
      if (!column.is_always_identity && !std::ranges::contains(table_.key, column.field.name))
        assignments.push_back(std::format("{} = {}", quote(column.name), value_or("t." + quote(column.name))));
    }
    if (names.empty()) refuse("No field of the records has a column in {}.", site_.text);

    std::string rows = "NOT " + deletes_;
    int64_t updated = 0;
    if (is_merged()) {
      updated = assignments.empty() ? count(staging_.table() + " AS s", std::format("{} AND {}", rows, has_match()))
                                    : change(std::format("UPDATE {} AS t SET {} FROM {} AS s", target_,
                                                         join(assignments, ", "), staging_.table()),
                                             std::format("{} AND {}", matches_, rows));
      rows += " AND NOT " + has_match();
    }
    const int64_t inserted = change(std::format("INSERT INTO {} ({}){} SELECT {} FROM {} AS s", target_,
                                                quote_all(names), overriding, join(values, ", "), staging_.table()),
                                    rows);
    // One row may update several, where the table has a key twice.
    if (inserted > rows_to_write_ || inserted + updated < rows_to_write_) {
      fail(ErrorKind::conflict,
           "{} took {} of the run's {}, so nothing was committed. A trigger may have dropped rows.", site_.text,
           format_count(inserted + updated), count_of(rows_to_write_, "row"));
    }
  }

  std::string has_match() const { return std::format("EXISTS (SELECT 1 FROM {} AS t WHERE {})", target_, matches_); }

  void require_same_table() const {
    if (dialect_.identity(site_.table) != table_.identity)
      fail(ErrorKind::conflict, "The table {} was dropped during the run.", site_.text);
    if (staging_.is_empty()) return;
    const std::vector<TableColumn> current = dialect_.describe(site_.table).columns;
    for (const TableColumn& column : table_.columns) {
      const auto found = std::ranges::find(current, column.name, &TableColumn::name);
      if (is_written(column) && (found == current.end() || found->type != column.type))
        fail(ErrorKind::conflict, "The column {} of {} was changed during the run.", column.name, site_.text);
    }
  }

  const Site& site_;
  Dialect& dialect_;
  const StoredTable table_;
  RunId run_;
  std::string target_;
  Staging staging_;

  bool replaces_all_rows_ = false;
  bool has_deletes_ = false;
  int64_t rows_to_write_ = 0;
  // Pieces of SQL.
  std::string deletes_;   // The staged row asks for its key to be deleted.
  std::string matches_;   // The two rows have one key. Empty if rows are appended.
  std::string flagging_;  // The assignments of a soft delete. Empty if deleted rows go.
  std::string is_unflagged_;
  std::string is_replaced_;  // By a repair. Empty if no row is.
  std::string is_held_;      // The transaction still stands.
};

}  // namespace

std::unique_ptr<Delivery> sql_delivery(const Site& site, StoredTable table, RunId run) {
  return std::make_unique<SqlDelivery>(site, std::move(table), std::move(run));
}

}  // namespace freshet::connectors::sql_targets
