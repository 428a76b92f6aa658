#include "jobs/backup/backup.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "base/failpoint.h"
#include "base/io_error.h"
#include "base/sqlite.h"
#include "base/text.h"
#include "jobs/private_folder.h"
#include "jobs/runner_lock.h"
#include "jobs/state/restore.h"
#include "storage/url.h"

namespace freshet::jobs {
namespace {

namespace fs = std::filesystem;

constexpr int kBackupFormat = 1;
constexpr const char* kManifest = "backup.json";
constexpr std::array kDatabases = {"state.db", "catalog.db"};

fs::path resolved(const fs::path& path) {
  const fs::path whole = fs::weakly_canonical(fs::absolute(path));
  return whole.has_filename() ? whole : whole.parent_path();
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  return (path / "").native().starts_with((folder / "").native());
}

// A volume's root has `lost+found`, and a home's warehouse may be a link to another disk.
bool is_vacant(const fs::path& folder) {
  if (!fs::exists(folder)) return true;
  return fs::is_directory(folder) && std::ranges::all_of(fs::directory_iterator(folder), [](const fs::path& entry) {
           return entry.filename() == "lost+found" || (entry.filename() == "warehouse" && is_vacant(entry));
         });
}

// Of what an earlier try has restored.
void clear_home(const fs::path& home) {
  for (const char* name : {"state.db", "catalog.db", "tokens"}) fs::remove_all(home / name);
  if (!fs::exists(home / "warehouse")) return;
  for (const fs::path& entry : fs::directory_iterator(home / "warehouse")) {
    if (entry.filename() != "lost+found") fs::remove_all(entry);
  }
}

fs::path backup_lock(const Home& home) { return home.settings.folder / "backup.lock"; }
fs::path holding_folder(const Home& home) { return home.settings.folder / "tmp" / "backup"; }

void sync_file_system(const fs::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_CLOEXEC);
  const int error = descriptor >= 0 && syncfs(descriptor) == 0 ? 0 : errno;
  close(descriptor);
  if (error != 0) refuse_io("write", folder, error);
}

// Gives the size and hash. The copy keeps the time, by which upkeep tells an orphan's age.
nlohmann::json copy_and_hash(const fs::path& from, const fs::path& to) {
  std::ifstream in(from, std::ios::binary);
  if (!in) refuse_io("read", from);
  fs::create_directories(to.parent_path());
  std::ofstream out(to, std::ios::binary);
  if (!out) refuse_io("write", to);
  fs::permissions(to, fs::status(from).permissions());
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash(XXH3_createState(), XXH3_freeState);
  XXH3_64bits_reset(hash.get());
  int64_t bytes = 0;
  for (std::array<char, 1 << 16> block{}; in && out; bytes += in.gcount()) {
    in.read(block.data(), block.size());
    XXH3_64bits_update(hash.get(), block.data(), in.gcount());
    out.write(block.data(), in.gcount());
  }
  if (in.bad()) refuse_io("read", from);
  out.close();
  if (!out) refuse_io("write", to);
  fs::last_write_time(to, fs::last_write_time(from));
  return {{"bytes", bytes}, {"xxh3", std::format("{:016x}", XXH3_64bits_digest(hash.get()))}};
}

// A table's files never change, so a link holds one as well as a copy. Another file system takes no link.
void hold_files(const fs::path& folder, const fs::path& held) {
  fs::create_directories(held);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path twin = held / entry.path().filename();
    if (entry.path().filename() == "lost+found") continue;
    if (escape_invalid_utf8(twin.filename().native()) != twin.filename().native())
      refuse("The name of {} is not UTF-8, so it is no table's. Move it away.",
             escape_invalid_utf8(entry.path().native()));
    if (entry.is_directory()) hold_files(entry, twin);
    if (!entry.is_regular_file()) continue;
    std::error_code error;
    fs::create_hard_link(fs::canonical(entry), twin, error);
    if (error) copy_and_hash(entry, twin);
  }
}

void hold_home(const Home& home, const fs::path& held, const std::function<void()>& on_wait) {
  const fs::path& folder = home.settings.folder;
  const FileLock changes(home.definitions_lock(), on_wait);
  const RunnerLock runs(home, on_wait);
  for (const char* name : kDatabases) {
    if (!fs::exists(folder / name)) continue;
    sqlite::Database::open(folder / name, sqlite::Access::read_only).execute("VACUUM INTO ?", (held / name).string());
    fs::permissions(held / name, fs::status(folder / name).permissions());
  }
  // A copy lacks that mode, without which a reader holds up every writer.
  sqlite::Database::open(held / "state.db").execute_script("PRAGMA journal_mode = WAL");
  for (const char* name : {"warehouse", "tokens"}) {
    if (fs::exists(folder / name)) hold_files(folder / name, held / name);
  }
}

// Notes the tables whose files are elsewhere, and returns whether any are in the warehouse.
bool sort_tables(const fs::path& catalog, BackupReport& report) {
  if (!fs::exists(catalog)) return false;
  const std::string warehouse = storage::file_url(report.home / "warehouse" / "");
  const sqlite::Database database = sqlite::Database::open(catalog, sqlite::Access::read_only);
  sqlite::Statement tables =
      database.query("SELECT table_namespace || '.' || table_name, metadata_location FROM iceberg_tables ORDER BY 1");
  bool has_own = false;
  while (tables.step()) {
    const bool is_own = tables.text(1).starts_with(warehouse);
    has_own |= is_own;
    if (!is_own) report.outside_tables.push_back(tables.text(0));
  }
  return has_own;
}

void write_manifest(const fs::path& folder, const nlohmann::json& manifest) {
  const fs::path draft = folder / "backup.new";
  std::ofstream out(draft);
  out << manifest.dump(1) << '\n';
  out.close();
  if (!out) refuse_io("write", draft);
  sync_file_system(folder);
  failpoint("backup.before_manifest");
  fs::rename(draft, folder / kManifest);
  sync_file_system(folder);
}

nlohmann::json read_manifest(const fs::path& folder) {
  std::ifstream in(folder / kManifest);
  if (!in)
    refuse("{} has no {} that can be read, so it is not a backup, or one that was cut short.", folder.string(),
           kManifest);
  nlohmann::json manifest = nlohmann::json::parse(in, nullptr, /*allow_exceptions=*/false);
  if (manifest.contains("format") && manifest["format"] > kBackupFormat)
    refuse("{} was made by a later Freshet.", folder.string());
  const auto is_inside = [](const auto& file) {
    const fs::path name = file.key();
    return name.is_relative() && !std::ranges::contains(name, fs::path(".."));
  };
  const auto is_there = [&](const char* key) { return manifest.contains(key); };
  if (!std::ranges::all_of(std::array{"home", "taken-at", "has-tables", "outside-tables", "files"}, is_there) ||
      !manifest["files"].contains("state.db") || !std::ranges::all_of(manifest["files"].items(), is_inside))
    refuse("{} is damaged.", (folder / kManifest).string());
  return manifest;
}

}  // namespace

BackupReport back_up(HomeSettings settings, const fs::path& folder, const std::function<void()>& on_wait) {
  settings.only_reads = true;
  if (!fs::exists(ledger_file(settings))) refuse("There is no home at {}.", resolved(settings.folder).string());
  const Home home(settings);
  if (home.state)
    refuse("The home's ledger is kept in S3, which an older copy cannot replace. Back up that folder of S3.");
  if (lies_in(resolved(folder), resolved(home.settings.folder))) refuse("A backup cannot lie inside its home.");
  if (!is_vacant(folder)) refuse("{} is not empty. Name a new folder.", folder.string());
  fs::create_directories(folder);
  fs::permissions(folder, fs::perms::owner_all);

  const FileLock only_backup(backup_lock(home), on_wait);
  const PrivateFolder held(holding_folder(home));
  hold_home(home, held.path, on_wait);
  failpoint("backup.after_hold");
  BackupReport report{resolved(home.settings.folder), now()};
  const bool has_own_tables = sort_tables(held.path / "catalog.db", report);
  nlohmann::json files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(held.path)) {
    if (!entry.is_regular_file()) continue;
    const fs::path name = entry.path().lexically_relative(held.path);
    report.bytes += (files[name.string()] = copy_and_hash(entry, folder / name))["bytes"].get<int64_t>();
    ++report.files;
  }
  write_manifest(folder, {{"format", kBackupFormat},
                          {"home", report.home},
                          {"taken-at", to_micros(report.taken_at)},
                          {"has-tables", has_own_tables},
                          {"outside-tables", report.outside_tables},
                          {"files", std::move(files)}});
  return report;
}

void sweep_dead_backup(const Home& home) {
  if (!fs::exists(holding_folder(home))) return;
  try {
    const FileLock lock(backup_lock(home), [] { fail(ErrorKind::conflict, "A backup is under way."); });
    fs::remove_all(holding_folder(home));
  } catch (const std::exception&) {
    return;
  }
}

BackupReport restore_backup(const fs::path& folder, const fs::path& home) {
  const nlohmann::json manifest = read_manifest(folder);
  BackupReport report{.home = resolved(home),
                      .taken_at = from_micros(manifest.at("taken-at")),
                      .outside_tables = manifest.at("outside-tables")};
  if (const std::string was = manifest.at("home"); manifest.at("has-tables") && was != report.home)
    refuse("The backup's tables name their files by paths in {0}, so it must be restored there: add --home {0}.", was);
  const fs::path marker = restoring_marker(home);
  if (!fs::exists(marker) && !is_vacant(home))
    refuse("{} is not empty. Stop its server, and move it aside first.", report.home.string());

  fs::create_directories(home);
  const FileLock only_restore(marker, [] { refuse("Another process is restoring this home."); });
  sync_file_system(home);
  clear_home(home);
  for (const auto& [name, expected] : manifest["files"].items()) {
    if (copy_and_hash(folder / name, home / name) != expected)
      refuse("{} has changed since the backup was made. Restore another.", (folder / name).string());
    report.bytes += expected["bytes"].get<int64_t>();
    ++report.files;
  }
  if (fs::exists(home / "tokens")) fs::permissions(home / "tokens", fs::perms::owner_all);
  if (fs::exists(home / "warehouse")) sync_file_system(home / "warehouse");
  sync_file_system(home);
  failpoint("restore.before_finish");
  fs::remove(marker);
  sync_file_system(home);
  return report;
}

}  // namespace freshet::jobs
