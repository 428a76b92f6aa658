#include "connectors/odbc/cursor.h"

#include <sql.h>
#include <sqlext.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>

#include "connectors/databases/number_text.h"
#include "connectors/odbc/columns.h"
#include "connectors/odbc/wide_text.h"

namespace freshet::connectors::odbc {
namespace {

constexpr size_t kBoundBytes = 1 << 20;
constexpr size_t kMostBoundRows = 1024;
constexpr int64_t kLongestBoundValue = 8000;
constexpr size_t kRoomForNumberOrTime = 96;
constexpr size_t kFirstPieceBytes = 32 << 10;
constexpr size_t kMostValueBytes = 1 << 30;

bool is_number_or_time(int sql_type) {
  constexpr auto kTypes = std::to_array({SQL_BIT, SQL_TINYINT, SQL_SMALLINT, SQL_INTEGER, SQL_BIGINT, SQL_DECIMAL,
                                         SQL_NUMERIC, SQL_REAL, SQL_FLOAT, SQL_DOUBLE, SQL_GUID, SQL_TYPE_DATE,
                                         SQL_TYPE_TIME, SQL_TYPE_TIMESTAMP, kTimeWithFraction, kTimestampWithOffset});
  return std::ranges::contains(kTypes, sql_type);
}

template <class Number>
Number number_at(std::string_view raw) {
  Number number{};
  std::memcpy(&number, raw.data(), std::min(sizeof number, raw.size()));
  return number;
}

// `2026-01-05 08:30:00.1234567 -07:00`. The fraction is kept as it is written.
void append_in_utc(std::string& out, std::string_view text) {
  constexpr size_t kSecondsEnd = std::string_view("2026-01-05 08:30:00").size();
  const size_t zone = text.rfind(' ');
  const std::optional<Timestamp> instant =
      zone >= kSecondsEnd && zone < text.size()
          ? parse_timestamp(std::format("{}{}", text.substr(0, kSecondsEnd), text.substr(zone + 1)))
          : std::nullopt;
  if (!instant) refuse("The ODBC driver gave {} as a timestamp with an offset.", text);
  out += format_timestamp(*instant);
  out += text.substr(kSecondsEnd, zone - kSecondsEnd);
}

}  // namespace

int16_t Cursor::Column::c_type() const {
  switch (form) {
    case Form::wide:
      return SQL_C_WCHAR;
    case Form::bytes:
    case Form::counter:
      return SQL_C_BINARY;
    case Form::float32:
      return SQL_C_FLOAT;
    case Form::float64:
      return SQL_C_DOUBLE;
    default:
      return SQL_C_CHAR;
  }
}

size_t Cursor::Column::terminator() const { return form == Form::wide ? 2 : c_type() == SQL_C_CHAR ? 1 : 0; }

Cursor::Cursor(Statement statement, std::span<const Type> wanted) : statement_(std::move(statement)) {
  const std::vector<ResultColumn> described = statement_.columns();
  if (!wanted.empty() && wanted.size() != described.size())
    fail(ErrorKind::internal, "The ODBC driver gave {} columns for {}.", described.size(), wanted.size());
  constexpr uint32_t kAgain = SQL_GD_BLOCK | SQL_GD_BOUND | SQL_GD_ANY_COLUMN;
  can_fetch_again_ = (statement_.session().mask_info(SQL_GETDATA_EXTENSIONS) & kAgain) == kAgain;
  for (size_t i = 0; i < described.size(); ++i) {
    const int type = described[i].sql_type;
    const Form as_given = is_binary_type(type) ? Form::bytes : is_number_or_time(type) ? Form::ascii : Form::wide;
    const Form form = wanted.empty() ? as_given : form_of(type, wanted[i]);
    columns_.push_back(
        {described[i].name, form, wanted.empty() || wanted[i] == Type::string, room_for(described[i], form)});
  }
  if (!wanted.empty() && !std::ranges::contains(columns_, size_t{0}, &Column::room)) bind();
}

Cursor::Form Cursor::form_of(int sql_type, Type wanted) {
  if (sql_type == kTimestampWithOffset) return Form::instant;
  switch (wanted) {
    case Type::binary:
      return Form::bytes;
    // Drivers round these when they print them.
    case Type::float32:
      return Form::float32;
    case Type::float64:
      return Form::float64;
    case Type::int64:
      return is_binary_type(sql_type) ? Form::counter : Form::ascii;
    case Type::string:
      return is_number_or_time(sql_type) ? Form::ascii : Form::wide;
    default:
      return Form::ascii;
  }
}

size_t Cursor::room_for(const ResultColumn& described, Form form) const {
  if (form == Form::float32) return sizeof(float);
  if (form == Form::float64) return sizeof(double);
  if (described.size > kLongestBoundValue) return 0;
  const auto size = static_cast<size_t>(std::max<int64_t>(described.size, 0));
  if (is_number_or_time(described.sql_type)) return kRoomForNumberOrTime + size;
  constexpr auto kSized = std::to_array({SQL_CHAR, SQL_VARCHAR, SQL_WCHAR, SQL_WVARCHAR, SQL_BINARY, SQL_VARBINARY});
  const bool is_safe = can_fetch_again_ || statement_.session().settings().enforces_lengths;
  if (size == 0 || !is_safe || !std::ranges::contains(kSized, described.sql_type)) return 0;
  return form == Form::wide ? (size + 1) * 2 : size + 1;
}

void Cursor::bind() {
  size_t row_bytes = 0;
  for (const Column& column : columns_) row_bytes += column.room + sizeof(SQLLEN);
  const size_t rows = std::clamp<size_t>(kBoundBytes / row_bytes, 1, kMostBoundRows);
  if (!SQL_SUCCEEDED(SQLSetStmtAttrW(statement_.raw(), SQL_ATTR_ROW_ARRAY_SIZE, std::bit_cast<SQLPOINTER>(rows), 0)))
    return;
  statement_.check(SQLSetStmtAttrW(statement_.raw(), SQL_ATTR_ROWS_FETCHED_PTR, &fetched_, 0));
  for (int number = 0; Column& column : columns_) {
    column.values.resize(rows * column.room);
    column.lengths.resize(rows);
    statement_.check(SQLBindCol(statement_.raw(), ++number, column.c_type(), column.values.data(),
                                static_cast<SQLLEN>(column.room), column.lengths.data()));
  }
  is_bound_ = true;
}

bool Cursor::fetch() {
  row_ = 0;
  fetched_ = is_bound_ ? 0 : 1;
  has_ended_ = has_ended_ || !statement_.check(SQLFetch(statement_.raw())) || fetched_ == 0;
  if (has_ended_) fetched_ = 0;
  return !has_ended_;
}

bool Cursor::add_row(RowBlock& block) {
  if (row_ == fetched_ && !fetch()) return false;
  for (size_t i = 0; i < columns_.size(); ++i) is_bound_ ? add_bound(block, i) : add_in_pieces(block, i);
  ++row_;
  return true;
}

void Cursor::add_bound(RowBlock& block, size_t index) {
  const Column& column = columns_[index];
  const int64_t length = column.lengths[row_];
  if (length == SQL_NULL_DATA) return block.add_null();
  const char* value = column.values.data() + (row_ * column.room);
  if (column.form == Form::float32 || column.form == Form::float64)
    return add_value(block, column, {value, column.room});
  if (length >= 0 && length + column.terminator() <= column.room)
    return add_value(block, column, {value, static_cast<size_t>(length)});
  if (!can_fetch_again_) {
    refuse("A value of {} is longer than the ODBC driver said it could be. Cast it to a long text type in a QUERY.",
           column.name);
  }
  statement_.check(SQLSetPos(statement_.raw(), row_ + 1, SQL_POSITION, SQL_LOCK_NO_CHANGE));
  add_in_pieces(block, index);
}

void Cursor::add_in_pieces(RowBlock& block, size_t index) {
  const Column& column = columns_[index];
  size_t size = 0;
  for (size_t room = kFirstPieceBytes; size < kMostValueBytes; room = std::max(room, size)) {
    if (value_.size() < size + room + column.terminator()) value_.resize(size + room + column.terminator());
    SQLLEN length = 0;
    const bool has_data =
        statement_.check(SQLGetData(statement_.raw(), index + 1, column.c_type(), value_.data() + size,
                                    static_cast<SQLLEN>(room + column.terminator()), &length));
    if (has_data && length == SQL_NULL_DATA) return block.add_null();
    if (!has_data) return add_value(block, column, {value_.data(), size});
    if (length >= 0 && std::cmp_less_equal(length, room))
      return add_value(block, column, {value_.data(), size + length});
    size += room;
  }
  refuse("A value of {} has more than a gigabyte. Leave the column out with COLUMN_EXCLUDE_LIST.", column.name);
}

void Cursor::add_value(RowBlock& block, const Column& column, std::string_view raw) {
  const size_t start = block.bytes.size();
  switch (column.form) {
    case Form::wide:
      append_narrow(block.bytes, {reinterpret_cast<const uint16_t*>(raw.data()), raw.size() / 2});
      break;
    case Form::counter:
      append_number(block.bytes, std::byteswap(number_at<uint64_t>(raw)));
      break;
    case Form::instant:
      append_in_utc(block.bytes, raw);
      if (column.is_string) block.bytes += "+00:00";
      break;
    case Form::float32:
      append_number(block.bytes, number_at<float>(raw));
      break;
    case Form::float64:
      append_number(block.bytes, number_at<double>(raw));
      break;
    default:
      block.bytes += raw;
  }
  block.add_from(start);
}

std::vector<Row> all_rows(Statement statement) {
  Cursor cursor(std::move(statement));
  std::vector<Row> rows;
  for (RowBlock block; cursor.add_row(block); block.bytes.clear(), block.cells.clear()) {
    Row& row = rows.emplace_back();
    for (const Cell cell : block.cells) row.emplace_back(block.text(cell).value_or(""));
  }
  return rows;
}

Row ask(Session& session, const std::string& sql) {
  std::vector<Row> rows = all_rows({session, sql});
  if (rows.empty()) refuse("{} gave no row for: {}", session.settings().location, sql);
  return std::move(rows[0]);
}

int64_t integer_in(const std::string& text) {
  int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

}  // namespace freshet::connectors::odbc
