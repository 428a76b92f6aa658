#include <nlohmann/json.hpp>

#include "base/parallel.h"
#include "iceberg/lake.h"
#include "iceberg/manifest.h"
#include "iceberg/table_files.h"

namespace freshet::iceberg {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

class CommitTest : public LakeTest {
 protected:
  DataFile file(const std::string& file_name, int64_t partition = 0) const {
    const ColumnMetrics id{
        FieldId{1}, 9, 10, 0, {}, to_bytes(partition, Type::int64), to_bytes(partition, Type::int64)};
    return {.url = data_file_url(first.metadata, file_name), .partition = {partition}, .metrics = {10, 100, {4}, {id}}};
  }

  std::vector<std::string> live_names() const {
    std::vector<std::string> names;
    for (const PlannedFile& planned : plan_scan(catalog->load(name)).files)
      names.push_back(fs::path(planned.file.url).filename());
    return names;
  }

  std::set<std::string> files_on_disk() const {
    std::set<std::string> urls;
    first.store->list(first.metadata.location,
                      [&](const storage::ObjectInfo& object) { return urls.insert(object.url).second; });
    return urls;
  }

  Fields schema = {column(1, "$id", Type::int64), column(2, "n", Type::int32)};
  Table first = create(schema, {{{"$id"}}});
};

TEST_F(CommitTest, FilesComeBackAsCommitted) {
  apply({.added = {file("a", -5), file("b", 7)}});
  const Table table = apply({.added = {file("c", 9)}});
  EXPECT_THAT(live_names(), ElementsAre("a", "b", "c"));
  const ScanPlan plan = plan_scan(table, {{FieldId{1}, Comparison::less, {int64_t{0}}}});
  ASSERT_EQ(plan.files.size(), 1);
  EXPECT_TRUE(plan.files[0].file == file("a", -5));
  EXPECT_EQ(plan.skipped_files, 2);
}

TEST_F(CommitTest, RetriesOnAFreshTableWithTheSameManifest) {
  std::vector<int64_t> sequence_numbers;
  const Table table = commit(*catalog, name, [&](const Attempt& attempt) {
    if (sequence_numbers.empty()) apply({.added = {file("rival")}});
    sequence_numbers.push_back(attempt.sequence_number);
    Change change{.added = {file("ours")}};
    change.set_properties["mark"] = std::to_string(std::to_underlying(attempt.snapshot_id));
    return change;
  });
  EXPECT_THAT(sequence_numbers, ElementsAre(1, 2));
  EXPECT_EQ(table.metadata.property("mark"), std::to_string(std::to_underlying(*table.metadata.current_snapshot_id)));
  EXPECT_EQ(plan_scan(table).files.at(1).sequence_number, 2);
  EXPECT_THAT(reachable_files(table), testing::IsSupersetOf(files_on_disk()));
  EXPECT_THAT(files_on_disk(), testing::Each(testing::Not(testing::EndsWith("-m2.avro"))));
}

TEST_F(CommitTest, RacingWritersLoseNothing) {
  parallel_for(24, 6, [&](size_t i) {
    commit(*open_catalog(), name, [&](const Attempt&) { return Change{.added = {file(std::to_string(i))}}; });
  });
  EXPECT_EQ(live_names().size(), 24);
  EXPECT_EQ(catalog->load(name).metadata.current_snapshot()->summary->at("total-records"), "240");
}

TEST_F(CommitTest, RemovesOnlyLiveFiles) {
  const ScanPlan before = plan_scan(apply({.added = {file("a"), file("b")}}));
  const Change replace{.operation = Operation::replace, .added = {file("c")}, .removed = {before.files[0]}};
  const Table table = apply(replace);
  EXPECT_THAT(live_names(), ElementsAre("b", "c"));
  EXPECT_EQ(plan_scan(table).files[0].sequence_number, 1);
  EXPECT_EQ(table.metadata.current_snapshot()->summary->at("total-files-size"), "200");
  EXPECT_THAT([&] { apply(replace); }, fails_with(ErrorKind::conflict, "has removed"));
}

TEST_F(CommitTest, DoesNotBringBackDeletedRows) {
  const ScanPlan before = plan_scan(apply({.added = {file("a")}}));
  DataFile deletes = file("deletes");
  deletes.content = Content::position_deletes;
  const Table table = apply({.operation = Operation::remove, .added = {deletes}});
  EXPECT_THAT([&] { apply({.operation = Operation::replace, .added = {file("b")}, .removed = before.files}); },
              fails_with(ErrorKind::conflict, "has deleted rows"));
  apply({.operation = Operation::replace, .added = {file("b")}, .removed = plan_scan(table).files});
  EXPECT_THAT(plan_scan(catalog->load(name)).files.at(0).deletes, testing::IsEmpty());
}

TEST_F(CommitTest, DeletesNeedTheirDataFileToBeLive) {
  const ScanPlan before = plan_scan(apply({.added = {file("a")}}));
  apply({.operation = Operation::replace, .added = {file("b")}, .removed = before.files});
  DataFile deletes = file("deletes");
  deletes.content = Content::position_deletes;
  EXPECT_THAT([&] { apply({.operation = Operation::remove, .added = {deletes}, .referenced = {file("a").url}}); },
              fails_with(ErrorKind::conflict, "has removed"));
}

TEST_F(CommitTest, MergingManifestsKeepsFilesAndTheirSequenceNumbers) {
  DataFile foreign = file("a", 3);
  foreign.key_metadata = "key";
  foreign.equality_ids = {1, 2};
  foreign.sort_order_id = 4;
  foreign.referenced_data_file = "other";
  for (const DataFile& added : {foreign, file("b", 1), file("c", 2)}) apply({.added = {added}});
  const Table table = apply({.operation = Operation::replace, .merges_manifests = true});
  EXPECT_EQ(read_manifest_list(table, *table.metadata.current_snapshot()).size(), 1);
  EXPECT_THAT(live_names(), ElementsAre("a", "b", "c"));
  EXPECT_TRUE(plan_scan(table).files.at(0).file == foreign);
  EXPECT_EQ(plan_scan(table).files.at(2).sequence_number, 3);
  EXPECT_EQ(apply({.operation = Operation::replace, .merges_manifests = true}).metadata_url, table.metadata_url);
}

TEST_F(CommitTest, SchemaChangesMakeNoSnapshot) {
  schema[1].type = Type::int64;
  schema.push_back(column(3, "tags", Type::list, {column(4, "element", Type::string)}));
  apply({{.schema = schema}});
  const TableMetadata metadata = catalog->load(name).metadata;
  EXPECT_TRUE(metadata.schema == schema);
  EXPECT_EQ(metadata.last_column_id, FieldId{4});
  EXPECT_TRUE(metadata.snapshots.empty());
  schema[1].type = Type::float64;
  EXPECT_THAT([&] { apply({{.schema = schema}}); }, is_refused("from bigint to double"));
  EXPECT_THAT([&] { apply({{.schema = Fields{}}}); }, is_refused("partitioned by it"));
}

TEST_F(CommitTest, APartitionFieldGivesItsNameUpToAColumn) {
  name.table = "bucketed";
  create(schema, {{{"n"}, {TransformKind::bucket, 2}}});
  schema.push_back(column(3, "n_bucket", Type::string));
  EXPECT_EQ(apply({{.schema = schema}}).metadata.default_spec().fields[0].name, "n_bucket_1000");
}

TEST_F(CommitTest, KeepsWhatItDoesNotUnderstand) {
  nlohmann::json document = *first.metadata.document;
  document["refs"]["audit"] = {{"snapshot-id", INT64_MAX}, {"type", "tag"}};
  document["novelty"] = 1;
  document["properties"]["write.metadata.previous-versions-max"] = "2";
  TableMetadata metadata = metadata_from_json(document);
  const Snapshot snapshot{.summary = std::make_shared<const nlohmann::json>(nlohmann::json::object())};
  for (const char* url : {"a", "b", "c"}) metadata = next_metadata(metadata, url, {}, snapshot);
  EXPECT_THAT(to_json_text(metadata), testing::HasSubstr(R"("audit":{"snapshot-id":9223372036854775807)"));
  EXPECT_TRUE(metadata.document->contains("novelty"));
  EXPECT_THAT(previous_metadata_files(metadata), ElementsAre("b", "c"));
  document["format-version"] = 3;
  EXPECT_THAT([&] { parse_metadata(document.dump(), "url"); }, is_refused("format version 3"));
}

TEST(Ancestry, TellsRollbackFromExpiry) {
  const auto snapshot = [](int64_t id, int64_t parent) { return Snapshot{SnapshotId{id}, SnapshotId{parent}, id}; };
  const TableMetadata table{.snapshots = {snapshot(3, 2), snapshot(4, 3), snapshot(6, 3)},
                            .current_snapshot_id = SnapshotId{6}};
  EXPECT_EQ(is_ancestor(table, SnapshotId{6}), Ancestry::yes);
  EXPECT_EQ(is_ancestor(table, SnapshotId{2}), Ancestry::yes);
  EXPECT_EQ(is_ancestor(table, SnapshotId{4}), Ancestry::no);
  EXPECT_EQ(is_ancestor(table, SnapshotId{5}, 5), Ancestry::no);
  EXPECT_EQ(is_ancestor(table, SnapshotId{1}, 1), Ancestry::history_expired);
  EXPECT_EQ(is_ancestor({}, SnapshotId{1}), Ancestry::no);
}

TEST_F(CommitTest, DropDeletesOnlyTheTablesFiles) {
  const DataFile ours = file("a");
  const DataFile stranger = file("stranger");
  for (const DataFile& data : {ours, stranger}) first.store->put(data.url, "");
  apply({{.set_properties = {{"write.metadata.previous-versions-max", "1"}}}});
  apply({.operation = Operation::remove, .removed = plan_scan(apply({.added = {ours}})).files});
  EXPECT_TRUE(catalog->drop(name, DropFiles::yes));
  EXPECT_THAT(files_on_disk(), ElementsAre(stranger.url));
  EXPECT_FALSE(catalog->drop(name, DropFiles::no));
  EXPECT_THAT(catalog->databases(), ElementsAre("db"));
}

TEST_F(CommitTest, AnyNameStaysInsideTheWarehouse) {
  const fs::path location = storage::local_path(catalog->create({"..", "a/../'b"}, {schema}).metadata.location);
  EXPECT_EQ(fs::canonical(location).parent_path().parent_path(), fs::canonical(folder.path() / "warehouse"));
  EXPECT_THAT(catalog->tables(".."), ElementsAre("a/../'b"));
  EXPECT_THAT([&] { create(schema); }, fails_with(ErrorKind::conflict, "already exists"));
}

TEST_F(CommitTest, ADryRunLeavesNoTrace) {
  const auto before = files_on_disk();
  const auto dry = open_catalog(/*dry_run=*/true);
  commit(*dry, name, [&](const Attempt&) { return Change{.added = {file("a")}}; });
  EXPECT_EQ(plan_scan(dry->load(name)).files.size(), 1);
  EXPECT_TRUE(dry->drop(name, DropFiles::yes));
  EXPECT_EQ(files_on_disk(), before);
  EXPECT_EQ(catalog->load(name).metadata_url, first.metadata_url);
}

}  // namespace
}  // namespace freshet::iceberg
