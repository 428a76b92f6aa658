#include "formats/arrow_stream.h"

#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>

#include "formats/limits.h"

namespace freshet {
namespace {

// A map takes two of Arrow's levels.
constexpr int kMostLevels = 2 * limits::kNestingDepth + 2;

}  // namespace

std::string to_arrow_stream(const arrow::RecordBatch& batch) {
  const auto bytes = unwrap(arrow::io::BufferOutputStream::Create());
  arrow::ipc::IpcWriteOptions options;
  options.max_recursion_depth = kMostLevels;
  const auto writer = unwrap(arrow::ipc::MakeStreamWriter(bytes, batch.schema(), options));
  check(writer->WriteRecordBatch(batch));
  check(writer->Close());
  return unwrap(bytes->Finish())->ToString();
}

std::vector<Batch> from_arrow_stream(std::string bytes) {
  const auto input = std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(bytes)));
  arrow::ipc::IpcReadOptions options;
  options.use_threads = false;
  options.max_recursion_depth = kMostLevels;
  return unwrap(unwrap(arrow::ipc::RecordBatchStreamReader::Open(input, options))->ToRecordBatches());
}

}  // namespace freshet
