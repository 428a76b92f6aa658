#include "jobs/shares/cluster_file_work.h"

#include "jobs/cluster/stage_files.h"
#include "jobs/cluster/wire.h"
#include "jobs/load.h"
#include "jobs/shares/key_shuffle.h"

namespace freshet::jobs {

using connectors::Copy;
using connectors::CopyOrder;

std::vector<Copy> ClusterFileWork::copy(connectors::FileFamily& family, std::span<const CopyOrder> orders) {
  if (orders.empty()) return {};
  std::vector<int64_t> bytes(orders.size());
  for (auto&& [order, sum] : std::views::zip(orders, bytes)) {
    for (const iceberg::PlannedFile& planned : order.files) sum += planned.file.metrics.bytes;
  }
  std::vector<std::string> tasks;
  for (const auto& [first, count] : crew_.bundle_bytes(bytes))
    tasks.push_back(to_wire(std::vector(std::from_range, orders.subspan(first, count))));

  StageFiles files(crew_, family);
  std::vector<Copy> copies;
  crew_.run(Work::copy_files, "rewrite files", to_wire(files.terms()), std::move(tasks),
            [&](size_t /*task*/, const std::string& report) {
              for (Copy& copy : from_wire<std::vector<Copy>>(report)) {
                for (const iceberg::DataFile& output : copy.outputs) files.keep(output);
                copies.push_back(std::move(copy));
              }
            });
  files.settle();
  return copies;
}

std::optional<int64_t> ClusterFileWork::match_keys(const connectors::KeyMatching& matching) {
  return match_by_shuffle(crew_, matching);
}

std::string copy_files(const Post& post) {
  connectors::FileFamily family = from_wire<FileTerms>(post.terms).open(post);
  auto orders = from_wire<std::vector<CopyOrder>>(post.order);
  for (CopyOrder& order : orders) find_equality_deletes(family.table(), order.files);
  const HomeSettings& settings = post.home.settings;
  return to_wire(connectors::OwnFileWork(settings.threads, key_memory(settings) / 2).copy(family, orders));
}

void find_equality_deletes(const iceberg::Table& table, std::span<iceberg::PlannedFile> files) {
  std::map<std::string, iceberg::PlannedFile*> wanted;
  for (iceberg::PlannedFile& planned : files) {
    if (planned.equality_deletes.last_sequence_number != 0) wanted[planned.file.url] = &planned;
  }
  if (wanted.empty()) return;
  for (iceberg::PlannedFile& planned : iceberg::plan_scan(table).files) {
    if (const auto own = wanted.extract(planned.file.url)) *own.mapped() = std::move(planned);
  }
  if (!wanted.empty()) fail(ErrorKind::internal, "The snapshot that was planned lacks {}.", wanted.begin()->first);
}

}  // namespace freshet::jobs
