#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "hudi/commit_metadata.h"
#include "hudi/log_block.h"
#include "hudi/partition_path.h"
#include "storage/memory_reader.h"

namespace freshet::hudi {
namespace {

using testing::ElementsAre;
using testing::Pair;

Timeline timeline_of(const std::vector<std::string>& names) {
  std::vector<storage::ObjectInfo> files;
  files.reserve(names.size());
  for (const std::string& name : names) files.push_back({"file:///t/.hoodie/" + name});
  return Timeline(files);
}

TEST(HudiProperties, AreReadAsJavaWritesThem) {
  EXPECT_THAT(parse_properties("# note\r\na\\:b = {\"x\"\\:1}\\\\\r\n\nc:\\u00e9\\\n  d\ne\n"),
              ElementsAre(Pair("a:b", "{\"x\":1}\\"), Pair("c", "éd"), Pair("e", "")));
  EXPECT_THAT(parse_properties("a=b\\"), ElementsAre(Pair("a", "b")));
}

TEST(HudiProperties, SurviveBeingWritten) {
  const Properties properties = {{"a=b", " {\"doc\":\"#é\\\\n\"}\n"}, {"empty", ""}};
  EXPECT_EQ(parse_properties(format_properties(properties)), properties);
}

TEST(HudiTimeline, GivesEachInstantItsLatestState) {
  const Timeline timeline = timeline_of({"hoodie.properties", "20.compaction.requested", "20_50.commit", "30.inflight",
                                         "40_45.deltacommit", ".40_45.deltacommit.crc", "60.clean.requested"});
  ASSERT_EQ(timeline.instants().size(), 4);
  EXPECT_EQ(timeline.completed_writes().back()->time, "20");
  EXPECT_EQ(timeline.last_time(), "60");
  for (const char* time : {"10", "20", "40"}) EXPECT_TRUE(timeline.is_committed(time)) << time;
  for (const char* time : {"25", "30", "60", "70"}) EXPECT_FALSE(timeline.is_committed(time)) << time;
}

TEST(HudiTimeline, LooksPastASavepointForTheStartOfTheArchive) {
  EXPECT_TRUE(timeline_of({"10.commit", "10.savepoint", "30.commit"}).is_committed("20"));
  EXPECT_FALSE(timeline_of({"10.commit", "30.commit"}).is_committed("20"));
}

TEST(HudiCommit, SurvivesBothEncodings) {
  const CommitMetadata commit{"INSERT_OVERWRITE",
                              {{.group = {"p=1", "f"}, .file = "f_0-0-0_1.parquet", .bytes = 7}},
                              {{"p=1", "g"}},
                              {{"k", "v"}}};
  for (const int version : {6, 8}) {
    const CommitMetadata read = parse_commit(encode_commit(commit, "replacecommit", version));
    EXPECT_EQ(std::tie(read.operation, read.replaced, read.extra),
              std::tie(commit.operation, commit.replaced, commit.extra));
    ASSERT_EQ(read.stats.size(), 1);
    EXPECT_EQ(read.stats[0].file, commit.stats[0].file);
    EXPECT_EQ(read.stats[0].bytes, 7);
  }
}

TEST(HudiLog, GoesOnAfterABlockThatWasCutShort) {
  EXPECT_TRUE(rc::check([](const std::string& first, const std::string& second) {
    std::string log = encode_block(LogBlock::Kind::avro, {{LogBlock::Key::instant, "1"}}, first);
    log.resize(*rc::gen::inRange<size_t>(1, log.size()));
    const auto file = storage::memory_reader(log + encode_block(LogBlock::Kind::deletes, {}, second));
    std::vector<std::string> contents;
    int damages = 0;
    read_log(
        *file, [&](const LogBlock& block) { contents.push_back(block.read_content(*file)); },
        [&](const LogDamage&) { ++damages; });
    RC_ASSERT(contents == std::vector{second});
    RC_ASSERT(damages == 1);
  }));
}

TEST(HudiPartitions, ValuesLieInTheRangeOfEveryFolderAboveThem) {
  const Schema schema = new_schema("t", {{.name = "a"}, {.name = "b"}});
  EXPECT_TRUE(rc::check([&](bool is_hive_style, bool is_encoded) {
    const Config config({{"hoodie.table.version", "8"},
                         {"hoodie.table.partition.fields", "a,b"},
                         {"hoodie.datasource.write.hive_style_partitioning", std::format("{}", is_hive_style)},
                         {"hoodie.datasource.write.partitionpath.urlencode", std::format("{}", is_encoded)}},
                        "");
    const auto text = rc::gen::element<std::string>("x", "x/y", "x%41", "x=y", "é/ü", "", "default");
    const std::map<FieldId, iceberg::Value> values = {{schema.find("a")->id, *text}, {schema.find("b")->id, *text}};
    const auto folder = [&](const char* name) {
      return partition_folder(config, name, std::get<std::string>(values.at(schema.find(name)->id)));
    };
    const std::string path = folder("a") + "/" + folder("b");
    for (const auto& [id, value] : partition_values(config, schema, path)) RC_ASSERT(value == values.at(id));
    for (size_t end = 1; end <= path.size(); ++end) {
      if (end < path.size() && path[end] != '/') continue;
      for (const auto& [id, range] : ranges_below(config, schema, path.substr(0, end)))
        RC_ASSERT(range.lower <= values.at(id) && values.at(id) <= range.upper);
    }
  }));
}

}  // namespace
}  // namespace freshet::hudi
