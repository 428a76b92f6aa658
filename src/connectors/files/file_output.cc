#include "connectors/files/file_output.h"

#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <arrow/util/compression.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/failpoint.h"
#include "base/text.h"
#include "connectors/locations.h"
#include "connectors/option_values.h"
#include "formats/arrow_tape.h"
#include "formats/json/json_writer.h"
#include "formats/parquet/parquet_writer.h"
#include "storage/url.h"

namespace freshet::connectors {

class FileOutput::Encoder {
 public:
  virtual ~Encoder() = default;
  virtual void write(const arrow::RecordBatch& batch) = 0;
  // Returns the rows written.
  virtual int64_t finish() = 0;
};

namespace {

constexpr size_t kOutputRowGroupBytes = 64 << 20;

std::string output_format(const sql::Options& options) { return options.group("FILE_FORMAT").keyword("TYPE"); }

class ParquetEncoder final : public FileOutput::Encoder {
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
class TextEncoder final : public FileOutput::Encoder {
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

std::string output_extension(const sql::Options& options) {
  const std::string format = output_format(options);
  const std::string compression = format == "PARQUET" ? "" : options.keyword("COMPRESSION");
  return "." + to_lower(format) + (compression == "GZIP" ? ".gz" : compression == "ZSTD" ? ".zst" : "");
}

void sync_and_rename(const std::filesystem::path& from, const std::filesystem::path& to, std::error_code& error) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(from.c_str(), "rb"), std::fclose);
  if (!file || fsync(fileno(file.get())) != 0) refuse("Cannot write {}: {}.", from.string(), std::strerror(errno));
  std::filesystem::rename(from, to, error);
}

// Across file systems the file is first copied under a hidden name, which a retry uses again.
void move_whole(const std::filesystem::path& staged, const std::filesystem::path& path) {
  std::error_code error;
  sync_and_rename(staged, path, error);
  if (error == std::errc::cross_device_link) {
    const std::filesystem::path hidden = path.parent_path() / std::format(".{}.partial", path.filename().string());
    std::filesystem::copy_file(staged, hidden, std::filesystem::copy_options::overwrite_existing, error);
    if (!error) sync_and_rename(hidden, path, error);
  }
  if (error) refuse("Cannot write {}: {}.", path.string(), error.message());
}

}  // namespace

const sql::OptionTable& file_output_options() {
  using sql::OptionType;
  static const sql::OptionTable delimited{
      {.name = "HEADERLESS", .type = OptionType::boolean, .description = "Leaves out the line of column names."},
      {.name = "ESCAPE_FORMULAS",
       .type = OptionType::boolean,
       .description = "Puts ' before text that a spreadsheet would take for a formula."}};
  static const sql::OptionTable table{
      {.name = "LOCATION", .in_source_clause = true, .description = "The folder to write to."},
      {.name = "BUCKET",
       .in_source_clause = true,
       .description = "With PREFIX, the older spelling of LOCATION for S3."},
      {.name = "PREFIX", .in_source_clause = true, .description = "The folder within BUCKET."},
      {.name = "FILE_FORMAT",
       .type = OptionType::group,
       .variants = {{"CSV",
                     sql::OptionTable{
                         {.name = "DELIMITER", .default_value = "','", .description = "What separates values."}} +
                         delimited},
                    {"TSV", delimited},
                    {"JSON"},
                    {"PARQUET"}},
       .required = true,
       .description = "JSON is one object a line."},
      {.name = "COMPRESSION",
       .type = OptionType::keyword,
       .keywords = {"NONE", "GZIP", "SNAPPY", "ZSTD"},
       .default_value = "NONE",
       .description = "SNAPPY is for Parquet alone."},
      {.name = "DATE_PATTERN",
       .default_value = "'yyyy/MM/dd/HH/mm'",
       .description = "The folder of a window's rows, made from the window's end."},
      {.name = "OUTPUT_OFFSET",
       .type = OptionType::duration,
       .minimum = std::numeric_limits<int64_t>::min(),
       .description = "Is added to that time, and may be negative."},
  };
  return table;
}

sql::OptionList resolve_file_output(const std::string& kind, const sql::Options& options,
                                    const std::filesystem::path& folder) {
  const std::string format = output_format(options);
  if (options.keyword("COMPRESSION") == "SNAPPY" && format != "PARQUET") {
    sql::refuse_at(options.location("COMPRESSION"), "{} files take GZIP or ZSTD.", format);
  }
  if (format == "CSV") {
    const std::string delimiter = options.group("FILE_FORMAT").string("DELIMITER");
    if (delimiter.empty() || delimiter.find_first_of("\"\r\n") != std::string::npos) {
      sql::refuse_at(options.location("FILE_FORMAT"), "DELIMITER cannot be empty, or have a quote or a line break.");
    }
  }
  sql::at(options.location("DATE_PATTERN"), [&] { DatePattern(options.string("DATE_PATTERN")); });
  if (options.has("LOCATION") == options.has("BUCKET") || (options.has("PREFIX") && !options.has("BUCKET"))) {
    refuse("Say where the files go: write LOCATION{}.", kind == "S3" ? ", or else BUCKET and PREFIX" : "");
  }
  sql::OptionList list = options.list();
  const auto location = std::ranges::find(list, "LOCATION", &sql::Option::name);
  if (location != list.end() && std::holds_alternative<sql::Reference>(location->value.data)) return list;
  if (storage::is_s3_url(file_output_location(options)) != (kind == "S3")) {
    sql::refuse_at(options.location("LOCATION"),
                   "INSERT INTO S3 takes s3://bucket/prefix, and INSERT INTO FILES a local folder.");
  }
  if (kind != "S3") location->value.data = absolute_location(options.string("LOCATION"), folder);
  return list;
}

std::string file_output_location(const sql::Options& options) {
  std::string location = options.has("LOCATION")
                             ? options.string("LOCATION")
                             : storage::join_url("s3://" + options.string("BUCKET"), text_option(options, "PREFIX"));
  return location.ends_with('/') ? location : location + "/";
}

FileOutput::FileOutput(const sql::Options& options, std::shared_ptr<storage::ObjectStore> store,
                       std::filesystem::path scratch, std::string name, Fields fields)
    : options_(options),
      folders_(options.string("DATE_PATTERN")),
      location_(url_of(file_output_location(options))),
      store_(std::move(store)),
      scratch_(std::move(scratch)),
      name_(std::move(name) + output_extension(options)),
      fields_(std::move(fields)) {}

FileOutput::~FileOutput() = default;

void FileOutput::write(Timestamp window_end, const Batch& batch) {
  if (options_.has("OUTPUT_OFFSET")) window_end += options_.duration("OUTPUT_OFFSET");
  std::string url = storage::join_url(storage::join_url(location_, folders_.format(window_end)), name_);
  if (files_.empty() || files_.back().url != url) {
    close();
    const File& file = files_.emplace_back(scratch_ / std::format("output-{}", files_.size()), std::move(url));
    std::filesystem::remove(file.staged);
    if (output_format(options_) == "PARQUET") {
      encoder_ = std::make_unique<ParquetEncoder>(file.staged, fields_, options_.keyword("COMPRESSION"));
    } else {
      encoder_ = std::make_unique<TextEncoder>(file.staged, fields_, options_);
    }
  }
  encoder_->write(*batch);
}

int64_t FileOutput::close() {
  if (encoder_) rows_ += std::exchange(encoder_, nullptr)->finish();
  return rows_;
}

void FileOutput::publish() {
  for (auto& [staged, url] : files_) {
    failpoint("output.before_publish");
    if (!storage::is_s3_url(url)) {
      const std::filesystem::path path = store_->staging_path(url, scratch_);
      move_whole(staged, path);
      staged = path;
    }
    store_->publish(staged, url);
    failpoint("output.after_publish");
  }
}

}  // namespace freshet::connectors
