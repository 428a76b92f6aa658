// What leads to code that no target is for: tables' data files, Hudi's commits, DuckDB and the AWS SDK.
#include <openssl/evp.h>

#include "aws/encoding.h"
#include "engine/database.h"
#include "formats/parquet/column_hints.h"
#include "hudi/commit_metadata.h"
#include "iceberg/file_scan.h"
#include "sql/printer.h"

namespace freshet {

// Files are in memory, so nothing is fetched ahead.
void expect_columns(storage::ObjectReader& /*file*/, const parquet::RowGroupMetaData& /*group*/,
                    std::span<const int> /*leaves*/) {}

iceberg::FileScan::FileScan(storage::ObjectStore& /*store*/, const storage::ObjectInfo& /*file*/,
                            const Fields& /*projection*/, const ColumnHints& /*hints*/) {
  refuse("Data files are not fuzzed.");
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
