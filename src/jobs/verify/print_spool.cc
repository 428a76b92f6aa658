#include "jobs/verify/print_spool.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "base/io_error.h"

namespace freshet::jobs {
namespace {

constexpr size_t kPrintBytes = 256 << 20;
constexpr int kBucketBits = std::countr_zero(PrintSpool::kBuckets);

}  // namespace

// A vector may take twice the room of what it holds.
PrintSpool::PrintSpool(const HomeSettings& settings)
    : folder_(settings.folder / "tmp"),
      most_held_((settings.memory_limit > 0 ? settings.memory_limit / 4 : kPrintBytes) / sizeof(Print) / 2),
      buckets_(kBuckets) {}

void PrintSpool::add(std::span<const Print> prints) {
  const std::lock_guard lock(mutex_);
  for (const Print& print : prints) buckets_[print.identity >> (64 - kBucketBits)].held.push_back(print);
  held_ += prints.size();
  if (held_ > most_held_) spill();
}

void PrintSpool::spill() {
  if (!file_) {
    file_ = make_unnamed_file(folder_);
    if (!file_) refuse_io("keep row hashes in", folder_);
  }
  for (auto& [held, spilt] : buckets_) {
    if (held.empty()) continue;
    spilt.emplace_back(std::ftell(file_.get()), held.size());
    if (std::fwrite(held.data(), sizeof(Print), held.size(), file_.get()) != held.size())
      refuse_io("keep row hashes in", folder_);
    held.clear();
  }
  held_ = 0;
}

std::vector<Print> PrintSpool::take(Bucket& bucket) {
  const std::lock_guard lock(mutex_);
  std::vector<Print> prints = std::exchange(bucket.held, {});
  for (const auto& [offset, count] : std::exchange(bucket.spilt, {})) {
    prints.resize(prints.size() + count);
    if (std::fseek(file_.get(), offset, SEEK_SET) != 0 ||
        std::fread(&prints[prints.size() - count], sizeof(Print), count, file_.get()) != count)
      refuse_io("read row hashes back from", folder_);
  }
  return prints;
}

void PrintSpool::for_each_bucket(const std::function<void(size_t, std::vector<Print>)>& visit) {
  for (auto&& [index, bucket] : std::views::enumerate(buckets_)) visit(index, take(bucket));
}

void PrintSpool::for_each_group(Portion portion, const std::function<void(std::span<Print>)>& visit) {
  for (auto&& [index, bucket] : std::views::enumerate(buckets_)) {
    if (!portion.has(index, kBuckets)) continue;
    std::vector<Print> prints = take(bucket);
    std::ranges::sort(prints, {}, &Print::identity);
    const auto are_alike = [](const Print& a, const Print& b) { return a.identity == b.identity; };
    for (const auto group : prints | std::views::chunk_by(are_alike)) visit(group);
  }
}

}  // namespace freshet::jobs
