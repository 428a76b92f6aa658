// Batches in Arrow's streaming format.
#pragma once

#include <string>
#include <vector>

#include "formats/arrow_schema.h"

namespace freshet {

std::string to_arrow_stream(const arrow::RecordBatch& batch);
// The batches keep the bytes.
std::vector<Batch> from_arrow_stream(std::string bytes);

}  // namespace freshet
