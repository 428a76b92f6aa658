// One table's columns, history and files.
#include "connectors/hudi/hudi_table.h"
#include "iceberg/scan.h"
#include "jobs/transform/tables.h"
#include "server/api/routes.h"
#include "session/description.h"
#include "session/objects.h"
#include "session/tables.h"
#include "sql/parser.h"
#include "sql/printer.h"

namespace freshet::server::api {
namespace {

constexpr size_t kMostSnapshots = 100;
constexpr size_t kMostFiles = 1000;

struct StoredFile {
  std::string path;
  std::optional<int64_t> rows;
  int64_t bytes = 0;
};

Json number_or_null(std::optional<int64_t> number) { return number ? Json(*number) : Json(); }

sql::Path table_named(const std::string& written) {
  const std::vector<sql::Statement> parsed = sql::parse_script("DESCRIBE " + written, "");
  const auto* describe = parsed.size() == 1 ? std::get_if<sql::Describe>(&parsed[0].body) : nullptr;
  if (!describe) refuse("{} is not the name of a table.", written);
  if (session::is_system_name(describe->table)) refuse("A system table has no files or history. DESCRIBE it instead.");
  return describe->table;
}

// Newest first, where the format tells.
std::vector<StoredFile> files_of(const iceberg::Table& table) {
  std::vector<StoredFile> files;
  if (const auto hudi = connectors::as_hudi(table)) {
    for (hudi::Slice& slice : hudi::list_slices(hudi->table)) {
      if (slice.base) slice.logs.insert(slice.logs.begin(), *slice.base);
      for (const hudi::DataFile& file : slice.logs) files.push_back({file.object.url, std::nullopt, file.object.size});
    }
    return files;
  }
  for (const iceberg::PlannedFile& planned : iceberg::plan_scan(table).files | std::views::reverse)
    files.push_back({planned.file.url, planned.file.metrics.rows, planned.file.metrics.bytes});
  return files;
}

Json snapshots_of(const iceberg::TableMetadata& metadata) {
  Json list = Json::array();
  for (const iceberg::Snapshot& snapshot :
       metadata.snapshots | std::views::reverse | std::views::take(kMostSnapshots)) {
    const bool has_operation = snapshot.summary->contains("operation");
    list.push_back({{"id", std::to_string(std::to_underlying(snapshot.id))},
                    {"committed_at", format_timestamp(snapshot.time)},
                    {"operation", has_operation ? Json(snapshot.summary->at("operation")) : Json()},
                    {"added_rows", number_or_null(snapshot.count("added-records"))},
                    {"total_rows", number_or_null(snapshot.count("total-records"))},
                    {"total_files", number_or_null(snapshot.count("total-data-files"))},
                    {"total_bytes", number_or_null(snapshot.count("total-files-size"))}});
  }
  return list;
}

// Without a table, it has no history and no files.
Json describe_table(const sql::Path& name, const char* format, const Fields& columns, const iceberg::Table* table) {
  const std::vector<StoredFile> files = table ? files_of(*table) : std::vector<StoredFile>();
  Json listed = Json::array();
  for (const StoredFile& file : files | std::views::take(kMostFiles))
    listed.push_back({{"path", file.path}, {"rows", number_or_null(file.rows)}, {"bytes", file.bytes}});
  const auto partitioning = table ? session::partitioning_of(table->metadata) : std::vector<sql::PartitionTerm>();
  return {{"name", sql::to_sql(name)},
          {"format", format},
          {"location", table ? Json(table->metadata.location) : Json()},
          {"columns", objects_of(*session::outline(columns, partitioning).to_result())},
          {"snapshots", table ? snapshots_of(table->metadata) : Json::array()},
          {"file_count", files.size()},
          {"total_bytes",
           std::ranges::fold_left(files | std::views::transform(&StoredFile::bytes), int64_t{0}, std::plus())},
          {"files", std::move(listed)}};
}

template <class Look>
auto or_not_found(const Look& look) {
  try {
    return look();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::user) throw;
    throw Refusal(404, error.what());
  }
}

}  // namespace

void get_table(const Call& call) {
  const sql::Path name = or_not_found([&] { return table_named(call.subject); });
  call.lookups.run(call.stop, [&] {
    if (or_not_found([&] { return jobs::find_view(call.home(), name); })) {
      std::vector<std::string> notices;
      const Fields columns = session::open_table(call.home(), name, notices)->fields();
      return call.answer(describe_table(jobs::full_path(name), "view", columns, nullptr));
    }
    const iceberg::Table table = or_not_found([&] { return session::load_table(call.home(), name); });
    call.answer(describe_table(session::full_name(table.name), table.foreign ? "hudi" : "iceberg",
                               table.metadata.schema, &table));
  });
}

}  // namespace freshet::server::api
