// A task on a Spark cluster. It is divided into shares, each of which an executor runs as a task of its own, by the
// same code. The coordinator puts their results together as if they had been lanes.
#pragma once

#include <span>

#include "jobs/cluster/crew.h"
#include "jobs/task.h"

namespace freshet::jobs {

// Each has its function in share.cc.
enum class ShareReader : uint8_t { files, messages, table, query, groups };
enum class ShareWriter : uint8_t { none, lake, staged, spool, prints };

struct Share {
  // Of the task. Shares that have the same one input are its parts, in order.
  Bundle inputs;
  std::string order;
};

struct Division {
  ShareReader reader{};
  std::string terms;
  std::vector<Share> shares;
};

// A source that executors read.
class SharedSource : public connectors::TaskSource {
 public:
  virtual Crew& crew() = 0;
  // Called for each pass.
  virtual Division divide(const Task& task) = 0;
  // What a share has found beside its rows.
  virtual void note(size_t /*share*/, std::string_view /*findings*/) {}

  OpenedFile open(const connectors::Input& input, std::function<void(int64_t)> on_read) override;
};

// Where the rows of one pass go. What an executor makes of one sink is a parcel.
class Outlet {
 public:
  virtual ~Outlet() = default;

  // Called just before the stage.
  virtual std::pair<ShareWriter, std::string> terms() = 0;
  // As `Sink::deliver`, for parcels of one layout. Thread-safe.
  virtual int64_t deliver(std::span<const std::string> parcels, const std::map<FieldId, Field>& final_fields) = 0;
  // Once all have been delivered.
  virtual void finish() {}
};

// Null unless executors are to read these inputs.
SharedSource* as_shared(connectors::Source& source, const Task& task);
// As `execute`. The sinks of its outputs deliver to the outlet, which may be null for a survey.
TaskResult spread(const Task& task, const Workplace& workplace, Outlet* outlet);

// The rest is for executors.

// A reader calls `execute` until it has a result, and gives its findings.
struct ShareReading {
  const Post& post;
  std::string_view terms;
  std::string_view order;
  Task& task;  // With the share's inputs.
  std::function<void(connectors::Source&)> execute;
};

class ParcelWriter {
 public:
  virtual ~ParcelWriter() = default;

  // Thread-safe.
  virtual std::unique_ptr<connectors::Sink> open_sink(size_t memory) = 0;
  // Takes one of its own sinks, closed. With `has_own_ids`, the table may come to give the fields others.
  virtual std::string pack(connectors::Sink& sink, bool has_own_ids) = 0;
  virtual void close() {}
};

std::string execute_share(const Post& post);

}  // namespace freshet::jobs
