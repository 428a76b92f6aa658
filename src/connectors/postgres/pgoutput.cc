#include "connectors/postgres/pgoutput.h"

#include <thread>
#include <utility>

#include "base/text.h"
#include "connectors/postgres/catalog.h"
#include "connectors/postgres/values.h"

namespace freshet::connectors::postgres {
namespace {

constexpr Timestamp kPostgresEpoch = std::chrono::sys_days(std::chrono::year(2000) / 1 / 1);
constexpr std::chrono::seconds kLongestWaitForCommit{20};

[[noreturn]] void raise_malformed() {
  fail(ErrorKind::internal, "PostgreSQL sent a change that Freshet cannot make sense of.");
}

Timestamp take_time(Wire& message) {
  int64_t micros = 0;
  if (__builtin_add_overflow(to_micros(kPostgresEpoch), message.number<int64_t>(), &micros)) raise_malformed();
  return from_micros(micros);
}

void read_tuple(Wire& message, auto& tuple, size_t columns) {
  tuple.resize(message.number<uint16_t>());
  if (tuple.size() != columns) fail(ErrorKind::internal, "PostgreSQL sent a row that does not fit its table.");
  for (auto& value : tuple) {
    value.marker = message.byte();
    if (value.marker != 'n' && value.marker != 't' && value.marker != 'u') raise_malformed();
    value.text = value.marker == 't' ? message.take(message.number<uint32_t>()) : "";
  }
}

}  // namespace

std::string_view Wire::take(size_t count) {
  if (count > rest_.size()) fail(ErrorKind::internal, "PostgreSQL sent a message that ends too soon.");
  return std::exchange(rest_, rest_.substr(count)).substr(0, count);
}

std::string_view Wire::name() {
  const std::string_view text = take(rest_.find('\0'));
  take(1);
  return text;
}

void KnownTables::replace(std::span<const SourceTable> tables) {
  const std::scoped_lock lock(mutex_);
  by_identity_.clear();
  for (const SourceTable& table : tables) by_identity_[table.identity] = std::make_shared<SourceTable>(table);
}

std::shared_ptr<const SourceTable> KnownTables::find(uint32_t oid) const {
  const std::scoped_lock lock(mutex_);
  const auto found = by_identity_.find(std::to_string(oid));
  return found == by_identity_.end() ? nullptr : found->second;
}

void Decoder::decode(Wire message) {
  switch (const char type = message.byte()) {
    case 'B':
      next_.position = {.low = message.number<uint64_t>()};
      next_.time = take_time(message);
      transaction_ = message.number<uint32_t>();
      is_in_transaction_ = true;
      is_commit_visible_ = false;
      return;
    case 'C':
      message.take(1 + sizeof(uint64_t));
      is_in_transaction_ = false;
      return pass(message.number<uint64_t>());
    case 'R':
      return learn_relation(message);
    case 'I':
    case 'U':
    case 'D':
      return change_row(type, message);
    case 'T':
      return truncate(message);
    default:
      return;  // Origins and the names of types.
  }
}

void Decoder::pass(uint64_t lsn) {
  if (!is_in_transaction_) position_ = std::max(position_, {.low = lsn});
}

ChangeSet Decoder::take() {
  return {.blocks = collector_.take(), .end = position_, .warnings = {std::from_range, std::exchange(warnings_, {})}};
}

void Decoder::learn_relation(Wire& message) {
  const auto oid = message.number<uint32_t>();
  Relation& relation = relations_[oid] = {};
  SourceTable table{.schema = std::string(message.name()), .name = std::string(message.name())};
  table.from = qualified_name(table);
  message.byte();
  std::vector<TypedName> columns(message.number<uint16_t>());
  std::set<std::string> identity;
  for (size_t i = 0; i < columns.size(); ++i) {
    const bool identifies = (message.byte() & 1) != 0;
    columns[i] = {std::string(message.name()), message.number<uint32_t>(), message.number<int32_t>()};
    relation.is_wanted.push_back(setup_.wants_column(table.full_name(), columns[i].name));
    if (!identifies) continue;
    relation.identity.push_back(i);
    identity.insert(columns[i].name);
  }
  // The changes that follow bear another name, or do not say which key they are of. DDL may since have hidden that.
  const std::shared_ptr<const SourceTable> known = known_.find(oid);
  if (known && next_.position >= position_ &&
      (known->full_name() != table.full_name() ||
       !std::ranges::all_of(known->key, [&](const std::string& name) { return identity.contains(name); })))
    collector_.add_event(known, {next_.position, next_.time, Operation::rewrite});
  if (!setup_.wants(table.full_name())) return;
  table.columns = describe_columns(client(), columns);
  relation.table = std::make_shared<SourceTable>(std::move(table));
}

const Decoder::Relation& Decoder::take_relation(Wire& message) const {
  const auto found = relations_.find(message.number<uint32_t>());
  if (found == relations_.end()) raise_malformed();
  return found->second;
}

std::optional<Change> Decoder::next_change() {
  const Change change = next_;
  ++next_.position.change;
  if (change.position < position_) return std::nullopt;
  position_ = next_.position;
  return change;
}

void Decoder::change_row(char type, Wire& message) {
  const Relation& relation = take_relation(message);
  std::optional<Change> change = next_change();
  if (!change || !relation.table) return;
  // `K` is an old key, `O` a whole old row, and `N` the new row.
  const char kind = message.byte();
  if (!std::string_view(type == 'I' ? "N" : type == 'D' ? "KO" : "KON").contains(kind)) raise_malformed();
  const size_t columns = relation.table->columns.size();
  if (kind != 'N') read_tuple(message, old_, columns);
  if (type == 'D') return add_row(relation, {change->position, change->time, Operation::remove, kind == 'O'}, old_);
  if (kind != 'N') message.byte();
  read_tuple(message, new_, columns);
  change->operation = type == 'I' ? Operation::insert : Operation::update;
  add_update(relation, *change, kind);
}

void Decoder::add_update(const Relation& relation, Change change, char old_kind) {
  bool lacks_values = false;
  for (size_t i = 0; i < new_.size(); ++i) {
    if (new_[i].marker == 'u' && old_kind != 'N' && old_[i].marker == 't') new_[i] = old_[i];
    if (new_[i].marker == 'u' && !relation.is_wanted[i]) new_[i] = {};
    lacks_values |= new_[i].marker == 'u';
  }
  std::vector<std::string> values;
  try {
    if (const auto current = lacks_values ? std::optional(read_back(relation)) : std::nullopt) {
      change.is_whole = current->rows() > 0;
      values.reserve(new_.size());
      for (int column = 0; Value& value : new_) {
        if (value.marker != 'u') continue;
        if (change.is_whole && !current->is_null(0, column))
          value = {'t', values.emplace_back(current->text(0, column))};
        ++column;
      }
    }
  } catch (const ServerError& error) {
    if (error.kind() != ErrorKind::conflict) throw;
    collector_.add_event(relation.table, {change.position, change.time, Operation::rewrite});
    change.is_whole = false;
  }
  if (!change.is_whole) {
    warnings_.insert(
        std::format("The log lacks large values of {} that an update left as they were, and their rows have gone "
                    "since. ALTER TABLE "
                    "... REPLICA IDENTITY FULL puts them in the log.",
                    relation.table->full_name()));
  }
  if (old_kind != 'N') add_row(relation, {change.position, change.time, Operation::before, old_kind == 'O'}, old_);
  add_row(relation, change, new_);
}

// The values that an update left out, as they are now. If they have changed since, so says a later update.
Reply Decoder::read_back(const Relation& relation) {
  await_commit();
  const std::vector<SourceColumn>& columns = relation.table->columns;
  std::vector<std::string> wanted;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (new_[i].marker == 'u') wanted.push_back(columns[i].expression);
  }
  std::vector<std::string> conditions;
  std::vector<std::string> key;
  for (const size_t i : relation.identity) {
    key.emplace_back(new_[i].text);
    conditions.push_back(std::format("{} = ${}", columns[i].expression, key.size()));
  }
  return client().run(
      std::format("SELECT {} FROM {} WHERE {}", join(wanted, ", "), relation.table->from, join(conditions, " AND ")),
      key);
}

// A commit is in the log before other sessions see it: long before, while it waits for a standby.
void Decoder::await_commit() {
  const auto deadline = std::chrono::steady_clock::now() + kLongestWaitForCommit;
  while (!is_commit_visible_) {
    // The log has only the low 32 bits of the id.
    is_commit_visible_ = client()
                             .run(
                                 "SELECT txid_visible_in_snapshot(txid_snapshot_xmax(s) + "
                                 "($1::int8 - txid_snapshot_xmax(s))::bit(32)::int4, s) FROM txid_current_snapshot() s",
                                 {std::to_string(transaction_)})
                             .flag();
    if (is_commit_visible_) return;
    if (std::chrono::steady_clock::now() > deadline)
      fail(ErrorKind::transient, "A transaction in PostgreSQL's log is still waiting for its synchronous standby.");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

void Decoder::truncate(Wire& message) {
  const auto count = message.number<uint32_t>();
  message.byte();
  const std::optional<Change> change = next_change();
  for (uint32_t i = 0; change && i < count; ++i) {
    const Relation& relation = take_relation(message);
    if (relation.table) collector_.add_event(relation.table, {change->position, change->time, Operation::truncate});
  }
}

void Decoder::add_row(const Relation& relation, const Change& change, const Tuple& tuple) {
  RowBlock& block = collector_.add(relation.table, change);
  for (const auto& [column, value] : std::views::zip(relation.table->columns, tuple))
    value.marker == 't' ? add_cell(block, column, value.text) : block.add_null();
}

Client& Decoder::client() {
  if (!client_) client_.emplace(settings_).run("SET row_security = off");
  return *client_;
}

}  // namespace freshet::connectors::postgres
