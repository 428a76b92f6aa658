#include "formats/arrow_stream.h"

#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>

namespace freshet {

std::string to_arrow_stream(const arrow::RecordBatch& batch) {
  const auto bytes = unwrap(arrow::io::BufferOutputStream::Create());
  const auto writer = unwrap(arrow::ipc::MakeStreamWriter(bytes, batch.schema()));
  check(writer->WriteRecordBatch(batch));
  check(writer->Close());
  return unwrap(bytes->Finish())->ToString();
}

std::vector<Batch> from_arrow_stream(std::string bytes) {
  const auto input = std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(bytes)));
  arrow::ipc::IpcReadOptions options;
  options.use_threads = false;
  return unwrap(unwrap(arrow::ipc::RecordBatchStreamReader::Open(input, options))->ToRecordBatches());
}

}  // namespace freshet
