#include "connectors/sql_targets/copy_text.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_decimal.h>
#include <arrow/array/data.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <arrow/util/bit_util.h>

#include <array>
#include <cmath>

#include "base/time.h"
#include "connectors/databases/number_text.h"
#include "formats/json/json_writer.h"

namespace freshet::connectors::sql_targets {
namespace {

template <class Real>
void append_real(std::string& out, Real number) {
  std::isnan(number) ? void(out += "NaN") : append_number(out, number);
}

// Only a system column can have a NUL here, since the shredder rejects the others.
void append_escaped(std::string& out, std::string_view text) {
  constexpr std::string_view kSpecial("\\\t\n\r\0", 5);
  constexpr std::array kEscapes = {"\\\\", "\\t", "\\n", "\\r", "\uFFFD"};
  const auto is_special = [&](char c) { return c == '\\' || (c <= '\r' && kSpecial.contains(c)); };
  while (true) {
    const size_t plain = std::ranges::find_if(text, is_special) - text.begin();
    out += text.substr(0, plain);
    if (plain == text.size()) return;
    out += kEscapes[kSpecial.find(text[plain])];
    text.remove_prefix(plain + 1);
  }
}

void append_hex(std::string& out, std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  for (const unsigned char byte : bytes) (out += kDigits[byte >> 4]) += kDigits[byte & 15];
}

// The session's zone is UTC. PostgreSQL has no year 0.
void append_time(std::string& out, Timestamp time, bool has_clock) {
  using namespace std::chrono;
  const sys_days day = floor<days>(time);
  const year_month_day date(day);
  const int year = static_cast<int>(date.year());
  std::format_to(std::back_inserter(out), "{:04}-{:02}-{:02}", year > 0 ? year : 1 - year,
                 static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
  if (has_clock) {
    const hh_mm_ss clock(time - day);
    std::format_to(std::back_inserter(out), " {:02}:{:02}:{:02}.{:06}", clock.hours().count(), clock.minutes().count(),
                   clock.seconds().count(), clock.subseconds().count());
  }
  if (year <= 0) out += " BC";
}

void append_cell(std::string& out, Type type, const arrow::Array& array, int64_t row) {
  const arrow::ArrayData& data = *array.data();
  switch (type) {
    case Type::boolean:
      return out.push_back(arrow::bit_util::GetBit(data.buffers[1]->data(), data.offset + row) ? 't' : 'f');
    case Type::int32:
      return append_number(out, data.GetValues<int32_t>(1)[row]);
    case Type::int64:
      return append_number(out, data.GetValues<int64_t>(1)[row]);
    case Type::float32:
      return append_real(out, data.GetValues<float>(1)[row]);
    case Type::float64:
      return append_real(out, data.GetValues<double>(1)[row]);
    case Type::decimal:
      return void(out += static_cast<const arrow::Decimal128Array&>(array).FormatValue(row));
    case Type::date:
      return append_time(out, std::chrono::sys_days(std::chrono::days(data.GetValues<int32_t>(1)[row])), false);
    case Type::time:
      return void(out += to_text({.integer = data.GetValues<int64_t>(1)[row], .kind = Kind::time}));
    case Type::timestamp:
    case Type::timestamptz:
      return append_time(out, from_micros(data.GetValues<int64_t>(1)[row]), true);
    case Type::string:
      return append_escaped(out, static_cast<const arrow::BinaryArray&>(array).GetView(row));
    case Type::binary:
      return append_hex(out += "\\\\x", static_cast<const arrow::BinaryArray&>(array).GetView(row));
    case Type::uuid:
      return append_hex(out, static_cast<const arrow::FixedSizeBinaryArray&>(array).GetView(row));
    default:
      fail(ErrorKind::internal, "A column of PostgreSQL was shredded as a type that it cannot have.");
  }
}

class CopyTextFile final : public RowFile {
 public:
  CopyTextFile(const std::filesystem::path& path, Fields fields)
      : file_(unwrap(arrow::io::FileOutputStream::Open(path.string()), ErrorKind::user)), fields_(std::move(fields)) {}

  void write(const arrow::RecordBatch& batch) override {
    const arrow::ArrayVector& columns = batch.columns();
    text_.clear();
    for (int64_t row = 0; row < batch.num_rows(); ++row) {
      for (size_t i = 0; i < columns.size(); ++i) {
        if (i > 0) text_ += '\t';
        columns[i]->IsNull(row) ? void(text_ += "\\N") : append_cell(text_, fields_[i].type, *columns[i], row);
      }
      text_ += '\n';
    }
    check(file_->Write(text_.data(), std::ssize(text_)), ErrorKind::user);
    bytes_ += std::ssize(text_);
  }

  int64_t bytes() const override { return bytes_; }
  void close() override { check(file_->Close(), ErrorKind::user); }

 private:
  std::shared_ptr<arrow::io::FileOutputStream> file_;
  Fields fields_;
  std::string text_;
  int64_t bytes_ = 0;
};

}  // namespace

std::unique_ptr<RowFile> copy_text_file(const std::filesystem::path& path, Fields fields) {
  return std::make_unique<CopyTextFile>(path, std::move(fields));
}

}  // namespace freshet::connectors::sql_targets
