// Tells other writers that a pending write is alive, so that they do not roll it back.
#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "hudi/table.h"

namespace freshet::hudi {

// By Hudi's default rule: it is missing, or two minutes old.
bool has_lost_heartbeat(const Table& table, std::string_view instant);

// Beats until it is destroyed, and leaves its file.
class Heartbeat {
 public:
  Heartbeat(const Table& table, std::string_view instant);

  // Throws `conflict` if another writer may have taken the write for dead at any time.
  void confirm() const;

 private:
  void beat();

  const Table& table_;
  std::string url_;
  std::atomic<Timestamp> last_;
  std::atomic<bool> has_lapsed_ = false;
  std::jthread thread_;
};

}  // namespace freshet::hudi
