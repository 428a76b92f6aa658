// A relational database as a source. It knows nothing of runs, targets or the ledger.
//
// All calls throw `transient`, within seconds, if the server is out of reach; `conflict` if DDL has changed a table
// since it was described; and `user` if a person is needed. No message holds a password.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "base/error.h"
#include "connectors/databases/rows.h"
#include "sql/options.h"

namespace freshet::connectors {

class RowReader {
 public:
  // It may be destroyed before its last row.
  virtual ~RowReader() = default;
  // Adds rows to an empty block until that is full. False if there were none left.
  virtual bool read(RowBlock& block) = 0;
};

// The database at one moment. It holds no lock between reads.
class Snapshot {
 public:
  virtual ~Snapshot() = default;

  // Conditions that divide the table's rows among the readers: no more than there are, and fewer if it is small. An
  // empty one takes all rows.
  virtual std::vector<std::string> divide(const SourceTable& table) = 0;

  // What lets other processes join it, for as long as it lasts. Empty if they cannot. It takes two readers or more.
  virtual std::string token() const { return ""; }
  // The `expression` of each of the table's columns, `from` where it says, in no order. Different readers may be used
  // from different threads at once, and each for one read at a time.
  virtual std::unique_ptr<RowReader> read(size_t reader, const std::shared_ptr<const SourceTable>& table,
                                          const std::string& condition) = 0;
};

// The log no longer reaches back to the position, or is another server's. The message says how that is known.
class LogLost : public Error {
 public:
  explicit LogLost(const std::string& message) : Error(ErrorKind::user, message) {}
};

struct LogStart {
  LogPosition position;
  std::string identity;  // Tells this log from that of another server.
};

struct LogRequest {
  LogStart from;
  // By full name, the tables that are being followed, each with the position before which it needs no change.
  std::map<std::string, LogPosition> tables;
  size_t most_bytes = 0;  // About how much memory the changes may hold.
  std::stop_token stop;   // Makes the read return what it has.
};

// Tables go by their full names.
struct Coverage {
  std::map<std::string, std::string> problems;  // Why a table's changes cannot be logged, with the remedy.
  // Where the logging of a table can be switched off and on: a value that differs each time that it is switched on.
  std::map<std::string, std::string> lives;
};

// One job's reader of the database's change log. It is of no more use once `read` has thrown anything but LogLost.
class ChangeLog {
 public:
  virtual ~ChangeLog() = default;

  // Sees to it that these tables' changes are logged from now on. Refuses a server whose settings allow no capture.
  virtual Coverage capture(std::span<const SourceTable> tables) = 0;

  // Begins at the log's present end, and forgets any earlier beginning. Comes after `capture`.
  virtual LogStart start() = 0;

  // A snapshot, and the position that divides the changes which it holds from those which it lacks.
  virtual std::pair<std::unique_ptr<Snapshot>, LogPosition> snapshot(size_t readers) = 0;

  // The committed changes from a position on, without waiting for more. It ends between transactions, unless one is too
  // large. It may go on reading afterwards, since the next request nearly always starts at this one's end; so the
  // changes are those of all tables that `LogSetup::wants`. Throws LogLost.
  virtual ChangeSet read(const LogRequest& request) = 0;

  // Called once all before `position` is committed and settled, so that the server may let it go.
  virtual void acknowledge(const LogPosition& /*position*/) {}

  // Removes all that the server keeps for this reader.
  virtual void release() {}
};

struct LogSetup {
  std::string name;      // The same for the reader's whole life, and no other's. At most 63 of a-z, 0-9 and _.
  sql::Options options;  // The job's.
  // Both are thread-safe.
  std::function<bool(const std::string& full_name)> wants;
  std::function<bool(const std::string& full_name, const std::string& column)> wants_column;
};

// One thread at a time may use a database. It must outlive its snapshots and logs, and can be used while they live.
class Database {
 public:
  virtual ~Database() = default;

  // `postgresql://host:5432/shop`, with no secret.
  virtual std::string location() const = 0;
  // The database that holds a table, for `$database_name`.
  virtual std::string database_of(const SourceTable& table) = 0;
  // Where a table is looked for if its name has no schema. May be empty.
  virtual std::string default_schema() = 0;

  // The tables and views that users made, read afresh.
  virtual std::vector<SourceTable> tables() = 0;
  // A SELECT as a table with no schema, name or key. It reads no row.
  virtual SourceTable describe(const std::string& query) = 0;

  // SQL for a value of this column, from its text. No text can make it anything else.
  virtual std::string literal(const SourceColumn& column, std::string_view text) = 0;
  // An aggregate for the greatest value that a watermark column has reached.
  virtual std::string greatest(const SourceColumn& column) { return "MAX(" + column.expression + ")"; }

  // It may have fewer readers than asked for.
  virtual std::unique_ptr<Snapshot> snapshot(size_t readers) = 0;

  // With one reader, at the moment of the snapshot that gave the token. With an empty token, at this moment.
  virtual std::unique_ptr<Snapshot> join_snapshot(const std::string& /*token*/) { return snapshot(1); }
  // Contacts nothing. Refuses if this kind of database has no log that Freshet reads.
  virtual std::unique_ptr<ChangeLog> open_log(LogSetup setup) = 0;
};

}  // namespace freshet::connectors
