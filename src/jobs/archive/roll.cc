#include "jobs/archive/roll.h"

#include "base/file_lock.h"
#include "base/log.h"
#include "base/text.h"
#include "jobs/archive/archive_table.h"
#include "jobs/archive/settings.h"
#include "jobs/audit/recorded_definition.h"
#include "jobs/runner_lock.h"
#include "ledger/audit_store.h"

namespace freshet::jobs {
namespace {

using ledger::Book;
using ledger::Roll;

// Jobs wait while the ledger deletes them.
constexpr int64_t kRunsPerRoll = 20'000;
// A longer backlog waits for the next upkeep.
constexpr int kRollsPerUpkeep = 5;
// Records gather for this long past their age, so that a table gains a file a day.
constexpr sql::Duration kRollInterval = std::chrono::days(1);
// Whoever recalled records is likely to want them again.
constexpr sql::Duration kRecallGrace = std::chrono::hours(1);

class Roller {
 public:
  Roller(Home& home, const ledger::AuditSnapshot& snapshot, std::string place, ledger::RollScope scope)
      : home_(home), store_(home.ledger), snapshot_(snapshot), place_(std::move(place)), scope_(std::move(scope)) {}

  int64_t roll() {
    begin();
    ledger::BookCounts copied{};
    for (const Book book : ledger::kBooks)
      copied[std::to_underlying(book)] = ArchiveTable(home_, place_, snapshot_.layout(book)).append(entries(book));
    store_.finish_roll(std::vector(std::from_range, by_target_ | std::views::values), scope_, copied);
    return std::ranges::fold_left(copied, int64_t{0}, std::plus());
  }

 private:
  // Whoever can read the archive's tables must not learn a secret there.
  void begin() {
    std::vector<std::string> with_secrets;
    for (const std::string& definition : snapshot_.definitions(scope_)) {
      std::string shown = RecordedDefinition::of(definition).shown;
      if (shown == definition) continue;
      with_secrets.push_back(definition);
      stand_ins_[definition].first = std::move(shown);
    }
    id_ = store_.begin_roll(place_, with_secrets);
    for (const auto& [id, definition] : store_.snapshot()->withheld_definitions()) {
      if (stand_ins_.contains(definition)) stand_ins_[definition].second = id;
    }
  }

  // With the archive's further columns. They are counted as they are read.
  ledger::NextEntry entries(Book book) {
    const ledger::BookLayout& layout = snapshot_.layout(book);
    const auto place_of = [&](std::string_view name) { return layout.find(name) - layout.columns.data(); };
    return [this, book, next = snapshot_.read(book, scope_), target = place_of("target"),
            time = place_of(layout.time_column),
            definition = book == Book::runs ? place_of("definition") : 0](ledger::Entry& entry) mutable {
      if (!next(entry)) return false;
      const auto& name = std::get<std::string>(entry[target]);
      Roll& roll = by_target_[name];
      if (roll.entries++ == 0) roll = {.id = id_, .target = name, .place = place_, .entries = 1};
      roll.newest = std::max(roll.newest, from_micros(std::get<int64_t>(entry[time])));
      entry.emplace_back(id_);
      if (book != Book::runs) return true;
      entry.emplace_back();
      if (const auto found = stand_ins_.find(std::get<std::string>(entry[definition])); found != stand_ins_.end())
        std::tie(entry[definition], entry.back()) = found->second;
      return true;
    };
  }

  Home& home_;
  ledger::AuditStore store_;
  const ledger::AuditSnapshot& snapshot_;
  std::string place_;
  ledger::RollScope scope_;
  int64_t id_ = 0;
  std::map<std::string, std::pair<std::string, int64_t>> stand_ins_;  // By definition: what is shown, and its id.
  std::map<std::string, Roll> by_target_;
};

void purge_void_rolls(Home& home) {
  ledger::AuditStore store(home.ledger);
  const auto snapshot = store.snapshot();
  std::map<std::string, std::vector<Roll>> by_place;
  for (const Roll& roll : snapshot->void_rolls()) by_place[roll.place].push_back(roll);
  const std::vector<std::string> catalogs = home.lake.catalog_names();
  for (const auto& [place, rolls] : by_place) {
    if (!std::ranges::contains(catalogs, catalog_in(place))) continue;
    for (const Book book : ledger::kBooks) ArchiveTable(home, place, snapshot->layout(book)).purge(rolls);
    store.forget_rolls(rolls);
  }
}

// `may_go_on` is asked before each roll, under the archive's lock. A reader that starts later waits for that lock, and
// then recalls what it needs.
int64_t roll_older_than(Home& home, const std::string& place, Timestamp before,
                        const std::function<bool(const ledger::AuditSnapshot&)>& may_go_on) {
  std::filesystem::create_directories(home.scratch());
  int64_t rolled = 0;
  while (true) {
    const FileLock lock(archive_lock(home));
    const auto snapshot = ledger::AuditStore(home.ledger).snapshot();
    if (!may_go_on(*snapshot)) break;
    purge_void_rolls(home);
    std::optional<ledger::RollScope> scope = snapshot->rollable(before, kRunsPerRoll);
    if (!scope) break;
    rolled += Roller(home, *snapshot, place, std::move(*scope)).roll();
  }
  if (rolled > 0) log_info(std::format("Rolled {} into {}.", count_of(rolled, "audit record"), place));
  return rolled;
}

bool is_due(const ledger::AuditSnapshot& snapshot, sql::Duration age) {
  const std::vector<Roll> void_rolls = snapshot.void_rolls();
  const auto is_fresh_recall = [&](const Roll& roll) {
    return roll.state == Roll::State::recalled && roll.changed_at > now() - std::min(age, kRecallGrace);
  };
  if (std::ranges::any_of(void_rolls, is_fresh_recall)) return false;
  return !void_rolls.empty() || snapshot.rollable(now() - age - std::min(age, kRollInterval), 1);
}

int64_t count_rollable(const ledger::AuditSnapshot& snapshot, Timestamp before) {
  const std::optional<ledger::RollScope> scope = snapshot.rollable(before, INT64_MAX);
  if (!scope) return 0;
  int64_t count = 0;
  ledger::Entry entry;
  for (const Book book : ledger::kBooks) {
    for (ledger::NextEntry next = snapshot.read(book, *scope); next(entry);) ++count;
  }
  return count;
}

}  // namespace

void roll_if_due(Home& home) {
  const sql::Options settings = archive_settings(home);
  const std::string place = archive_place(settings);
  const sql::Duration age = settings.duration("ROLL_AFTER");
  if (!obstacle_to_rolling(home, place).empty() || !is_due(*ledger::AuditStore(home.ledger).snapshot(), age)) return;
  int rolls = 0;
  roll_older_than(home, place, now() - age, [&](const ledger::AuditSnapshot& snapshot) {
    return ++rolls <= kRollsPerUpkeep && !FileLock::is_held(home.definitions_lock()) &&
           !FileLock::is_held(home.inspection_lock()) && !snapshot.has_pending_cascade();
  });
}

int64_t roll_now(Home& home) {
  const sql::Options settings = archive_settings(home);
  const std::string place = archive_place(settings);
  if (const std::string obstacle = obstacle_to_rolling(home, place); !obstacle.empty()) refuse("{}", obstacle);
  const Timestamp before = now() - settings.duration("ROLL_AFTER");
  if (home.settings.dry_run) return count_rollable(*ledger::AuditStore(home.ledger).snapshot(), before);

  // In this order, since VERIFY may run jobs.
  const FileLock inspections(home.inspection_lock());
  const RunnerLock runs(home);
  return roll_older_than(home, place, before, [](const ledger::AuditSnapshot& /*snapshot*/) { return true; });
}

}  // namespace freshet::jobs
