#include "jobs/state/keeper.h"

#include <algorithm>
#include <condition_variable>
#include <utility>

#include "base/error.h"
#include "base/file_lock.h"
#include "base/log.h"
#include "jobs/runner_lock.h"
#include "jobs/serve/serve.h"
#include "jobs/state/restore.h"
#include "ledger/format.h"
#include "sql/lexer.h"

namespace freshet::jobs {
namespace {

constexpr int64_t kMostTailBytes = 64 << 10;
constexpr size_t kMostSegments = 256;
constexpr int64_t kLeastBytesPerSnapshot = 256 << 10;
constexpr int64_t kMostBytesPerSnapshot = 32 << 20;
constexpr int kMostShipTries = 8;
constexpr std::chrono::seconds kStateWatchInterval{2};

constexpr std::string_view kLastingCatalogs =
    "With --state, tables belong in the catalog of a GLUE_CATALOG or ICEBERG_REST connection";

}  // namespace

std::shared_ptr<StateKeeper> StateKeeper::open(Home& home) {
  const HomeSettings& settings = home.settings;
  const std::optional<ledger::Destination> known = ledger::Outbox(home.ledger).destination();
  if (!known && settings.state_url.empty()) return nullptr;
  if (known && !settings.state_url.empty() && known->url != settings.state_url) {
    refuse("The home {} keeps its state in {}, not in {}. To use that one, name an empty home.",
           settings.folder.string(), known->url, settings.state_url);
  }
  auto keeper = std::make_shared<StateKeeper>(home, known.value_or(ledger::Destination{settings.state_url, ""}));
  if (!settings.dry_run && !settings.only_reads) {
    keeper->claim();
  } else if (!known && std::filesystem::exists(ledger_file(settings)) && keeper->stored_.read()) {
    keeper->refuse_other_ledger();
  }
  return keeper;
}

StateKeeper::StateKeeper(Home& home, const ledger::Destination& destination)
    : home_(home), outbox_(home.ledger), stored_(destination.url), ledger_id_(destination.ledger_id) {
  outbox_.set_shipper(this);
}

StateKeeper::~StateKeeper() { outbox_.set_shipper(nullptr); }

void StateKeeper::admit(ledger::ObjectKind kind, const std::string& name) const {
  if (kind != ledger::ObjectKind::table) return;
  // The ledger names a table of the embedded catalog without that catalog.
  const auto tokens = sql::tokenize(name, [](size_t) { return sql::Location{}; });
  if (std::ranges::count_if(tokens, [](const sql::Token& token) { return token.is_name(); }) > 2) return;
  refuse("The table {0} would be in the catalog {1}, which is lost with the home's disk. {2}, as in my_catalog.{0}.",
         name, connectors::kLakeCatalog, kLastingCatalogs);
}

void StateKeeper::refuse_other_ledger() const {
  refuse(
      "The home {} has a ledger of its own, and the state {} holds another. They cannot be merged. To carry on from "
      "the state, name an empty home; to keep this home, name an empty state.",
      home_.settings.folder.string(), stored_.url());
}

void StateKeeper::adopt_state() {
  if (stored_.read()) refuse_other_ledger();
  if (server_of(home_) || RunnerLock::is_held(home_)) {
    refuse("Another process is running the jobs of {} without a state. Stop it before you add --state.",
           home_.settings.folder.string());
  }
  iceberg::Catalog& lake = home_.lake.catalog(std::string(connectors::kLakeCatalog));
  for (const std::string& database : lake.databases()) {
    if (const std::vector<std::string> tables = lake.tables(database); !tables.empty()) {
      refuse(
          "The table {}.{} is in the catalog {}, which is lost with the home's disk. {}. Drop it, or name another "
          "home.",
          database, tables.front(), connectors::kLakeCatalog, kLastingCatalogs);
    }
  }
  outbox_.set_destination(ledger::Destination{stored_.url(), random_uuid()});
}

void StateKeeper::claim() {
  const std::scoped_lock lock(mutex_);
  const FileLock turn(state_lock(home_.settings));
  const bool is_new = !outbox_.destination();
  if (is_new) adopt_state();
  ledger_id_ = outbox_.destination().value_or(ledger::Destination{}).ledger_id;
  outbox_.add_empty_change();
  try {
    ship_outbox();
  } catch (const Error& error) {
    // A state that refuses its first write is not remembered, so that another can be named.
    if (is_new && !current_ && error.kind() == ErrorKind::user) outbox_.set_destination(std::nullopt);
    throw;
  }
  if (current_) stored_.require_conditional_writes(*current_);
}

void StateKeeper::read_head() {
  std::optional<StoredState::Current> found = stored_.read();
  if (!found && current_) {
    why_fenced_ = std::format("This process is fenced: the state {} has been deleted.", stored_.url());
  } else if (found && found->head.ledger_id != ledger_id_ && !current_) {
    refuse_other_ledger();
  } else if (found && !outbox_.has(found->head.last_change)) {
    why_fenced_ = std::format(
        "This process is fenced: another home has taken over the state {}, so {} is out of date. To take the state "
        "back, start with an empty home.",
        stored_.url(), home_.settings.folder.string());
  }
  if (!why_fenced_.empty()) refuse("{}", why_fenced_);
  current_ = std::move(found);
  must_read_head_ = false;
}

StateHead StateKeeper::next_head(const std::vector<ledger::Change>& changes) const {
  const auto snapshot = [&] {
    return stored_.upload_snapshot(ledger_file(home_.settings), ledger_id_, state_scratch(home_.settings));
  };
  if (!current_ || current_->head.ledger_format != ledger::format_version()) return snapshot();
  StateHead head = current_->head;
  for (const ledger::Change& change : changes) {
    if (!change.changeset) return snapshot();
    append_changeset(head.tail, *change.changeset);
    head.last_change = change.id;
  }
  if (std::ssize(head.tail) <= kMostTailBytes) return head;
  // The larger the ledger, the rarer its snapshots.
  const int64_t most_bytes = std::clamp(head.snapshot_bytes, kLeastBytesPerSnapshot, kMostBytesPerSnapshot);
  if (head.segments.size() >= kMostSegments || head.segment_bytes + std::ssize(head.tail) > most_bytes)
    return snapshot();
  stored_.spill_tail(head);
  return head;
}

void StateKeeper::ship_outbox() {
  if (!why_fenced_.empty()) refuse("{}", why_fenced_);
  std::string snapshot;
  for (int tries = 0;; ++tries) {
    // Another process of this home may have shipped since.
    if (must_read_head_ || !current_ || !outbox_.has(current_->head.last_change)) read_head();
    const std::vector<ledger::Change> changes = outbox_.changes_after(current_ ? current_->head.last_change.number : 0);
    if (changes.empty()) break;
    if (tries == kMostShipTries) fail(ErrorKind::transient, "Cannot write {}head: each try conflicts.", stored_.url());
    StateHead head = next_head(changes);
    if (current_ && head.snapshot != current_->head.snapshot) snapshot = head.snapshot;
    must_read_head_ = true;
    if (auto swapped = stored_.swap(current_ ? current_->version : "", std::move(head))) {
      current_ = std::move(swapped);
      must_read_head_ = false;
      break;
    }
  }
  if (!current_) return;
  outbox_.mark_shipped(current_->head.last_change.number);
  if (current_->head.snapshot != snapshot || !current_->head.segments.empty()) return;
  try {
    stored_.prune(current_->head);
  } catch (const Error& error) {
    log_warning(std::format("Old objects of the state stay until its next snapshot. {}", error.what()));
  }
}

void StateKeeper::ship() {
  const std::scoped_lock lock(mutex_);
  const FileLock turn(state_lock(home_.settings));
  try {
    ship_outbox();
  } catch (const Error& error) {
    if (!why_fenced_.empty()) throw;
    fail(error.kind(), "The change is in the home, but will reach the state only with the next one. {}", error.what());
  }
}

void StateKeeper::watch(const std::stop_token& stop) {
  std::condition_variable_any never;
  std::unique_lock lock(mutex_);
  std::string logged;
  while (why_fenced_.empty()) {
    never.wait_for(lock, stop, kStateWatchInterval, [] { return false; });
    if (stop.stop_requested()) return;
    try {
      const FileLock turn(state_lock(home_.settings));
      must_read_head_ = true;
      ship_outbox();
      logged.clear();
    } catch (const std::exception& error) {
      if (std::exchange(logged, error.what()) != error.what()) log_warning(error.what());
    }
  }
}

void StateKeeper::refuse_if_fenced() const {
  const std::scoped_lock lock(mutex_);
  if (!why_fenced_.empty()) refuse("{}", why_fenced_);
}

}  // namespace freshet::jobs
