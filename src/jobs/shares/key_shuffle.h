// An upsert that is too large for one task. Tasks read the keys of the run's files and of the table's, and deal them
// into buckets by their hashes. One task for each bucket then finds which rows must go.
#pragma once

#include "connectors/lake/file_work.h"
#include "jobs/cluster/crew.h"

namespace freshet::jobs {

// As `FileWork::match_keys`.
std::optional<int64_t> match_by_shuffle(Crew& crew, const connectors::KeyMatching& matching);

std::string shuffle_keys(const Post& post);
std::string match_keys(const Post& post);

}  // namespace freshet::jobs
