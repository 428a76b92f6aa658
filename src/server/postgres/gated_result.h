// A result that is computed only at the gate, a few megabytes at a time. So most queries have ended, and freed
// their memory, before their client has read a row, and a client that is slow to read holds up no other.
#pragma once

#include <deque>

#include "engine/result.h"
#include "server/backend.h"

namespace freshet::server::postgres {

class GatedResult final : public engine::Result {
 public:
  // Call it at the gate. It computes the first rows.
  GatedResult(std::unique_ptr<engine::Result> running, Backend& backend, std::stop_token stop);

  const std::vector<engine::Column>& columns() const override { return columns_; }
  bool next(engine::Row& row) override;

 private:
  void refill();

  std::unique_ptr<engine::Result> running_;  // Null once it has ended.
  std::vector<engine::Column> columns_;
  Gate& gate_;
  ResultBudget::Share share_;
  std::stop_token stop_;
  std::deque<engine::Row> ready_;
};

}  // namespace freshet::server::postgres
