// Option tables, and options that have been checked against one. Both are immutable and cheap to copy.
//
// An owner declares each option once. Checking, defaults, ALTER, redaction and the reference page follow from that:
//
//   const OptionTable kTable{
//       {.name = "LOCATION", .required = true, .in_source_clause = true, .description = "The folder to load."},
//       {.name = "COMPRESSION", .type = OptionType::keyword, .keywords = {"AUTO", "GZIP"}, .default_value = "AUTO"},
//   };
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sql/value.h"

namespace freshet::sql {

// Each type is read by the getter of the same name.
enum class OptionType : uint8_t {
  string,       // 'text', env('NAME') or secret('id')
  integer,      // From `minimum` to `maximum`.
  boolean,      // TRUE or FALSE
  keyword,      // One of `keywords`.
  identifier,   // The name of a connection, cluster or column: bare, or in either kind of quotes.
  timestamp,    // TIMESTAMP '...', or one of `keywords` (such as NOW).
  duration,     // From `minimum` to `maximum` seconds.
  strings,      // ('a', 'b'). With `keywords`, each item is one of them.
  paths,        // (a, b.c, 'card.*'): columns or globs. Text in single quotes is lower-cased and split at dots.
  group,        // (NAME = value ...), checked against `members` or `variants`.
  groups,       // ((NAME = value ...), ...)
  map,          // ('k' = 'v', ...)
  assignments,  // (column = expression, ...). The parser reads COLUMN_TRANSFORMATIONS this way.
  expression,   // A bare expression, read by `assignments`. The parser reads ..._NAME_EXPRESSION this way.
};

enum class Treatment : uint8_t {
  honoured,
  ignored,  // Only tunes Upsolver's service: checked and stored, with a notice.
  refused,  // Would change results, and Freshet does not do it. Writing its `default_value` is allowed.
};

struct OptionSpec;
class Options;

class OptionTable {
 public:
  OptionTable() = default;
  OptionTable(std::initializer_list<OptionSpec> specs);
  explicit OptionTable(std::vector<OptionSpec> specs);

  // The options of both, such as those of every job and those of one source. No name may be in both.
  OptionTable operator+(const OptionTable& other) const;

  std::span<const OptionSpec> specs() const;
  // By name or alias, in upper case.
  const OptionSpec* find(std::string_view name) const;

  // Refuses unknown, repeated, mistyped, refused and missing options. `owner` completes "X is not an option of ...",
  // as in "an S3 connection"; `location` is where a missing option is reported.
  Options check(const OptionList& written, std::string_view owner, const Location& location = {}) const;

  // The same options, with '***' for each secret that is not a reference.
  OptionList redact(OptionList options) const;

  // The reference page's table. Members of groups follow their option.
  std::string markdown() const;

 private:
  std::shared_ptr<const std::vector<OptionSpec>> specs_;
};

// One form of a group that is chosen by its TYPE, such as the CSV form of CONTENT_TYPE.
struct GroupVariant {
  std::string type;  // In upper case.
  OptionTable members;
};

struct OptionSpec {
  std::string name;  // In upper case, as are aliases and keywords.
  std::vector<std::string> aliases;
  OptionType type = OptionType::string;
  std::vector<std::string> keywords;
  int64_t minimum = 0;
  int64_t maximum = std::numeric_limits<int64_t>::max();
  OptionTable members;
  // Makes a group `(TYPE = x member...)`, or just `x`. Read the choice with `group(name).keyword("TYPE")`.
  std::vector<GroupVariant> variants;
  std::string default_value;  // As SQL: "AUTO", "','", "1 MINUTE". Empty for none.
  bool required = false;
  bool is_mutable = false;
  bool secret = false;
  std::vector<std::string> secret_keys;  // In a map, an entry is secret if its key has one of these in it.
  bool in_source_clause = false;         // Printed after `COPY FROM`.
  Treatment treatment = Treatment::honoured;
  std::string reason;  // A sentence: why it is refused, and what to do instead. Optional for an ignored one.
  std::string description;
};

// Gives the text of the secret with this id, or throws.
using SecretResolver = std::function<std::string(const std::string& id)>;

// Getters take an option's main name and give its default when it was not written. Lists, maps and groups with
// neither are empty, and a boolean is false; for any other type ask `has` first. A name that is not in the table, or
// a getter of the wrong type, is an internal error.
class Options {
 public:
  Options() = default;

  bool has(std::string_view name) const;  // Written, or has a default.
  bool is_written(std::string_view name) const;
  // For the owner's own errors: where the option was written, or else the statement.
  const Location& location(std::string_view name) const;

  // Reads a reference anew at each call.
  std::string string(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  bool boolean(std::string_view name) const;
  // In upper case. For a timestamp option it is empty when a time was written.
  std::string keyword(std::string_view name) const;
  std::string identifier(std::string_view name) const;
  Timestamp timestamp(std::string_view name) const;
  Duration duration(std::string_view name) const;
  std::vector<std::string> strings(std::string_view name) const;
  std::vector<Path> paths(std::string_view name) const;
  Options group(std::string_view name) const;
  std::vector<Options> groups(std::string_view name) const;
  std::map<std::string, std::string> map(std::string_view name) const;
  Assignments assignments(std::string_view name) const;

  // A copy whose getters can read `secret('id')`. Without it they refuse such a value.
  Options with_secrets(SecretResolver resolver) const;

  // Applies `ALTER ... SET`. Refuses an option that is not mutable, unless its value stays the same.
  Options altered(const OptionList& changes) const;

  // What was written, in one canonical spelling and order. Put it in a definition before storing that.
  const OptionList& list() const { return list_; }
  const OptionTable& table() const { return table_; }

  // A sentence for each written option that is ignored.
  std::vector<std::string> notices() const;

  // A line for each option whose value differs in `wanted`, with secrets hidden. Writing a default changes nothing.
  std::vector<std::string> differences(const Options& wanted) const;

 private:
  friend class OptionTable;

  const OptionSpec& spec(std::string_view name) const;
  const Option* written(std::string_view name) const;
  std::optional<Value> effective(std::string_view name) const;
  template <class T>
  T get(std::string_view name, OptionType type) const;
  std::optional<Value> meaning(std::string_view name) const;
  std::string resolve(std::string_view name, const Value& value) const;
  Options nested(std::string_view name, const Value& group) const;

  OptionTable table_;
  OptionList list_;
  std::string owner_;
  Location location_;
  SecretResolver secrets_;
};

}  // namespace freshet::sql
