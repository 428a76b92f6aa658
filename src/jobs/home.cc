#include "jobs/home.h"

#include <unistd.h>

#include <thread>

#include "base/durable.h"
#include "base/error.h"
#include "base/ids.h"
#include "base/log.h"
#include "connectors/aws_options.h"
#include "jobs/backup/backup.h"
#include "jobs/cluster/cluster_options.h"
#include "jobs/cluster/spark_cluster.h"
#include "jobs/state/keeper.h"
#include "jobs/state/restore.h"
#include "sql/parser.h"

namespace freshet::jobs {
namespace {

namespace fs = std::filesystem;

HomeSettings prepare(HomeSettings settings) {
  settings.folder = fs::weakly_canonical(fs::absolute(settings.folder));
  if (std::error_code unreadable; fs::exists(restoring_marker(settings.folder), unreadable))
    refuse("{} is not wholly restored. Let `freshet restore` finish, or run it again.", settings.folder.string());
  if (settings.threads == 0) settings.threads = std::max(1U, std::thread::hardware_concurrency());
  // To restore the ledger into the home would fence the process that is using the state.
  if (settings.only_reads && !settings.state_url.empty() && !fs::exists(ledger_file(settings))) settings.dry_run = true;
  if (settings.dry_run) return settings;
  for (const char* name : {"logs", "tmp"}) {
    std::error_code error;
    fs::create_directories(settings.folder / name, error);
    if (error) refuse("Cannot make the home folder {}: {}.", settings.folder.string(), error.message());
  }
  // SQLite syncs the ledger's name into the home, but not the home's into the folders above.
  if (!fs::exists(ledger_file(settings))) sync_folder_and_parents(settings.folder);
  return settings;
}

std::unique_ptr<engine::Engine> engine_for(const HomeSettings& settings) {
  return std::make_unique<engine::Engine>(engine::Settings{
      .threads = settings.threads,
      .memory_limit = settings.memory_limit,
      .temporary_folder = settings.dry_run ? "" : settings.folder / "tmp" / ("spill-" + random_uuid())});
}

fs::path all_scratch(const HomeSettings& settings) { return settings.folder / "tmp" / "runs"; }

bool is_spark(const sql::Options& cluster) { return cluster.keyword("TYPE") == "SPARK"; }

HomeSettings share_of(HomeSettings settings, const sql::Options& cluster) {
  if (is_spark(cluster)) return settings;
  if (cluster.has("THREADS")) settings.threads = std::min<size_t>(settings.threads, cluster.integer("THREADS"));
  if (const int64_t limit = memory_limit_of(cluster); limit > 0) {
    const int64_t own = memory_per_run(limit, settings.runs_at_once);
    settings.memory_limit = settings.memory_limit > 0 ? std::min(settings.memory_limit, own) : own;
  }
  return settings;
}

}  // namespace

int64_t memory_per_run(int64_t limit, size_t runs_at_once) {
  constexpr int64_t kLeast = 16'000'000;
  return limit > 0 ? std::max(kLeast, limit / static_cast<int64_t>(runs_at_once)) : 0;
}

struct Home::Stores {
  explicit Stores(HomeSettings prepared)
      : settings(std::move(prepared)),
        ledger(RestoredLedger(settings).file(), settings.dry_run || settings.is_executor
                                                    ? ledger::Ledger::Mode::dry_run
                                                    : ledger::Ledger::Mode::durable),
        connections(ledger),
        lake(settings.folder, ledger, connections, settings.dry_run) {}

  HomeSettings settings;
  ledger::Ledger ledger;
  connectors::Connections connections;
  connectors::Lake lake;
};

Home::Home(HomeSettings wanted)
    : stores_(std::make_unique<Stores>(prepare(std::move(wanted)))),
      engine_(engine_for(stores_->settings)),
      settings(stores_->settings),
      ledger(stores_->ledger),
      connections(stores_->connections),
      lake(stores_->lake),
      engine(*engine_) {
  if (settings.is_executor) return;
  if (!settings.dry_run) open_log(log_file());
  state = StateKeeper::open(*this);
}

Home::Home(Home& whole, std::string name, const sql::Options& options)
    : engine_(is_spark(options) ? nullptr : engine_for(share_of(whole.settings, options))),
      settings(share_of(whole.settings, options)),
      ledger(whole.ledger),
      connections(whole.connections),
      lake(whole.lake),
      engine(engine_ ? *engine_ : whole.engine),
      state(whole.state),
      cluster(std::move(name)),
      spark(is_spark(options) ? std::make_unique<SparkCluster>(*this, options) : nullptr),
      whole_(whole) {
  cores.limit(settings.threads);
}

Home::~Home() = default;

Home& Home::on_cluster(const sql::OptionList& options) { return on_cluster(cluster_named_in(options)); }

Home& Home::on_cluster(const std::string& name) {
  const auto stored = name.empty() ? std::nullopt : ledger.find(ledger::ObjectKind::cluster, name);
  if (!stored) return whole_;
  whole_.let_go_of_old_clusters();
  const std::scoped_lock lock(whole_.mutex_);
  if (const auto known = whole_.on_clusters_.find(stored->sql); known != whole_.on_clusters_.end())
    return *known->second;
  const auto definition = sql::parse_definition<sql::ClusterDefinition>(stored->sql);
  std::unique_ptr<Home> made(new Home(whole_, name, connectors::with_secrets(check_options(definition))));
  return *(whole_.on_clusters_[stored->sql] = std::move(made));
}

void Home::let_go_of_old_clusters() {
  const std::vector<ledger::Definition> current = ledger.list(ledger::ObjectKind::cluster);
  const std::scoped_lock lock(whole_.mutex_);
  for (const auto& [sql, home] : whole_.on_clusters_) {
    if (home->spark && !std::ranges::contains(current, sql, &ledger::Definition::sql)) home->spark->let_go();
  }
}

fs::path Home::scratch() const { return all_scratch(settings) / std::to_string(gettid()); }

void Home::clear_scratch() const {
  std::error_code left_for_next_time;
  fs::remove_all(all_scratch(settings), left_for_next_time);
}

}  // namespace freshet::jobs
