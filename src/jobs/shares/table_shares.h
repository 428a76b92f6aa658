// The ranges of a database's table, which executors read.
#pragma once

#include "jobs/replication/chosen_table.h"
#include "jobs/replication/table_part.h"
#include "jobs/shares/share.h"

namespace freshet::jobs {
namespace replication {

class TableShares final : public SharedSource {
 public:
  // `token` is as for `Database::join_snapshot`. The parts must outlive it, and gain what their readers find.
  TableShares(Home& home, const sql::JobDefinition& job, std::string token, const PartRules& rules,
              std::span<TablePart> parts);

  // As in PartReader.
  void skim(int64_t most_rows);
  int64_t values_substituted() const { return substituted_; }

  Crew& crew() override { return crew_; }
  Division divide(const Task& task) override;
  void note(size_t share, std::string_view findings) override;

 private:
  Crew crew_;
  std::string terms_;
  std::span<TablePart> parts_;
  int64_t substituted_ = 0;
};

}  // namespace replication

std::string digest_rows(const Post& post);
std::string read_table(const ShareReading& reading);

}  // namespace freshet::jobs
