// The data files that the attempts of one stage write to a table. Only those that a report names may stay.
#pragma once

#include <map>

#include "connectors/lake/data_writer.h"
#include "jobs/cluster/crew.h"

namespace freshet::jobs {

// Where a task is to write them.
struct FileTerms {
  connectors::LentTable table;
  std::string family;

  // On an executor.
  connectors::FileFamily open(const Post& post) const;
};

class StageFiles {
 public:
  // For the crew's next stage. Both must outlive it.
  StageFiles(Crew& crew, const connectors::FileFamily& family);
  StageFiles(const StageFiles&) = delete;
  // Unless it has settled, all are deleted.
  ~StageFiles();

  FileTerms terms() const { return {crew_.lend(family_.table()), family_.name()}; }
  void keep(const iceberg::DataFile& file) { kept_[file.url] = file.metrics.bytes; }
  // Deletes the others. Refuses unless this process finds each of those that are kept, with its size.
  void settle();

 private:
  void sweep_later();

  Crew& crew_;
  const connectors::FileFamily& family_;
  std::string prefix_;
  std::map<std::string, int64_t> kept_;
  bool has_settled_ = false;
};

}  // namespace freshet::jobs
