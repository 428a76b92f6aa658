// The objects of a state: the head, which changes by compare-and-swap alone, and the parts that it names, which never
// change.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "jobs/state/head.h"
#include "storage/swapped_object.h"

namespace freshet::jobs {

class StoredState {
 public:
  struct Current {
    StateHead head;
    std::string version;
  };

  explicit StoredState(std::string url);

  const std::string& url() const { return url_; }

  std::optional<Current> read() const;
  // As `SwappedObject::swap`.
  std::optional<Current> swap(const std::string& version, StateHead head) const;
  // Refuses a server that would let a stale process write.
  void require_conditional_writes(const Current& current) const;

  // Moves the tail to a new segment.
  void spill_tail(StateHead& head) const;
  // A head that stands for all of this ledger, whose snapshot is uploaded.
  StateHead upload_snapshot(const std::filesystem::path& ledger, const std::string& ledger_id,
                            const std::filesystem::path& scratch) const;
  // For a stored head that has only a snapshot: deletes the parts that neither it nor any later head can name.
  void prune(const StateHead& head) const;

  // Writes the ledger that the head stands for to a new file.
  void download(const StateHead& head, const std::filesystem::path& file) const;

 private:
  std::string part_url(std::string_view name) const;

  std::string url_;
  storage::SwappedObject head_;
  std::shared_ptr<storage::ObjectStore> store_;
};

}  // namespace freshet::jobs
