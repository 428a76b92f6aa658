#include "server/api/result_writers.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <re2/re2.h>

#include "base/text.h"
#include "formats/arrow_schema.h"

namespace freshet::server::api {
namespace {

using engine::Cell;

Json heading_of(const sql::Location& location, const session::Outcome& outcome) {
  Json heading = {{"line", location.line},
                  {"column", location.column},
                  {"message", outcome.message},
                  {"differences", outcome.differences},
                  {"notices", std::vector(std::from_range, outcome.notices | std::views::transform(without_place))},
                  {"changed", outcome.changed},
                  {"rows_affected", outcome.rows_affected}};
  if (outcome.rows) heading["columns"] = to_json(outcome.rows->columns());
  return heading;
}

// What both forms of JSON share.
class RowCounter {
 public:
  explicit RowCounter(int64_t most_rows) : most_rows_(most_rows) {}

  void restart() { *this = RowCounter(most_rows_); }
  bool next(engine::Result& rows) {
    if (!rows.next(row)) return false;
    is_truncated = count++ == most_rows_;
    return !is_truncated;
  }

  engine::Row row;
  int64_t count = 0;
  bool is_truncated = false;

 private:
  int64_t most_rows_;
};

class JsonWriter final : public ResultWriter {
 public:
  JsonWriter(std::string& out, int64_t most_rows) : out_(out), counter_(most_rows) { out_ = R"({"results":[)"; }

  void begin(const sql::Location& location, const session::Outcome& outcome, bool /*is_last*/) override {
    if (std::exchange(has_result_, true)) out_ += ',';
    out_ += text_of(heading_of(location, outcome));
    is_in_rows_ = outcome.rows != nullptr;
    if (is_in_rows_) out_.replace(out_.size() - 1, 1, R"(,"rows":[)");
    counter_.restart();
  }

  bool write_rows(engine::Result& rows) override {
    if (!counter_.next(rows)) return false;
    if (counter_.count > 1) out_ += ',';
    append_array(out_, counter_.row);
    return true;
  }

  void end() override {
    if (std::exchange(is_in_rows_, false)) out_ += std::format(R"(],"is_truncated":{}}})", counter_.is_truncated);
  }

  bool can_tell_of_failure() const override { return true; }

  void finish(const Json& error) override {
    counter_.is_truncated = true;
    end();
    out_ += std::format("],\"error\":{}}}\n", text_of(error));
  }

 private:
  std::string& out_;
  RowCounter counter_;
  bool has_result_ = false;
  bool is_in_rows_ = false;
};

class JsonLinesWriter final : public ResultWriter {
 public:
  JsonLinesWriter(std::string& out, int64_t most_rows) : out_(out), counter_(most_rows) {}

  void begin(const sql::Location& location, const session::Outcome& outcome, bool /*is_last*/) override {
    write_line("result", heading_of(location, outcome));
    counter_.restart();
  }

  bool write_rows(engine::Result& rows) override {
    if (!counter_.next(rows)) return false;
    append_array(out_, counter_.row);
    out_ += '\n';
    return true;
  }

  void end() override { write_line("is_truncated", counter_.is_truncated); }
  bool can_tell_of_failure() const override { return true; }
  void finish(const Json& error) override { write_line("error", error); }

 private:
  void write_line(const char* name, const Json& value) { out_ += std::format("{{\"{}\":{}}}\n", name, text_of(value)); }

  std::string& out_;
  RowCounter counter_;
};

// A spreadsheet takes text for a formula by its first character. One that splits at semicolons or tabs ignores the
// quotes of a later column, so the same goes for what follows those, or a line break.
void keep_as_text(std::string& text) {
  static const RE2 kFormula(R"((^|[;\t\r\n])([ "]*[=+\-@]))", RE2::Latin1);
  RE2::GlobalReplace(&text, kFormula, R"(\1'\2)");
  if (text.starts_with('\t') || text.starts_with('\r')) text.insert(0, 1, '\'');
}

// A query whose rows are not sent may still fail, and so end the script.
bool pass_over(engine::Result& rows) {
  engine::Row row;
  return rows.next(row);
}

class CsvWriter final : public ResultWriter {
 public:
  CsvWriter(Reply& reply, int64_t most_rows) : reply_(reply), counter_(most_rows) { reply.status = 204; }

  void begin(const sql::Location& /*location*/, const session::Outcome& outcome, bool is_last) override {
    if (!is_last || !outcome.rows) return;
    reply_.status = 200;
    columns_ = outcome.rows->columns();
    for (engine::Column& column : *columns_) keep_as_text(column.name);
    engine::append_csv_header(reply_.body, *columns_);
    reply_.body += "\r\n";
  }

  bool write_rows(engine::Result& rows) override {
    if (!columns_) return pass_over(rows);
    if (!counter_.next(rows)) return false;
    for (auto&& [cell, column] : std::views::zip(counter_.row, *columns_)) {
      if (!column.is_numeric) keep_as_text(cell.text);
    }
    engine::append_csv(reply_.body, counter_.row);
    reply_.body += "\r\n";
    return true;
  }

 private:
  Reply& reply_;
  RowCounter counter_;
  std::optional<std::vector<engine::Column>> columns_;  // Of the last statement, once that has begun.
};

class ArrowWriter final : public ResultWriter {
 public:
  ArrowWriter(Reply& reply, int64_t most_rows) : reply_(reply), rows_left_(most_rows) { reply.status = 204; }

  void begin(const sql::Location& /*location*/, const session::Outcome& outcome, bool is_last) override {
    if (is_last && outcome.rows) reply_.status = 200;
  }

  bool write_rows(engine::Result& rows) override {
    if (reply_.status != 200) return pass_over(rows);
    const Batch batch = rows.next_batch()->Slice(0, rows_left_);
    rows_left_ -= batch->num_rows();
    if (!stream_) stream_ = unwrap(arrow::ipc::MakeStreamWriter(sink_, batch->schema()));
    check(batch->num_rows() > 0 ? stream_->WriteRecordBatch(*batch) : stream_->Close());
    reply_.body += unwrap(sink_->Finish())->ToString();
    check(sink_->Reset());
    return batch->num_rows() > 0;
  }

 private:
  Reply& reply_;
  int64_t rows_left_;
  std::shared_ptr<arrow::io::BufferOutputStream> sink_ = unwrap(arrow::io::BufferOutputStream::Create());
  std::shared_ptr<arrow::ipc::RecordBatchWriter> stream_;
};

}  // namespace

std::unique_ptr<ResultWriter> writer_for(const Request& request, Wire& wire, int64_t most_rows) {
  Reply& reply = wire.reply;
  const std::string accepted = to_lower(request.header("accept"));
  // The first that is known wins.
  for (const auto part : std::views::split(accepted, ',')) {
    const std::string_view range(part);
    const std::string type(trim(range.substr(0, range.find(';'))));
    if (type == "application/json") break;
    std::unique_ptr<ResultWriter> writer;
    if (type == "application/x-ndjson") writer = std::make_unique<JsonLinesWriter>(reply.body, most_rows);
    if (type == "application/vnd.apache.arrow.stream") writer = std::make_unique<ArrowWriter>(reply, most_rows);
    if (type == "text/csv") writer = std::make_unique<CsvWriter>(reply, most_rows);
    if (!writer) continue;
    reply.headers["content-type"] = type == "text/csv" ? "text/csv; charset=utf-8" : type;
    return writer;
  }
  return std::make_unique<JsonWriter>(reply.body, most_rows);
}

Json to_json(std::span<const engine::Column> columns) {
  Json list = Json::array();
  for (const engine::Column& column : columns)
    list.push_back({{"name", column.name}, {"type", column.type}, {"is_numeric", column.is_numeric}});
  return list;
}

void append_array(std::string& out, const engine::Row& row) {
  out += '[';
  for (const Cell& cell : row) {
    if (&cell != row.data()) out += ',';
    engine::append_json(out, cell);
  }
  out += ']';
}

}  // namespace freshet::server::api
