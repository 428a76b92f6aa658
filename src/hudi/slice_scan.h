// Reads the rows of one slice.
#pragma once

#include <functional>

#include "formats/arrow_schema.h"
#include "hudi/schema.h"
#include "hudi/slices.h"

namespace freshet::hudi {

// Gives a batch of at least one row on each call, and null at the end. It serves one thread at a time.
using NextBatch = std::function<Batch()>;

enum class View : uint8_t {
  read_optimized,  // The base file alone.
  real_time,       // With the logs merged in.
};

// `projection` is any part of `schema.fields`. Batches have exactly the schema `arrow_schema(projection)`, and the rows
// come in the same order for any projection. Whatever cannot be merged is refused before the first row.
NextBatch scan_slice(const Table& table, const Schema& schema, const Slice& slice, const Fields& projection, View view);

}  // namespace freshet::hudi
