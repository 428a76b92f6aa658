#include "server/postgres/types.h"

#include <re2/re2.h>

#include <map>

#include "base/text.h"

namespace freshet::server::postgres {
namespace {

constexpr WireType numeric(int32_t precision, int32_t scale) {
  return {Oid::numeric, -1, (precision << 16) + scale + 4};
}

}  // namespace

WireType wire_type(std::string_view type) {
  static const std::map<std::string, WireType> kByName = [] {
    const std::vector<std::pair<WireType, std::vector<std::string>>> spellings = {
        {{Oid::boolean, 1}, {"boolean"}},
        {{Oid::int4, 4}, {"int", "integer", "tinyint", "smallint", "utinyint", "usmallint"}},
        {{Oid::int8, 8}, {"bigint", "uinteger"}},
        {numeric(20, 0), {"ubigint"}},
        {numeric(38, 0), {"hugeint", "uhugeint"}},
        {{Oid::float4, 4}, {"float"}},
        {{Oid::float8, 8}, {"double"}},
        {{Oid::date, 4}, {"date"}},
        {{Oid::time, 8}, {"time", "time_ns"}},
        {{Oid::timestamp, 8}, {"timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"}},
        {{Oid::timestamptz, 8}, {"timestamptz", "timestamp with time zone"}},
        {{Oid::uuid, 16}, {"uuid"}},
        {{Oid::bytea}, {"binary", "fixed", "blob"}},
        {{Oid::json}, {"struct", "array", "list", "map"}},
    };
    std::map<std::string, WireType> all;
    for (const auto& [wire, names] : spellings) {
      for (const std::string& name : names) all[name] = wire;
    }
    return all;
  }();
  static const RE2 decimal(R"(decimal\((\d+), ?(\d+)\))");

  const std::string lower = to_lower(type);
  if (int32_t precision = 0, scale = 0; RE2::FullMatch(lower, decimal, &precision, &scale))
    return numeric(precision, scale);
  if (lower.ends_with(']')) return {Oid::json};
  const auto known = kByName.find(lower.substr(0, lower.find_first_of("(<")));
  return known == kByName.end() ? WireType() : known->second;
}

}  // namespace freshet::server::postgres
