#include "connectors/lake/position_deletes.h"

#include "iceberg/lake.h"

namespace freshet::connectors {
namespace {

class PositionDeletesTest : public iceberg::LakeTest {
 protected:
  std::vector<iceberg::PlannedFile> files() const { return iceberg::plan_scan(catalog->load(name)).files; }

  void commit_deletes(const iceberg::PlannedFile& file, std::initializer_list<int64_t> positions) const {
    TableRows rows;
    for (const int64_t position : positions) rows.of(file).add(position);
    FileFamily family(catalog->load(name), random_uuid(), folder.path());
    iceberg::Change change{.operation = iceberg::Operation::remove};
    delete_rows(family, rows, 1, change);
    apply(change);
  }
};

TEST_F(PositionDeletesTest, APositionOutsideTheFileStandsForNoRow) {
  create({iceberg::column(1, "id", Type::int64)});
  apply({.added = {{.url = storage::file_url(folder.path() / "three.parquet"), .metrics = {.rows = 3, .bytes = 100}}}});
  iceberg::PlannedFile miscounted = files().at(0);
  miscounted.file.metrics.rows = 100;
  commit_deletes(miscounted, {50});

  commit_deletes(files().at(0), {0, 1});
  ASSERT_EQ(files().size(), 1U);
  EXPECT_THAT(dead_positions(catalog->load(name), files().at(0)), testing::ElementsAre(0, 1));

  commit_deletes(files().at(0), {2});
  EXPECT_TRUE(files().empty());
}

}  // namespace
}  // namespace freshet::connectors
