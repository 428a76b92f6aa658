#include "jobs/cluster/stage_files.h"

#include "connectors/locations.h"
#include "jobs/cluster/spark_cluster.h"

namespace freshet::jobs {
namespace {

using FileSizes = std::map<std::string, int64_t>;

// Gives the sizes of those that are left.
FileSizes delete_others(storage::ObjectStore& store, const std::string& prefix, const FileSizes& kept) {
  FileSizes found;
  std::vector<std::string> strays;
  store.list(prefix, [&](storage::ObjectInfo object) {
    if (kept.contains(object.url)) {
      found[object.url] = object.size;
    } else {
      strays.push_back(std::move(object.url));
    }
    return true;
  });
  if (!strays.empty()) store.remove(strays);
  return found;
}

}  // namespace

connectors::FileFamily FileTerms::open(const Post& post) const {
  return {post.home.lake.borrow(table), std::format("{}-{}", family, post.attempt), post.home.scratch()};
}

StageFiles::StageFiles(Crew& crew, const connectors::FileFamily& family)
    : crew_(crew),
      family_(family),
      prefix_(
          iceberg::data_file_url(family.table().metadata, std::format("{}-{}-", family.name(), crew.next_stage()))) {}

StageFiles::~StageFiles() {
  if (has_settled_) return;
  kept_.clear();
  clean_up_quietly([&] {
    sweep_later();
    delete_others(*family_.table().store, prefix_, {});
  });
}

void StageFiles::settle() {
  FileSizes found = delete_others(*family_.table().store, prefix_, kept_);
  for (const auto& [url, size] : kept_) {
    if (found[url] == size) continue;
    refuse(
        "An executor of the cluster {} has written {}, but this machine does not find it whole. The table must be in "
        "S3, or on a disk that all machines share.",
        crew_.home().cluster, connectors::file_name_of(url));
  }
  has_settled_ = true;
  if (crew_.has_stragglers()) sweep_later();
}

void StageFiles::sweep_later() {
  crew_.home().spark->sweep_later(
      [store = family_.table().store, prefix = prefix_, kept = kept_] { delete_others(*store, prefix, kept); });
}

}  // namespace freshet::jobs
