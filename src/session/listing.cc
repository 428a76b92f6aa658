#include "session/listing.h"

#include <algorithm>
#include <format>
#include <utility>

#include "base/text.h"

namespace freshet::session {
namespace {

using engine::Cell;

struct ToCell {
  Cell operator()(std::monostate) const { return {}; }
  Cell operator()(const std::string& text) const { return {Cell::Kind::text, text}; }
  Cell operator()(Timestamp time) const { return {Cell::Kind::text, format_timestamp(time)}; }
  Cell operator()(const auto& number_or_boolean) const {
    return {Cell::Kind::json, std::format("{}", number_or_boolean)};
  }
};

class ListedResult final : public engine::Result {
 public:
  ListedResult(const Fields& fields, std::vector<std::vector<engine::Datum>> rows) : rows_(std::move(rows)) {
    for (const Field& field : fields) {
      columns_.push_back({field.name, type_name(field), field.type == Type::int64 || field.type == Type::float64});
    }
  }

  const std::vector<engine::Column>& columns() const override { return columns_; }

  bool next(engine::Row& row) override {
    if (next_ == rows_.size()) return false;
    row.clear();
    for (const engine::Datum& datum : rows_[next_++]) row.push_back(std::visit(ToCell(), datum));
    return true;
  }

 private:
  std::vector<engine::Column> columns_;
  std::vector<std::vector<engine::Datum>> rows_;
  size_t next_ = 0;
};

}  // namespace

Listing::Listing(std::initializer_list<Column> columns) {
  for (const Column& column : columns) add_column(column);
}

void Listing::add(std::vector<engine::Datum> row) {
  for (engine::Datum& datum : row) {
    if (auto* text = std::get_if<std::string>(&datum)) *text = escape_invalid_utf8(*text);
  }
  rows_.push_back(std::move(row));
}

std::shared_ptr<const engine::Table> Listing::to_table() && { return engine::memory_table(std::move(fields_), rows_); }

std::unique_ptr<engine::Result> Listing::to_result() && {
  return std::make_unique<ListedResult>(fields_, std::move(rows_));
}

}  // namespace freshet::session
