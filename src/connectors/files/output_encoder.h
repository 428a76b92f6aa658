// Writes rows to one local file, as FILE_FORMAT and COMPRESSION say.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "formats/field.h"
#include "sql/options.h"

namespace freshet::connectors {

class OutputEncoder {
 public:
  virtual ~OutputEncoder() = default;
  virtual void write(const arrow::RecordBatch& batch) = 0;
  // Returns the rows written.
  virtual int64_t finish() = 0;
};

// The fields must outlive it.
std::unique_ptr<OutputEncoder> open_output_encoder(const std::filesystem::path& path, const Fields& fields,
                                                   const sql::Options& options);

// The TYPE of FILE_FORMAT.
std::string output_format(const sql::Options& options);

// `.csv.gz`
std::string output_extension(const sql::Options& options);

}  // namespace freshet::connectors
