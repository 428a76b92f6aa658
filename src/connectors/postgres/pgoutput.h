// Turns the messages of pgoutput, version 1, into changes. For one thread.
#pragma once

#include <bit>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "connectors/databases/database.h"
#include "connectors/postgres/client.h"

namespace freshet::connectors::postgres {

// Reads the big-endian numbers and the text of a message.
class Wire {
 public:
  explicit Wire(std::string_view bytes) : rest_(bytes) {}

  template <class Number>
  Number number() {
    Number value = 0;
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return std::byteswap(value);
  }
  char byte() { return take(1)[0]; }
  std::string_view name();
  std::string_view take(size_t count);
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

// The tables that are being followed, as the catalog last showed them. Thread-safe.
class KnownTables {
 public:
  void replace(std::span<const SourceTable> tables);
  // Null for any other.
  std::shared_ptr<const SourceTable> find(uint32_t oid) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const SourceTable>> by_identity_;
};

class Decoder {
 public:
  // Changes before `from` are passed over. The last two arguments outlive it.
  Decoder(Settings settings, LogPosition from, const LogSetup& setup, const KnownTables& known)
      : settings_(std::move(settings)), setup_(setup), known_(known), position_(from) {}

  void decode(Wire message);
  // The server has sent all transactions that committed before this.
  void pass(uint64_t lsn);

  LogPosition position() const { return position_; }
  bool is_in_transaction() const { return is_in_transaction_; }
  size_t held_bytes() const { return collector_.held_bytes(); }
  ChangeSet take();

 private:
  struct Relation {
    std::shared_ptr<const SourceTable> table;  // Null if it is not wanted.
    std::vector<size_t> identity;              // The columns by which the log knows a row.
    std::vector<bool> is_wanted;               // For each column.
  };
  struct Value {
    char marker = 'n';  // `n` for null, `t` for text, `u` for a large value that did not change.
    std::string_view text;
  };
  using Tuple = std::vector<Value>;

  void learn_relation(Wire& message);
  const Relation& take_relation(Wire& message) const;
  void change_row(char type, Wire& message);
  void truncate(Wire& message);
  // Nothing if the change has been read before.
  std::optional<Change> next_change();
  void add_row(const Relation& relation, const Change& change, const Tuple& tuple);
  void add_update(const Relation& relation, Change change, char old_kind);
  Reply read_back(const Relation& relation);
  void await_commit();
  Client& client();

  Settings settings_;
  const LogSetup& setup_;
  const KnownTables& known_;
  std::optional<Client> client_;
  std::map<uint32_t, Relation> relations_;
  ChangeCollector collector_;
  std::set<std::string> warnings_;
  LogPosition position_;

  bool is_in_transaction_ = false;
  Change next_;
  uint32_t transaction_ = 0;
  bool is_commit_visible_ = false;
  Tuple old_;
  Tuple new_;
};

}  // namespace freshet::connectors::postgres
