#include "connectors/sql_targets/dialect.h"

#include <xxhash.h>

#include "base/log.h"
#include "base/text.h"
#include "base/time.h"
#include "sql/printer.h"

namespace freshet::connectors::sql_targets {

std::string quote(std::string_view name) { return sql::quote_name(name); }

std::string quote(const TableName& table) { return quote(table.schema) + "." + quote(table.table); }

std::string quote_all(std::span<const std::string> names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ", ") + quote(name);
  return text;
}

std::string shortened(const std::string& name, size_t bytes) {
  if (name.size() <= bytes) return name;
  const std::string suffix = std::format("_{:08x}", XXH32(name.data(), name.size(), 0));
  return std::string(utf8_prefix(name, bytes - suffix.size())) + suffix;
}

void limit_times(TableColumn& column, int first_year, int last_year, int digits) {
  using namespace std::chrono;
  const Type type = column.field.type;
  const sys_days first = year(first_year) / January / 1;
  const sys_days last = year(last_year) / December / 31;
  Capacity& capacity = column.capacity;
  if (type == Type::date) {
    capacity.least = to_days(first);
    capacity.greatest = to_days(last);
  } else if (type == Type::timestamp || type == Type::timestamptz) {
    capacity.least = to_micros(first);
    capacity.greatest = to_micros(last + days(1)) - 1;
  }
  if (type != Type::time && type != Type::timestamp && type != Type::timestamptz) return;
  for (; digits < 6; ++digits) capacity.step *= 10;
}

Transaction::Transaction(Dialect& dialect) : dialect_(dialect) { dialect.execute("BEGIN"); }

Transaction::~Transaction() {
  try {
    if (is_open_) dialect_.execute("ROLLBACK");
  } catch (const Error& error) {
    log_warning(std::format("A transaction is left for the target to roll back. {}", error.what()));
  }
}

void Transaction::commit() {
  is_open_ = false;
  try {
    dialect_.execute("COMMIT");
  } catch (const Error& error) {
    fail(ErrorKind::outcome_unknown, "COMMIT was not confirmed. {}", error.what());
  }
}

}  // namespace freshet::connectors::sql_targets
