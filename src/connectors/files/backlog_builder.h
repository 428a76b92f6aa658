// Compares a listing with the files that a job has loaded. docs/ingestion.md states the rules.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "connectors/files/file_filter.h"
#include "connectors/source.h"

namespace freshet::connectors {

// What a job does with a file whose name it has loaded before.
struct ChangeRules {
  explicit ChangeRules(const sql::Options& options)
      : on_change(options.keyword("ON_FILE_CHANGE")), deletes_files(options.boolean("DELETE_FILES_AFTER_LOAD")) {}

  std::string on_change;
  bool deletes_files;
};

// Whether nothing was written in between, not even the same bytes, which keep an object's ETag.
bool is_same_upload(const storage::ObjectInfo& a, const storage::ObjectInfo& b);

class BacklogBuilder {
 public:
  // All three must outlive the builder.
  BacklogBuilder(const std::string& prefix, const ChangeRules& rules, std::span<const ledger::InputRecord> loaded);

  void add(storage::ObjectInfo object, const Judgement& judgement);
  Backlog finish() &&;

 private:
  bool is_loaded_version(const ledger::InputRecord& loaded, const storage::ObjectInfo& object) const;
  bool was_loaded_elsewhere(const storage::ObjectInfo& object) const;
  std::string why_nothing_matched() const;

  const std::string& prefix_;
  const ChangeRules& rules_;
  absl::flat_hash_map<std::string_view, const ledger::InputRecord*> loaded_by_url_;
  // From locations that the job had earlier, by the last part of their names.
  std::unordered_multimap<std::string_view, const ledger::InputRecord*> loaded_elsewhere_;

  Backlog backlog_;
  std::map<Verdict, std::string> examples_;
  std::vector<std::string> changed_;
  std::vector<std::string> copies_;
  std::vector<std::string> misnamed_;
};

}  // namespace freshet::connectors
