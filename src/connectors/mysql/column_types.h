// What MySQL's types become. The catalog, a query and the binlog all go through `column_of`, and so agree.
#pragma once

#include <string>
#include <string_view>

#include "connectors/databases/number_text.h"
#include "connectors/databases/source_table.h"

namespace freshet::connectors::mysql {

// The numbers by which the protocol and the binlog know types.
enum class TypeCode : uint8_t {
  tiny = 1,
  small = 2,
  integer = 3,
  real = 4,
  double_real = 5,
  old_timestamp = 7,
  big = 8,
  medium = 9,
  date = 10,
  old_time = 11,
  old_datetime = 12,
  year = 13,
  varchar = 15,
  bit = 16,
  timestamp = 17,
  datetime = 18,
  time = 19,
  vector = 242,
  json = 245,
  decimal = 246,
  enumeration = 247,
  set = 248,
  blob = 252,
  fixed_char = 254,
  geometry = 255,
};

constexpr unsigned kBinaryCollation = 63;

struct CodedType {
  TypeCode code = TypeCode::blob;
  unsigned size = 0;   // A decimal's digits, a BIT's bits, or the most bytes of a CHAR or VARCHAR.
  unsigned scale = 0;  // Digits after the point.
  bool is_unsigned = false;
  unsigned collation = 0;
};

// As the catalog would write it, but without the sizes that `column_of` does not look at.
std::string native_type_of(const CodedType& type);

// `native_type` is as in `bigint unsigned` or `decimal(10,2)`.
SourceColumn column_of(const std::string& name, const std::string& native_type);

// SQL that gives all of the value as text.
std::string selection_of(const SourceColumn& column);
std::string literal_of(const SourceColumn& column, std::string_view text);

}  // namespace freshet::connectors::mysql
