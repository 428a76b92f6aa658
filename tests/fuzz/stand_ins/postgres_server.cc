// A PostgreSQL server whose every query gives one row of `t`.
#include "connectors/postgres/catalog.h"
#include "connectors/postgres/values.h"

namespace freshet::connectors::postgres {

Reply::Reply(pg_result* result) : result_(result, nullptr) {}
int Reply::rows() const { return 1; }
bool Reply::is_null(int /*row*/, int /*column*/) const { return false; }
std::string Reply::text(int /*row*/, int /*column*/) const { return "t"; }

Client::Client(const Settings& /*settings*/, Use /*use*/) : connection_(nullptr, nullptr) {}
Reply Client::run(const std::string& /*sql*/) { return Reply(nullptr); }
Reply Client::run(const std::string& /*sql*/, const std::vector<std::string>& /*parameters*/) { return Reply(nullptr); }

std::vector<SourceColumn> describe_columns(Client& /*client*/, const std::vector<TypedName>& columns) {
  // A type's oid is its place here, as in seeds/replication.py.
  static const std::vector<SourceColumn> types = [] {
    std::vector<SourceColumn> all;
    for (const char* type : {"integer", "boolean", "real", "double precision", "numeric(38,10)", "date",
                             "time without time zone", "timestamp(3) without time zone", "timestamp with time zone",
                             "bytea", "text", "jsonb", "integer[]", "text[]", "boolean[]", "jsonb[]", "box[]"})
      all.push_back(column_of("c", type));
    return all;
  }();
  return {std::from_range,
          columns | std::views::transform([](const TypedName& column) { return types[column.type % types.size()]; })};
}

std::string qualified_name(const SourceTable& table) { return table.name; }

}  // namespace freshet::connectors::postgres
