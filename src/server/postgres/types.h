// Freshet's types as PostgreSQL's. Nested values are `json`.
#pragma once

#include <cstdint>
#include <string_view>

namespace freshet::server::postgres {

// NOLINTNEXTLINE(performance-enum-size): clients send any number.
enum class Oid : uint32_t {
  unspecified = 0,
  boolean = 16,
  bytea = 17,
  name = 19,
  int8 = 20,
  int2 = 21,
  int4 = 23,
  text = 25,
  oid = 26,
  json = 114,
  float4 = 700,
  float8 = 701,
  unknown = 705,
  bpchar = 1042,
  varchar = 1043,
  date = 1082,
  time = 1083,
  timestamp = 1114,
  timestamptz = 1184,
  interval = 1186,
  numeric = 1700,
  uuid = 2950,
  jsonb = 3802,
};

// The days and microseconds of binary values count from 2000.
constexpr int32_t kEpochDays = 10'957;
constexpr int64_t kMicrosPerDay = 86'400'000'000;

struct WireType {
  Oid oid = Oid::text;
  int16_t size = -1;
  int32_t modifier = -1;
};

// Takes Freshet's spelling or DuckDB's, which give the same for the same column.
WireType wire_type(std::string_view type);

}  // namespace freshet::server::postgres
