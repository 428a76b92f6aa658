// What leads to code that no target is for: Parquet files, Hudi's commits, DuckDB and the AWS SDK.
#include <openssl/evp.h>

#include "aws/encoding.h"
#include "engine/database.h"
#include "formats/parquet/parquet_reader.h"
#include "hudi/commit_metadata.h"
#include "iceberg/file_scan.h"
#include "sql/printer.h"

namespace freshet {

std::unique_ptr<FileReader> open_parquet(const std::shared_ptr<storage::ObjectReader>& /*object*/,
                                         const ReadOptions& /*options*/) {
  refuse("Parquet is not fuzzed.");
}

iceberg::FileScan::FileScan(storage::ObjectStore& /*store*/, const storage::ObjectInfo& /*file*/,
                            const Fields& /*projection*/, const ColumnHints& /*hints*/) {
  refuse("Parquet is not fuzzed.");
}

iceberg::NextBatch iceberg::FileScan::read_all() const { return {}; }

// No commit names a file.
std::shared_ptr<const hudi::CommitMetadata> hudi::read_commit(const Table& /*table*/, const Instant& /*instant*/) {
  return std::make_shared<CommitMetadata>();
}

std::string engine::quote_name(std::string_view name) { return sql::quote_name(name); }
std::string engine::quote_text(std::string_view text) { return sql::quote_string(text); }

std::string aws::md5_of(std::string_view bytes) {
  std::string digest(16, '\0');
  EVP_Digest(bytes.data(), bytes.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr, EVP_md5(), nullptr);
  return digest;
}

}  // namespace freshet
