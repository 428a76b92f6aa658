#include "jobs/cluster/spark_cluster.h"

#include "base/io_error.h"
#include "base/log.h"
#include "connectors/locations.h"
#include "jobs/cluster/spark_application.h"
#include "storage/url.h"

namespace freshet::jobs {
namespace {

// Spark ends a cancelled attempt within seconds, unless its machine is out of touch.
constexpr std::chrono::seconds kSweepDelay{30};
constexpr int64_t kSlotsOfOneMachine = 2;

// A claim names a shared folder, by its URL and its connection. The process that uses the folder has it locked.
void remove_abandoned_folders(const std::filesystem::path& claims, connectors::Connections& connections) {
  for (const std::filesystem::directory_entry& claim : std::filesystem::directory_iterator(claims)) {
    SharedFolder folder;
    std::ifstream text(claim.path());
    if (!std::getline(text, folder.url) || !std::getline(text, folder.connection) || FileLock::is_held(claim)) continue;
    clean_up_quietly([&] {
      folder.remove(connections);
      std::filesystem::remove(claim);
    });
  }
}

}  // namespace

SparkCluster::~SparkCluster() {
  sweeper_ = {};
  application_.reset();
  endings_.clear();
  for (const Sweep& sweep : sweeps_) clean_up_quietly(sweep.second);
  if (!claim_lock_) return;
  clean_up_quietly([&] {
    folder_.remove(home_.connections);
    std::filesystem::remove(claim_);
  });
}

std::shared_ptr<SparkApplication> SparkCluster::application() {
  const std::scoped_lock one_start(starting_);
  std::unique_lock lock(mutex_);
  std::shared_ptr<SparkApplication> current = application_;
  lock.unlock();
  if (current && current->ask_slots() > 0) return current;
  current.reset();
  let_go();
  const std::filesystem::path log = home_.settings.dry_run ? "" : home_.log_file().replace_filename("spark.log");
  current = std::make_shared<SparkApplication>(home_.cluster, options_, log);
  lock.lock();
  return application_ = current;
}

int64_t SparkCluster::run_scale() const {
  const std::scoped_lock lock(mutex_);
  return std::max<int64_t>(1, application_ ? static_cast<int64_t>(application_->last_slots()) / kSlotsOfOneMachine : 1);
}

SharedFolder SparkCluster::shared_location() const {
  const std::string location = options_.has("SHARED_LOCATION") ? options_.string("SHARED_LOCATION")
                                                               : (home_.settings.folder / "tmp" / "shared").string();
  return {options_.has("STORAGE_CONNECTION") ? options_.identifier("STORAGE_CONNECTION") : "",
          storage::join_url(
              storage::is_s3_url(location) ? location : connectors::url_of(connectors::absolute_location(location, {})),
              "")};
}

void SparkCluster::claim_folder() {
  const std::filesystem::path claims = home_.settings.folder / "tmp" / "claims";
  std::filesystem::create_directories(claims);
  remove_abandoned_folders(claims, home_.connections);
  const std::string name = "freshet-" + random_uuid();
  folder_ = shared_location();
  folder_.url += name + "/";
  claim_lock_.emplace(claim_ = claims / name);
  if (!(std::ofstream(claim_) << folder_.url << '\n' << folder_.connection << '\n' << std::flush))
    refuse_io("write", claim_);
}

SharedFolder SparkCluster::new_folder() {
  if (home_.settings.dry_run) return {};
  const std::scoped_lock lock(mutex_);
  if (!claim_lock_) claim_folder();
  return {folder_.connection, std::format("{}{:016x}/", folder_.url, random_bits())};
}

void SparkCluster::sweep_later(std::function<void()> sweep) {
  const std::scoped_lock lock(mutex_);
  sweeps_.emplace_back(std::chrono::steady_clock::now() + kSweepDelay, std::move(sweep));
  if (!sweeper_.joinable()) sweeper_ = std::jthread([this](const std::stop_token& stop) { sweep_until(stop); });
  has_sweeps_.notify_one();
}

void SparkCluster::sweep_until(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_sweeps_.wait(lock, stop, [&] { return !sweeps_.empty(); })) {
    const Sweep next = sweeps_.front();
    has_sweeps_.wait_until(lock, stop, next.first, [] { return false; });
    if (stop.stop_requested()) return;
    sweeps_.pop_front();
    lock.unlock();
    clean_up_quietly(next.second);
    lock.lock();
  }
}

void SparkCluster::let_go() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(endings_, [](const auto& ending) {
    return ending.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  if (!application_) return;
  endings_.push_back(std::async(std::launch::async, [last = std::move(application_)]() mutable { last.reset(); }));
}

void clean_up_quietly(const std::function<void()>& work) noexcept {
  try {
    work();
  } catch (const std::exception& error) {
    log_warning(std::format("Files that a cluster no longer needs were left behind. {}", error.what()));
  }
}

}  // namespace freshet::jobs
