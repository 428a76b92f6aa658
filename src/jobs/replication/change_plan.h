// Decides what each of a table's changes is to do in its target.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "jobs/replication/chosen_table.h"

namespace freshet::jobs::replication {

struct ChangePlan {
  struct Step {
    std::shared_ptr<const connectors::RowBlock> block;
    std::shared_ptr<const connectors::RowFormat> format;
    std::vector<connectors::RowUse> uses;
  };
  std::vector<Step> steps;  // None is empty.
  bool truncates = false;   // The rows that the target has now are to go.
  bool needs_copy = false;  // The changes cannot be applied to a mirror, and the rest of the plan is void.
  bool met_rewrite = false;
  bool met_truncation = false;
};

// The blocks are in the order of the log. Changes before `from` are left out.
ChangePlan plan_changes(const Replica& replica, const ChosenTable& table, const Outline& stored,
                        std::span<const std::shared_ptr<const connectors::RowBlock>> blocks,
                        const connectors::LogPosition& from);

}  // namespace freshet::jobs::replication
