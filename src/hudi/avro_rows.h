// The records of a log's Avro blocks, to and from Arrow.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string_view>

#include "formats/arrow_schema.h"
#include "formats/avro/binary.h"
#include "formats/avro/schema.h"

namespace freshet::hudi {

// Finds fields by name, in any case. Those that the records lack are null, and narrower types are widened.
class RowDecoder {
 public:
  // The type must outlive it. Refuses one whose values a field cannot hold.
  RowDecoder(const avro::Node& record, const Fields& projection);
  ~RowDecoder();

  void add(std::string_view datum);
  // The rows since the last call. Refuses values that their types do not allow.
  Batch flush();

 private:
  struct Step;

  std::shared_ptr<arrow::Schema> schema_;
  std::unique_ptr<arrow::ArrayBuilder> builder_;
  std::unique_ptr<Step> root_;
};

// A long of ticks. Refuses one that is too large.
int64_t read_micros(avro::Decoder& in, int64_t micros_per_tick);

// `column` has the type of the field that stands for `type`. Refuses a value that the type cannot hold.
void encode_value(const avro::Node& type, const arrow::Array& column, int64_t row, avro::Encoder& out);

}  // namespace freshet::hudi
