// What a query needs of a table. Later layers supply theirs through a TableResolver.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/error.h"
#include "base/portion.h"
#include "base/time.h"
#include "formats/arrow_schema.h"
#include "formats/field.h"
#include "sql/value.h"

namespace freshet::engine {

// A value of the predicate's field. An int64_t holds an integer, a date's days, a time's or timestamp's microseconds,
// or a decimal's unscaled digits; a double holds either float, and is never NaN.
using Constant = std::variant<bool, int64_t, double, std::string>;

// A condition on a field that is neither nested itself nor inside a list or map. Strings compare by their bytes. A
// NaN in the data is greater than every constant, and -0.0 equals 0.0.
struct Predicate {
  enum class Test : uint8_t { equal, not_equal, less, less_equal, greater, greater_equal, in, is_null, is_not_null };
  FieldId field{};
  Test test = Test::equal;
  std::vector<Constant> values;  // One for a comparison, one or more for `in`.
  bool operator==(const Predicate&) const = default;
};

// A part of a scan, such as a file. Each call gives the next batch, and null at the end. Different splits are read on
// different threads at once. A split should open nothing until its first call; it is destroyed when it ends.
using Split = std::move_only_function<Batch()>;

// A time, or a snapshot's id.
using TableVersion = std::variant<Timestamp, int64_t>;

class Table {
 public:
  virtual ~Table() = default;

  // Ids are unique at all depths. Top-level names that start with `$` are left out of `*`.
  virtual const Fields& fields() const = 0;

  // `projection` is `fields()` in the same order, less the columns and record members that are not needed. Batches
  // have exactly `arrow_schema(projection)`; when it is empty they have only a row count. Rows that fail any of the
  // predicates may be left out, and need not be. May be called several times, from any thread, and outlives its splits.
  virtual std::vector<Split> scan(const Fields& projection, std::span<const Predicate> predicates) const = 0;

  // The portions of a scan together give each of its rows once, provided that the table is the same for all.
  virtual std::vector<Split> scan_portion(const Fields& projection, std::span<const Predicate> predicates,
                                          Portion portion) const {
    std::vector<Split> all = scan(projection, predicates);
    std::vector<Split> own;
    for (int64_t i = 0; i < std::ssize(all); ++i) {
      if (portion.has(i, std::ssize(all))) own.push_back(std::move(all[i]));
    }
    return own;
  }

  // The table as it was, with the fields that it had. Refuses a version that is not kept.
  virtual std::shared_ptr<const Table> as_of(const TableVersion& /*version*/) const {
    refuse("This table has no earlier versions to read.");
  }
};

// Takes a name of one to three parts, in lower case. Throws a `user` error for a table that does not exist.
using TableResolver = std::function<std::shared_ptr<const Table>(const sql::Path& name)>;

// Null, or a value for a boolean, int64, float64, string, or timestamp (of either kind) field.
using Datum = std::variant<std::monostate, bool, int64_t, double, std::string, Timestamp>;

// Gives fields ids that are unique at all depths.
void number_fields(Fields& fields);

// A table of rows that are already at hand. It gives the fields their ids.
std::shared_ptr<const Table> memory_table(Fields fields, const std::vector<std::vector<Datum>>& rows);

}  // namespace freshet::engine
