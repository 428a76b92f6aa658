#include "connectors/hudi/row_spool.h"

#include <arrow/device.h>
#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include "base/ids.h"

namespace freshet::connectors {

void RowSpool::add(const Batch& batch) {
  if (batch->num_rows() == 0) return;
  held_.emplace_back(segments_.size() - 1, segments_.back().batches.size());
  // The caller reuses its memory for the next batch.
  segments_.back().batches.push_back(unwrap(batch->CopyTo(arrow::default_cpu_memory_manager())));
  held_bytes_ += arrow::util::TotalBufferSize(*batch);
  if (held_bytes_ > memory_) spill();
}

void RowSpool::spill() {
  std::filesystem::create_directories(scratch_);
  const auto same_segment = [](const auto& a, const auto& b) { return a.first == b.first; };
  for (const auto places : held_ | std::views::chunk_by(same_segment)) {
    const std::span batches = std::span(segments_[places[0].first].batches).subspan(places[0].second, places.size());
    const std::filesystem::path path = scratch_ / (random_uuid() + ".arrow");
    const auto file = unwrap(arrow::io::FileOutputStream::Open(path), ErrorKind::user);
    const auto writer = unwrap(arrow::ipc::MakeStreamWriter(file, batches[0]->schema()));
    for (const Batch& batch : batches) check(writer->WriteRecordBatch(*batch), ErrorKind::user);
    check(writer->Close(), ErrorKind::user);
    check(file->Close(), ErrorKind::user);
    const auto mapped = unwrap(arrow::io::MemoryMappedFile::Open(path, arrow::io::FileMode::READ), ErrorKind::user);
    const auto reader = unwrap(arrow::ipc::RecordBatchStreamReader::Open(mapped));
    for (Batch& batch : batches) batch = unwrap(reader->Next());
    std::filesystem::remove(path);
  }
  held_.clear();
  held_bytes_ = 0;
}

}  // namespace freshet::connectors
