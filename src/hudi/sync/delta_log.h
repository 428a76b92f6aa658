// The `_delta_log` of a folder: its entries, checkpoints and their cleaning.
#pragma once

#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <span>
#include <string>

#include "storage/object_store.h"

namespace freshet::hudi {

class DeltaLog {
 public:
  // What the actions up to a version come to.
  struct State {
    int64_t version = -1;  // -1 before the first entry.
    nlohmann::json protocol;
    nlohmann::json metadata;
    std::map<std::string, nlohmann::json> files;  // Their `add` actions, by path.
    nlohmann::json commit_info;                   // Of that version. Null if it has none.
  };

  // Reads the latest version, from the last checkpoint on.
  DeltaLog(std::shared_ptr<storage::ObjectStore> store, const std::string& table_folder);

  const State& state() const { return state_; }
  std::string entry_url(int64_t version) const;

  // Makes the next version. Throws `conflict` if another process has.
  void append(std::span<const nlohmann::json> actions);

  // Writes a checkpoint if one is due, and then deletes entries that lie far behind.
  void tidy();

 private:
  std::string checkpoint_url(int64_t version) const;
  void read_entry(int64_t version);
  void apply(const nlohmann::json& action);

  std::shared_ptr<storage::ObjectStore> store_;
  std::string folder_;
  std::multimap<int64_t, std::string> urls_;  // Of the entries and checkpoints that were listed.
  std::map<int64_t, storage::ObjectInfo> checkpoints_;
  State state_;
};

}  // namespace freshet::hudi
