#include "connectors/mysql/event_decoder.h"

#include <utility>

#include "base/text.h"

namespace freshet::connectors::mysql {
namespace {

// A table gets a new number whenever the server opens it anew.
constexpr size_t kMostKnownMaps = 10'000;

Timestamp commit_time(const Event& event) {
  constexpr size_t kOffset = 42;
  constexpr size_t kBytes = 7;
  const bool has_it = event.type == EventType::gtid || event.type == EventType::anonymous_gtid;
  if (!has_it || event.body.size() < kOffset + kBytes) return event.time;
  // The highest bit is a flag.
  return from_micros(static_cast<int64_t>(little_endian(event.body.substr(kOffset, kBytes)) & ((1ULL << 55) - 1)));
}

Operation operation_of(EventType type) {
  if (type == EventType::write_rows || type == EventType::old_write_rows) return Operation::insert;
  return type == EventType::delete_rows || type == EventType::old_delete_rows ? Operation::remove : Operation::update;
}

uint64_t take_table_number(Wire& event) {
  const uint64_t number = event.number(6);
  event.take(2);
  return number;
}

bool has_all_columns(Wire& event, size_t columns) {
  const std::string_view present = event.bitmap(columns);
  return std::ranges::all_of(std::views::iota(size_t{0}, columns), [&](size_t i) { return has_bit(present, i); });
}

void read_image(Wire& event, const TableMap& map, auto& image) {
  const std::string_view nulls = event.bitmap(map.columns.size());
  image.resize(map.columns.size());
  for (size_t i = 0; i < image.size(); ++i)
    image[i] = has_bit(nulls, i) ? std::nullopt : std::optional(take_value(event, map.columns[i]));
}

struct LoggedQuery {
  std::string schema;
  std::string_view text;
  Quoting quoting;
  unsigned collation = kBinaryCollation;
};

// The session's settings come in a fixed order, and those that matter here are among the first.
void read_session_settings(Wire settings, LoggedQuery& query) {
  enum Code : uint8_t { flags = 0, sql_mode = 1, auto_increment = 3, charset = 4, catalog = 6 };
  constexpr uint64_t kAnsiQuotes = 1 << 2;
  constexpr uint64_t kNoBackslashEscapes = 1 << 20;
  while (!settings.empty()) {
    const uint8_t code = settings.byte();
    if (code == flags || code == auto_increment) {
      settings.take(4);
    } else if (code == catalog) {
      settings.take(settings.byte());
    } else if (code == sql_mode) {
      const uint64_t mode = settings.number(8);
      query.quoting = {(mode & kNoBackslashEscapes) == 0, (mode & kAnsiQuotes) != 0};
    } else {
      if (code == charset) query.collation = settings.number(2);
      return;
    }
  }
}

LoggedQuery query_in(const Event& event) {
  constexpr size_t kLoadFieldBytes = 13;
  Wire body(event.body);
  body.take(8);
  const size_t schema_size = body.byte();
  body.take(2);
  const size_t settings_size = body.number(2);
  if (event.type == EventType::execute_load) body.take(kLoadFieldBytes);
  LoggedQuery query;
  read_session_settings(Wire(body.take(settings_size)), query);
  query.schema = body.take(schema_size);
  body.byte();
  query.text = body.rest();
  return query;
}

}  // namespace

void EventDecoder::decode(const Event& event, const Followed& followed) {
  switch (event.type) {
    case EventType::gtid:
    case EventType::anonymous_gtid:
    case EventType::tagged_gtid:
      begin_transaction(event);
      break;
    case EventType::query:
    case EventType::execute_load:
      read_query(event, followed);
      break;
    case EventType::table_map:
      learn_map(Wire(event.body));
      break;
    case EventType::write_rows:
    case EventType::update_rows:
    case EventType::delete_rows:
    case EventType::partial_update_rows:
    case EventType::old_write_rows:
    case EventType::old_update_rows:
    case EventType::old_delete_rows:
      read_rows(event, followed);
      break;
    case EventType::incident:
      if (!is_in_transaction_) begin_transaction(event);
      if (const std::optional<Change> change = next_change()) {
        for (const std::string& name : followed | std::views::keys)
          lose(name, *change, followed, "MySQL says that it failed to write some changes to its binlog.");
      }
      is_in_transaction_ = awaits_commit_;
      break;
    case EventType::commit:
    case EventType::xa_prepare:
    case EventType::rotate:
      is_in_transaction_ = false;
      break;
    case EventType::heartbeat:
    case EventType::format:
    case EventType::stop:
    case EventType::previous_gtids:
    case EventType::transaction_context:
    case EventType::view_change:
    case EventType::integer_variable:
    case EventType::random_seed:
    case EventType::user_variable:
    case EventType::begin_load:
    case EventType::append_block:
    case EventType::delete_file:
      break;
    default:
      if (event.is_ignorable) break;
      refuse("MySQL's binlog has an event of the type {}, which this version of Freshet does not know.",
             std::to_underlying(event.type));
  }
  if (!is_in_transaction_) position_ = std::max(position_, event.end);
}

ChangeSet EventDecoder::take() {
  return {.blocks = collector_.take(), .end = position_, .lost_tables = std::exchange(lost_, {})};
}

void EventDecoder::begin_transaction(const Event& event) {
  next_ = {event.start, commit_time(event)};
  is_in_transaction_ = true;
  awaits_commit_ = is_xa_ = false;
  touched_.clear();
  if (maps_.size() > kMostKnownMaps) maps_.clear();
}

void EventDecoder::learn_map(Wire event) {
  KnownMap& known = maps_[take_table_number(event)];
  if (!known.map.table || known.bytes != event.rest())
    known = {std::string(event.rest()), parse_table_map(event, wants_, charsets_)};
}

std::optional<Change> EventDecoder::next_change() {
  const Change change = next_;
  ++next_.position.change;
  if (change.position < position_) return std::nullopt;
  position_ = next_.position;
  return change;
}

void EventDecoder::read_rows(const Event& event, const Followed& followed) {
  Wire body(event.body);
  const auto known = maps_.find(take_table_number(body));
  if (event.type >= EventType::write_rows) body.take(body.number(2) - 2);
  if (!is_in_transaction_ || known == maps_.end())
    throw LogLost("The job's place in MySQL's binlog lies inside a transaction, so that log has been begun anew.");
  const TableMap& map = known->second.map;
  const Operation operation = operation_of(event.type);
  const size_t columns = body.packed();
  const bool is_whole =
      has_all_columns(body, columns) && (operation != Operation::update || has_all_columns(body, columns));

  std::string problem = map.problem;
  if (!is_whole) problem = "Some were logged while binlog_row_image was not FULL.";
  if (event.type == EventType::partial_update_rows)
    problem = "Some were logged while binlog_row_value_options was PARTIAL_JSON.";
  if (is_xa_) problem = "An XA transaction changed it, and Freshet does not follow those.";
  if (!problem.empty()) {
    if (const std::optional<Change> change = next_change()) lose(map.table->full_name(), *change, followed, problem);
    return;
  }
  if (columns != map.columns.size() || columns == 0) raise_malformed();
  if (map.is_wanted && !std::ranges::contains(touched_, map.table)) touched_.push_back(map.table);

  while (!body.empty()) {
    if (operation == Operation::update) read_image(body, map, old_);
    read_image(body, map, new_);
    std::optional<Change> change = next_change();
    if (!change || !map.is_wanted) continue;
    const auto is_kept = [&](size_t column) { return old_[column] == new_[column]; };
    if (operation == Operation::update && (map.key.empty() || !std::ranges::all_of(map.key, is_kept)))
      add_row(map, {change->position, change->time, Operation::before}, old_);
    change->operation = operation;
    add_row(map, *change, new_);
  }
}

void EventDecoder::add_row(const TableMap& map, const Change& change, const Image& image) {
  RowBlock& block = collector_.add(map.table, change);
  for (const auto& [column, value] : std::views::zip(map.columns, image)) {
    const size_t start = block.bytes.size();
    if (value) append_value(block.bytes, column, *value);
    value ? block.add_from(start) : block.add_null();
  }
}

// The server itself writes the statements that begin and end transactions, always in these words.
void EventDecoder::read_query(const Event& event, const Followed& followed) {
  if (!is_in_transaction_) begin_transaction(event);
  const LoggedQuery query = query_in(event);
  if (query.text == "BEGIN" || query.text.starts_with("XA START")) {
    awaits_commit_ = true;
    is_xa_ = query.text != "BEGIN";
    return;
  }
  if (query.text == "COMMIT" || query.text == "ROLLBACK") awaits_commit_ = false;
  is_in_transaction_ = awaits_commit_;
  const std::optional<Change> change = next_change();
  if (!change || query.text == "COMMIT") return;

  // Rows that were rolled back stay in the log if the transaction also changed a table that cannot roll back.
  if (query.text.starts_with("ROLLBACK")) {
    for (const auto& table : touched_) apply({Effect::Kind::rewrites, table->schema, table->name}, *change, followed);
    return;
  }
  std::string text;
  charsets_.of_collation(query.collation).append_as_utf8(text, query.text);
  for (const Effect& effect : effects_of(text, query.schema, query.quoting)) apply(effect, *change, followed);
}

void EventDecoder::apply(const Effect& effect, const Change& change, const Followed& followed) {
  const std::string schema = lowers_names_ ? to_lower(effect.schema) : effect.schema;
  const std::string start = schema + "." + (lowers_names_ ? to_lower(effect.table) : effect.table);
  for (auto one = followed.lower_bound(start); one != followed.end() && one->first.starts_with(start); ++one) {
    const std::string& name = one->first;
    if (!effect.table.empty() && name != start) break;
    if (effect.kind == Effect::Kind::writes) {
      lose(name, change, followed, "Some were logged as statements, by a session whose binlog_format was not ROW.");
      continue;
    }
    const Operation operation = effect.kind == Effect::Kind::truncates ? Operation::truncate : Operation::rewrite;
    collector_.add_event(std::make_shared<SourceTable>(SourceTable{schema, name.substr(schema.size() + 1)}),
                         {change.position, change.time, operation});
  }
}

void EventDecoder::lose(const std::string& table, const Change& change, const Followed& followed,
                        const std::string& reason) {
  const auto found = followed.find(table);
  if (found != followed.end() && change.position >= found->second) lost_.try_emplace(table, reason);
}

}  // namespace freshet::connectors::mysql
