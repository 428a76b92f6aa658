// The values that decide which version of a record wins.
#pragma once

#include <arrow/array.h>

#include <string>
#include <vector>

#include "formats/arrow_schema.h"
#include "formats/avro/binary.h"
#include "hudi/schema.h"

namespace freshet::hudi {

// A tag for the kind of value, and then bytes that sort as the values do. Empty where there is no value.
using OrderingValue = std::string;

// Whether a record keeps its place against a later one. Ties go to the later, as do values that cannot be compared.
inline bool outranks(const OrderingValue& earlier, const OrderingValue& later) {
  return !earlier.empty() && !later.empty() && earlier[0] == later[0] && earlier > later;
}

// The ordering fields of a table. There are none if the later write always wins.
std::vector<FieldId> ordering_fields(const Config& config, const Schema& schema);

class OrderingColumns {
 public:
  OrderingColumns(const arrow::RecordBatch& batch, const Fields& fields, const std::vector<FieldId>& ids);

  OrderingValue at(int64_t row) const;

 private:
  std::vector<std::shared_ptr<arrow::Array>> columns_;
};

// That of a record in a delete block. Empty if the delete applies whatever it meets.
OrderingValue read_delete_ordering(avro::Decoder& in, const Config& config, const Schema& schema);

}  // namespace freshet::hudi
