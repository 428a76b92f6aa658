// Holds the rows of one sink until all have come: in memory, and past a limit in scratch files.
#pragma once

#include <arrow/type_fwd.h>

#include <filesystem>
#include <vector>

#include "formats/arrow_schema.h"

namespace freshet::connectors {

class RowSpool {
 public:
  // Rows with the same columns.
  struct Segment {
    Fields fields;
    std::vector<Batch> batches;
  };

  RowSpool(std::filesystem::path scratch, size_t memory) : scratch_(std::move(scratch)), memory_(memory) {}

  void set_fields(Fields fields) { segments_.push_back({std::move(fields)}); }
  void add(const Batch& batch);

  // Batches that were spilled are mapped from files, which vanish with them.
  std::vector<Segment> take() { return std::move(segments_); }

 private:
  void spill();

  std::filesystem::path scratch_;
  size_t memory_;
  std::vector<Segment> segments_;
  std::vector<std::pair<size_t, size_t>> held_;  // The segment and place of each batch that is in memory.
  size_t held_bytes_ = 0;
};

}  // namespace freshet::connectors
