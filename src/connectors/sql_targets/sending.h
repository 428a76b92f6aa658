// Lets other processes stage a run's rows for a table, where its system allows that.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "connectors/connections.h"
#include "connectors/sql_targets/dialect.h"
#include "connectors/target.h"

namespace freshet::connectors::sql_targets {

// All that a sender must know.
struct SendingTerms {
  std::string kind;
  sql::Path table;
  sql::OptionList route;
  bool may_add_columns = true;
  std::vector<TableColumn> columns;
  RunId run;
};

// What one sink has written.
struct StagedRows {
  std::vector<StagedFile> files;
  std::map<size_t, bool> has_values;  // By the place of each staging column that the files have.
  bool lacks_column = false;
};

// A delivery into such a table is one of these.
class TakesSentRows {
 public:
  virtual ~TakesSentRows() = default;

  // Nothing if all rows must come through the delivery's own session.
  virtual std::optional<SendingTerms> sending_terms() const = 0;
  // As `Sink::deliver`. Thread-safe.
  virtual int64_t take(const StagedRows& rows) = 0;
};

class Sender {
 public:
  virtual ~Sender() = default;

  // Thread-safe.
  virtual std::unique_ptr<Sink> open_sink(size_t memory) = 0;
  // Takes one of its own sinks, closed.
  virtual StagedRows send(Sink& sink) = 0;
};

// The names of its files start with `name`, which no other sender of the run may have.
std::unique_ptr<Sender> open_sender(const SendingTerms& terms, Connections& connections,
                                    const std::filesystem::path& scratch, std::string name);

}  // namespace freshet::connectors::sql_targets
