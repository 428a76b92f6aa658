#include "jobs/state/stored_state.h"

#include <sys/stat.h>

#include <fstream>
#include <ranges>

#include "base/error.h"
#include "base/failpoint.h"
#include "base/io_error.h"
#include "base/parallel.h"
#include "jobs/private_folder.h"
#include "ledger/format.h"

namespace freshet::jobs {
namespace {

constexpr size_t kSegmentsAtOnce = 16;
constexpr int64_t kSnapshotReadBytes = 1 << 20;
constexpr size_t kPartNumberDigits = 16;

// Names sort by the last change that the part holds.
std::string new_part_name(const ledger::ChangeId& last, std::string_view extension) {
  return std::format("{:0{}}-{:016x}.{}", last.number, kPartNumberDigits, random_bits(), extension);
}

void copy_to_file(storage::ObjectReader& object, const std::filesystem::path& file) {
  std::ofstream out(file, std::ios::binary);
  std::string bytes;
  for (int64_t offset = 0; offset < object.size() && out; offset += kSnapshotReadBytes) {
    bytes.resize(std::min(kSnapshotReadBytes, object.size() - offset));
    object.read(offset, bytes);
    out << bytes;
  }
  if (!out.flush()) refuse_io("write", file.string(), errno);
}

}  // namespace

StoredState::StoredState(std::string url)
    : url_(std::move(url)), head_({}, url_ + "head"), store_(storage::s3_store({})) {}

std::string StoredState::part_url(std::string_view name) const { return std::format("{}ledger/{}", url_, name); }

std::optional<StoredState::Current> StoredState::read() const {
  const std::optional<storage::SwappedObject::Content> content = head_.read();
  if (!content) return std::nullopt;
  return Current{StateHead::parse(content->bytes, url_), content->version};
}

std::optional<StoredState::Current> StoredState::swap(const std::string& version, StateHead head) const {
  failpoint("state.before_swap");
  std::optional<std::string> next = head_.swap(version, head.text());
  if (!next) return std::nullopt;
  failpoint("state.after_swap");
  return Current{std::move(head), *std::move(next)};
}

void StoredState::require_conditional_writes(const Current& current) const {
  if (!head_.swap(std::format("\"{:032}\"", 0), current.head.text())) return;
  refuse("The server of {} ignores If-Match, so it could not fence a second process. Keep the state elsewhere.", url_);
}

void StoredState::spill_tail(StateHead& head) const {
  head.segments.push_back(new_part_name(head.last_change, "changes"));
  failpoint("state.before_part");
  store_->put(part_url(head.segments.back()), head.tail);
  failpoint("state.after_part");
  head.segment_bytes += std::ssize(head.tail);
  head.tail.clear();
}

StateHead StoredState::upload_snapshot(const std::filesystem::path& ledger, const std::string& ledger_id,
                                       const std::filesystem::path& scratch) const {
  const PrivateFolder folder(scratch);
  const std::filesystem::path copy = folder.path / "snapshot.db";
  sqlite::Database::open(ledger, sqlite::Access::read_only).execute("VACUUM INTO ?", copy.string());
  StateHead head{.ledger_id = ledger_id,
                 .ledger_format = ledger::format_version(),
                 .last_change = ledger::Outbox::last_change(sqlite::Database::open(copy, sqlite::Access::read_only)),
                 .snapshot_bytes = static_cast<int64_t>(std::filesystem::file_size(copy))};
  head.snapshot = new_part_name(head.last_change, "db");
  failpoint("state.before_part");
  store_->publish(copy, part_url(head.snapshot));
  failpoint("state.after_part");
  return head;
}

void StoredState::prune(const StateHead& head) const {
  const std::string folder = part_url("");
  std::vector<std::string> urls;
  store_->list(folder, [&](const storage::ObjectInfo& object) {
    const std::string name = object.url.substr(folder.size());
    const bool is_part = name.find_first_not_of("0123456789") == kPartNumberDigits && !name.contains('/') &&
                         (name.ends_with(".db") || name.ends_with(".changes"));
    // A process that has taken the state over writes only higher numbers.
    if (is_part && name != head.snapshot && std::stoll(name) <= head.last_change.number) urls.push_back(object.url);
    return true;
  });
  if (urls.empty()) return;
  failpoint("state.before_prune");
  store_->remove(urls);
  failpoint("state.after_prune");
}

void StoredState::download(const StateHead& head, const std::filesystem::path& file) const {
  const std::optional<storage::ObjectInfo> snapshot = store_->stat(part_url(head.snapshot));
  if (!snapshot || snapshot->size != head.snapshot_bytes)
    refuse_damaged_state(url_, std::format("its snapshot {} is missing or changed", head.snapshot));
  copy_to_file(*store_->open(*snapshot), file);

  sqlite::Database database = sqlite::Database::open(file);
  const auto apply = [&](std::string_view changes) {
    for (const std::string_view changeset : split_changesets(changes, url_)) {
      if (!database.apply_changes(changeset)) refuse_damaged_state(url_, "its changes do not fit its snapshot");
    }
  };
  database.transaction([&] {
    int64_t bytes = 0;
    for (size_t first = 0; first < head.segments.size(); first += kSegmentsAtOnce) {
      std::vector<std::string> segments(std::min(kSegmentsAtOnce, head.segments.size() - first));
      parallel_for(segments.size(), segments.size(),
                   [&](size_t index) { segments[index] = store_->get(part_url(head.segments[first + index])); });
      for (const std::string& segment : segments) {
        apply(segment);
        bytes += std::ssize(segment);
      }
    }
    if (bytes != head.segment_bytes) refuse_damaged_state(url_, "some of its changes are cut short");
    apply(head.tail);
    ledger::Outbox::restart(database, {url_, head.ledger_id}, head.last_change);
  });
  database.execute_script("PRAGMA journal_mode = WAL");
}

}  // namespace freshet::jobs
