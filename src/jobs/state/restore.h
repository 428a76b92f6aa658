// Finds a home's ledger, which for an empty home is in the state.
#pragma once

#include <filesystem>
#include <optional>

#include "jobs/home.h"
#include "jobs/private_folder.h"
#include "jobs/state/stored_state.h"

namespace freshet::jobs {

// Held while a process of the home restores the ledger, or ships it.
inline std::filesystem::path state_lock(const HomeSettings& settings) { return settings.folder / "state.lock"; }
// For the holder of that lock.
inline std::filesystem::path state_scratch(const HomeSettings& settings) { return settings.folder / "tmp" / "state"; }
inline std::filesystem::path ledger_file(const HomeSettings& settings) { return settings.folder / "state.db"; }

// If the home has no ledger and the state has one, this takes the state over, which fences any other home, and
// restores it. A dry run fences nobody, and gets a copy that lasts as long as this object.
class RestoredLedger {
 public:
  explicit RestoredLedger(const HomeSettings& settings);

  const std::filesystem::path& file() const { return file_; }

 private:
  std::optional<PrivateFolder> folder_of_copy_;
  std::filesystem::path file_;
};

}  // namespace freshet::jobs
