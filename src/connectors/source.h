// Where a job's records come from. A new kind of source is a folder beside `files` and a line in source.cc.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "connectors/connections.h"
#include "formats/reader.h"
#include "ledger/records.h"
#include "sql/options.h"

namespace freshet::connectors {

// One version of one file. It is loaded whole or not at all.
struct Input {
  storage::ObjectInfo object;
  std::string name;                     // As users and `$file_name` know it: a path, or an S3 URL.
  std::optional<Timestamp> event_time;  // Where the source says; else the load time serves.
  bool replaces_rows = false;           // Rows of an earlier version are to be deleted.
  bool has_bare_rejects = false;        // It was loaded, and holds the only copy of some rejected records.
};

struct Listing {
  int64_t listed = 0;
  int64_t matched = 0;  // Listed, and chosen by the job's patterns and times.
  int64_t already_loaded = 0;

  int64_t skipped() const { return listed - matched; }
};

struct Backlog {
  std::vector<Input> pending;   // In the order of loading.
  std::vector<Input> leftover;  // Loaded before, but not yet released.
  Listing listing;
  bool ended = false;  // The job's END_AT has passed.
  std::vector<std::string> warnings;
  std::vector<std::string> errors;  // They need attention, but hold up no pending input.
};

struct Release {
  std::vector<std::string> deleted_urls;
  std::vector<std::string> warnings;
};

class Source {
 public:
  virtual ~Source() = default;

  // `s3://events/orders/`
  virtual std::string location() const = 0;

  // What is there now and is not among `loaded`. Changes nothing.
  virtual Backlog poll(std::span<const ledger::InputRecord> loaded) = 0;

  // Says what will be opened next, in about this order, so that it can be fetched ahead in up to `memory` bytes. Call
  // it while nothing is being opened.
  virtual void expect(std::span<const storage::ObjectInfo> /*objects*/, int64_t /*memory*/) {}

  // Thread-safe. `on_read` is told how many stored bytes each read took. Throws as `open_file` does, and `conflict`
  // if the input is no longer that version.
  virtual OpenedFile open(const Input& input, std::function<void(int64_t)> on_read) = 0;

  // Called once the inputs are committed and settled, possibly again after a crash.
  virtual Release release(std::span<const Input> inputs) = 0;
};

// One that only serves the inputs of a task.
class TaskSource : public Source {
 public:
  std::string location() const override { return {}; }
  Backlog poll(std::span<const ledger::InputRecord> /*loaded*/) override { return {}; }
  Release release(std::span<const Input> /*inputs*/) override { return {}; }
};

class Stream;

struct SourceSetup {
  sql::Options options;
  std::string connection;
  Timestamp start_now;  // What NOW means in START_FROM,
  Timestamp end_now;    // and in END_AT.
  // URL prefixes under which Freshet itself writes. Nothing there is ever input.
  std::vector<std::string> own_locations;
  std::string job_name;
};

struct SourceKind {
  std::string name;             // The word after COPY FROM.
  std::string connection_kind;  // Empty if it takes no connection.
  sql::OptionTable options;
  // Checks what the option table cannot, without contacting anything. Returns the options to store, in which paths
  // no longer depend on `folder`.
  std::function<sql::OptionList(const sql::Options&, const std::filesystem::path& folder)> resolve;
  std::function<std::unique_ptr<Source>(const SourceSetup&, Connections&)> open;
  // A stream has this in place of `open`.
  std::function<std::unique_ptr<Stream>(const SourceSetup&, Connections&)> open_stream;
  // A database has neither. Its connection opens it.
  bool is_database = false;
};

std::span<const SourceKind> source_kinds();
// Refuses an unknown kind.
const SourceKind& source_kind(const std::string& name);

}  // namespace freshet::connectors
