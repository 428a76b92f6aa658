#include "jobs/replication/change_plan.h"

#include <unordered_map>

namespace freshet::jobs::replication {
namespace {

using connectors::Operation;
using connectors::RowUse;
using Action = RowUse::Action;

bool keeps_key(const connectors::RowBlock& block, size_t old_row, std::span<const size_t> key_columns) {
  return std::ranges::all_of(key_columns, [&](size_t column) {
    return block.text(block.row(old_row)[column]) == block.text(block.row(old_row + 1)[column]);
  });
}

class Planner {
 public:
  Planner(const Replica& replica, const ChosenTable& table, const Outline& stored)
      : replica_(replica), table_(table), stored_(stored) {}

  void add(const std::shared_ptr<const connectors::RowBlock>& block, const connectors::LogPosition& from) {
    ChangePlan::Step& step = plan_.steps.emplace_back(block, table_.format_for(*block->table, replica_, stored_));
    const std::vector<size_t>& key = step.format->key_columns;
    step.uses.reserve(block->changes.size());
    bool has_moved = false;
    for (uint32_t row = 0; row < block->changes.size(); ++row) {
      const connectors::Change& change = block->changes[row];
      if (change.position < from) continue;
      // A change of key is a deletion and an insertion.
      Operation operation = std::exchange(has_moved, false) ? Operation::insert : change.operation;
      if (operation == Operation::before) {
        if (keeps_key(*block, row, key)) continue;
        operation = Operation::remove;
        has_moved = true;
      }
      if (operation == Operation::rewrite) {
        plan_.met_rewrite = true;
        continue;
      }
      plan_.met_truncation |= operation == Operation::truncate;
      step.uses.push_back({row, operation, Action::store, operation == Operation::remove});
      if (replica_.is_mirror()) mirror(step, change.is_whole);
    }
    if (step.uses.empty()) plan_.steps.pop_back();
  }

  ChangePlan finish() {
    plan_.needs_copy |= plan_.met_rewrite && replica_.is_mirror();
    return std::move(plan_);
  }

 private:
  // Settles the last use of the last step.
  void mirror(ChangePlan::Step& step, bool is_whole) {
    RowUse& use = step.uses.back();
    if (use.operation == Operation::truncate) return truncate(use);
    const size_t key_size = table_.source->key.size();
    plan_.needs_copy |=
        step.format->key_columns.size() != key_size || (key_size == 0 && use.operation != Operation::insert);
    if (!is_whole && !use.is_delete) {
      // A later change takes the row away.
      use.action = Action::pass_over;
    } else if (replica_.style == Style::soft_delete) {
      keep_if_deleted(step, is_whole);
    } else if (use.is_delete) {
      use.action = Action::delete_key;
    }
  }

  // A deletion that has only the key flags the key's last row, here or else in the target.
  void keep_if_deleted(ChangePlan::Step& step, bool is_whole) {
    RowUse& use = step.uses.back();
    std::string key = key_bytes(*step.block, use.row, step.format->key_columns);
    if (is_whole) {
      last_rows_[std::move(key)] = {plan_.steps.size() - 1, step.uses.size() - 1};
    } else if (const auto last = last_rows_.find(key); last != last_rows_.end()) {
      plan_.steps[last->second.first].uses[last->second.second].is_delete = true;
      use.action = Action::pass_over;
    } else {
      use.action = Action::delete_key;
    }
  }

  void truncate(RowUse& truncation) {
    plan_.truncates = true;
    truncation.action = Action::pass_over;
    for (ChangePlan::Step& step : plan_.steps) {
      for (RowUse& use : step.uses) {
        use.is_delete = true;
        if (replica_.style == Style::exact) use.action = Action::pass_over;
      }
    }
  }

  const Replica& replica_;
  const ChosenTable& table_;
  const Outline& stored_;
  ChangePlan plan_;
  std::unordered_map<std::string, std::pair<size_t, size_t>> last_rows_;  // By key, the step and the use.
};

}  // namespace

ChangePlan plan_changes(const Replica& replica, const ChosenTable& table, const Outline& stored,
                        std::span<const std::shared_ptr<const connectors::RowBlock>> blocks,
                        const connectors::LogPosition& from) {
  Planner planner(replica, table, stored);
  for (const auto& block : blocks) planner.add(block, from);
  return planner.finish();
}

}  // namespace freshet::jobs::replication
