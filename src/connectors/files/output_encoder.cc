#include "connectors/files/output_encoder.h"

#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <arrow/util/compression.h>

#include <utility>

#include "base/text.h"
#include "formats/arrow_schema.h"
#include "formats/arrow_tape.h"
#include "formats/json/json_writer.h"
#include "formats/parquet/parquet_writer.h"

namespace freshet::connectors {
namespace {

constexpr size_t kOutputRowGroupBytes = 64 << 20;

class ParquetEncoder final : public OutputEncoder {
 public:
  ParquetEncoder(const std::filesystem::path& path, const Fields& fields, const std::string& compression)
      : writer_(path, fields,
                compression == "ZSTD"     ? ParquetCodec::zstd
                : compression == "GZIP"   ? ParquetCodec::gzip
                : compression == "SNAPPY" ? ParquetCodec::snappy
                                          : ParquetCodec::none) {}

  void write(const arrow::RecordBatch& batch) override {
    writer_.write(batch);
    if (writer_.buffered_bytes() >= kOutputRowGroupBytes) writer_.flush();
  }

  int64_t finish() override {
    const UnsealedParquet file = writer_.finish();
    return seal(file, file.fields).rows;
  }

 private:
  ParquetWriter writer_;
};

// JSON Lines, or CSV with null as nothing and empty text as "".
class TextEncoder final : public OutputEncoder {
 public:
  TextEncoder(const std::filesystem::path& path, const Fields& fields, const sql::Options& options)
      : fields_(fields), stream_(unwrap(arrow::io::FileOutputStream::Open(path), ErrorKind::user)) {
    if (const std::string compression = options.keyword("COMPRESSION"); compression != "NONE") {
      codec_ = unwrap(
          arrow::util::Codec::Create(compression == "GZIP" ? arrow::Compression::GZIP : arrow::Compression::ZSTD));
      stream_ = unwrap(arrow::io::CompressedOutputStream::Make(codec_.get(), stream_));
    }
    if (output_format(options) == "JSON") return;
    const sql::Options format = options.group("FILE_FORMAT");
    delimiter_ = output_format(options) == "TSV" ? "\t" : format.string("DELIMITER");
    escapes_formulas_ = format.boolean("ESCAPE_FORMULAS");
    if (format.boolean("HEADERLESS")) return;
    for (const Field& field : fields) add_cell(field.name, true, &field == &fields.back());
  }

  void write(const arrow::RecordBatch& batch) override {
    const std::vector<ArrowValues> columns(batch.columns().begin(), batch.columns().end());
    Tape tape;
    for (int64_t row = 0; row < batch.num_rows(); ++row, ++rows_) {
      tape.clear();
      tape.open(Kind::record, {});
      for (size_t i = 0; i < columns.size(); ++i) {
        const Problem problem = columns[i].append(tape, fields_[i].name, row);
        if (!problem.empty()) refuse("The column {} cannot be written. {}", fields_[i].name, problem);
      }
      tape.close(0);
      add_row(tape[0]);
    }
    check(stream_->Write(std::exchange(text_, {})), ErrorKind::user);
  }

  int64_t finish() override {
    check(stream_->Close(), ErrorKind::user);
    return rows_;
  }

 private:
  void add_row(const Token& record) {
    if (delimiter_.empty()) {
      append_json(text_, record);
      text_ += '\n';
      return;
    }
    for (const Token* value = record.first(); value != record.next(); value = value->next()) {
      add_cell(value->kind == Kind::null ? "" : to_text(*value), value->kind == Kind::string,
               value->next() == record.next());
    }
  }

  void add_cell(std::string cell, bool is_text, bool is_last) {
    if (is_text && escapes_formulas_ && cell.find_first_of("=+-@\t\r") == 0) cell.insert(0, "'");
    if ((is_text && cell.empty()) || cell.contains(delimiter_) || cell.find_first_of("\"\r\n") != std::string::npos) {
      text_ += '"';
      for (const char c : cell) text_.append(c == '"' ? 2 : 1, c);
      text_ += '"';
    } else {
      text_ += cell;
    }
    text_ += is_last ? "\n" : delimiter_;
  }

  const Fields& fields_;
  std::unique_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::io::OutputStream> stream_;
  std::string delimiter_;  // Empty for JSON.
  bool escapes_formulas_ = false;
  std::string text_;
  int64_t rows_ = 0;
};

}  // namespace

std::unique_ptr<OutputEncoder> open_output_encoder(const std::filesystem::path& path, const Fields& fields,
                                                   const sql::Options& options) {
  if (output_format(options) != "PARQUET") return std::make_unique<TextEncoder>(path, fields, options);
  return std::make_unique<ParquetEncoder>(path, fields, options.keyword("COMPRESSION"));
}

std::string output_format(const sql::Options& options) { return options.group("FILE_FORMAT").keyword("TYPE"); }

std::string output_extension(const sql::Options& options) {
  const std::string format = output_format(options);
  const std::string compression = format == "PARQUET" ? "" : options.keyword("COMPRESSION");
  return "." + to_lower(format) + (compression == "GZIP" ? ".gz" : compression == "ZSTD" ? ".zst" : "");
}

}  // namespace freshet::connectors
