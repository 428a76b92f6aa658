#include <absl/crc/crc32c.h>
#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/io/memory.h>
#include <arrow/util/compression.h>
#include <snappy.h>
#include <zlib.h>

#include <bit>

#include "formats/arrow_schema.h"
#include "formats/compression/detection.h"
#include "reading.h"

namespace freshet {
namespace {

using namespace std::literals;
using testing::ElementsAre;
using testing::IsEmpty;

std::string compressed(arrow::Compression::type type, std::string_view text) {
  const auto codec = unwrap(arrow::util::Codec::Create(type));
  const auto sink = unwrap(arrow::io::BufferOutputStream::Create());
  const auto stream = unwrap(arrow::io::CompressedOutputStream::Make(codec.get(), sink));
  check(stream->Write(text));
  check(stream->Close());
  return unwrap(sink->Finish())->ToString();
}

std::string gzip(std::string_view text) { return compressed(arrow::Compression::GZIP, text); }
std::string zstd(std::string_view text) { return compressed(arrow::Compression::ZSTD, text); }
std::string bzip2(std::string_view text) { return compressed(arrow::Compression::BZ2, text); }
std::string lz4(std::string_view text) { return compressed(arrow::Compression::LZ4_FRAME, text); }

std::string little(size_t value) { return {reinterpret_cast<const char*>(&value), 4}; }
std::string big(size_t value) { return little(std::byteswap(static_cast<uint32_t>(value))); }

std::string raw_snappy(std::string_view text) {
  std::string block;
  snappy::Compress(text.data(), text.size(), &block);
  return block;
}

std::string sized_snappy(std::string_view text) { return big(raw_snappy(text).size()) + raw_snappy(text); }

std::string hadoop_snappy(std::string_view text) {
  return big(text.size()) + sized_snappy(text.substr(0, 5)) + sized_snappy(text.substr(5));
}

std::string java_snappy(std::string_view text) { return "\x82SNAPPY\0\0\0\0\1\0\0\0\1"s + sized_snappy(text); }

std::string framed_snappy(std::string_view text) {
  const uint32_t checksum = std::rotr(static_cast<uint32_t>(absl::ComputeCrc32c(text)), 15) + 0xa282ead8;
  const std::string frame = little(checksum) + raw_snappy(text);
  return "\xff\x06\0\0sNaPpY\0"s + little(frame.size()).substr(0, 3) + frame;
}

struct Format {
  std::string (*compress)(std::string_view);
  Compression compression;
  std::string url;
  size_t header_bytes = 0;  // So much alone is a whole file with no content.
};

const std::vector<Format> kFormats = {
    {gzip, Compression::gzip, "a.gz"},
    {zstd, Compression::zstd, "a.zst"},
    {bzip2, Compression::bzip2, "a.bz2"},
    {lz4, Compression::lz4, "a.lz4"},
    {framed_snappy, Compression::snappy, "a.sz", 10},
    {java_snappy, Compression::snappy, "a.snappy", 16},
    {hadoop_snappy, Compression::snappy, "a.snappy", 1},
    {raw_snappy, Compression::snappy_unframed, "a.SNAPPY"},
};

std::string numbered_lines(int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += std::format("{{\"n\":{}}}\n", i * 7919);
  return text;
}

TEST(Compression, IsDetectedOrStated) {
  const std::string text = numbered_lines(3'000);
  const ReadResult plain = read_file(text, {}, "misnamed.gz");
  EXPECT_EQ(plain.compression, Compression::none);
  for (const Format& format : kFormats) {
    const ReadResult detected = read_file(format.compress(text), {.chunk_bytes = 100}, format.url);
    EXPECT_EQ(detected.compression, format.compression);
    EXPECT_TRUE(detected.rows == plain.rows) << format.url;
    EXPECT_TRUE(read_file(format.compress(text), {.compression = format.compression}).rows == plain.rows);
  }
}

TEST(Compression, JoinedFilesAreReadToTheEnd) {
  for (const Format& format : kFormats) {
    if (format.compression == Compression::snappy_unframed) continue;
    EXPECT_THAT(read_file(format.compress("{\"a\":1}\n{") + format.compress("\"a\":2}\n"), {}, format.url).rows,
                ElementsAre(R"({"a":1})", R"({"a":2})"));
  }
  const std::string skippable = "\x50\x2a\x4d\x18"s + little(3) + "abc";
  EXPECT_EQ(read_file(skippable + zstd("{}\n") + skippable + zstd("{}\n")).rows.size(), 2);
  EXPECT_EQ(read_file(gzip("{}\n") + gzip("") + gzip("{}\n") + std::string(99, '\0')).rows.size(), 2);
  EXPECT_THAT(reading(gzip("{}\n") + "{\"appended\":1}\n"), is_refused("damaged"));
}

// The file is read in parts of 128 KiB, and the first member's length moves each byte of the second onto that edge.
TEST(Compression, GzipMembersWithEveryOptionalFieldMayLieAcrossReads) {
  const auto with_fields = [](std::string_view text, size_t name_bytes) {
    const std::string plain = gzip(text);
    std::string header = plain.substr(0, 10) + "\3\0abc"s + std::string(name_bytes, 'n') + "\0comment\0"s;
    header[3] = 0x1e;
    const auto checksum = crc32(0, reinterpret_cast<const Bytef*>(header.data()), header.size());
    return header + little(checksum).substr(0, 2) + plain.substr(10);
  };
  const std::string second = with_fields("{\"a\":2}\n", 5);
  for (size_t shift = 0; shift < 3 * second.size(); ++shift) {
    EXPECT_THAT(read_file(with_fields("{\"a\":1}\n", (128 << 10) - shift) + second + second).rows,
                ElementsAre(R"({"a":1})", R"({"a":2})", R"({"a":2})"))
        << shift;
  }
}

TEST(Compression, ACutAnywhereIsDamage) {
  for (const Format& format : kFormats) {
    const std::string file = format.compress(numbered_lines(20));
    for (size_t size = 1; size < file.size(); ++size) {
      if (size == format.header_bytes) continue;
      const ReadOptions lines{.content_type = ContentType::split_lines};
      EXPECT_THAT(reading(file.substr(0, size), lines, format.url), is_refused("cut off")) << format.url << size;
    }
  }
}

TEST(Compression, AWrongChecksumIsDamage) {
  const std::string text = numbered_lines(20);
  const auto flipped = [](std::string file, size_t at) {
    file[at] ^= 1;
    return file;
  };
  EXPECT_THAT(reading(flipped(gzip(text), gzip(text).size() - 6)), is_refused("damaged"));
  EXPECT_THAT(reading(flipped(bzip2(text), 11)), is_refused("damaged"));
  EXPECT_THAT(reading(flipped(framed_snappy(text), 15)), is_refused("checksum"));
}

TEST(Compression, SurvivesMutations) {
  for (const auto compress : {gzip, zstd, lz4, java_snappy}) {
    expect_mutations_are_survived(compress(numbered_lines(5)), 400);
  }
}

TEST(Compression, NamesWhatAFileLooksLike) {
  EXPECT_THAT(reading(zstd("{}"), {.compression = Compression::gzip}), is_refused("COMPRESSION = ZSTD"));
  EXPECT_THAT(reading(gzip("{}"), {.compression = Compression::none}), is_refused("COMPRESSION = GZIP"));
  EXPECT_THAT(reading("{}", {.compression = Compression::bzip2}), is_refused("COMPRESSION = NONE"));
  EXPECT_THAT(reading(raw_snappy("{}"), {.compression = Compression::snappy}), is_refused("SNAPPY_UNFRAMED"));
  EXPECT_THAT(reading("PK\x03\x04 and so on"), is_refused("zip"));
  EXPECT_THAT(reading("\xfd\x37zXZ\0 and so on"s), is_refused("xz"));
  EXPECT_THAT(reading("\x89LZO\0 and so on"s), is_refused("lzo"));
  EXPECT_THAT(reading(gzip(std::string(257, 'x') + "ustar\0 and so on"s)), is_refused("tar"));
  EXPECT_THAT(reading(gzip(gzip("{}"))), is_refused("twice"));
}

TEST(Compression, LimitsExpansion) {
  const std::string file = repeated(zstd(std::string(16 << 20, ' ')), 1'000);
  const Decompressed opened = decompress_file(stream_of(storage::memory_reader(file)), "", Compression::automatic);
  std::string buffer(1 << 20, '\0');
  int megabytes = 0;
  const auto drain = [&] {
    while (opened.bytes->read(buffer) > 0) ++megabytes;
  };
  EXPECT_THAT(drain, is_refused("500 times"));
  EXPECT_LT(megabytes, 400);
}

TEST(Compression, PassesOnErrorsOfTheStore) {
  const std::string text = numbered_lines(10'000);
  for (const Format& format : kFormats) {
    const std::string file = format.compress(text);
    const auto object = std::make_shared<FailingObject>(file, file.size() - 1, file.size(), ErrorKind::conflict);
    EXPECT_THAT([&] { read_object(object, {}, format.url); }, fails_with(ErrorKind::conflict, "The store failed."));
  }
}

TEST(OpenFile, EmptyContentHasNoRecords) {
  for (const ContentType type : {ContentType::automatic, ContentType::csv, ContentType::parquet, ContentType::avro}) {
    EXPECT_THAT(read_file("", {.content_type = type, .compression = Compression::gzip}).rows, IsEmpty());
    EXPECT_THAT(read_file(gzip(""), {.content_type = type}).rows, IsEmpty());
  }
  EXPECT_THAT(read_file("\xEF\xBB\xBF \n").rows, IsEmpty());
  EXPECT_THAT(read_file("\xEF\xBB\xBF \n,\n", {.content_type = ContentType::csv}).rows, IsEmpty());
}

TEST(OpenFile, RecognisesJson) {
  for (const std::string text : {"\xEF\xBB\xBF\n {\"a\":1}", "[\n{\"a\":1}]", "[1,2]", "\x1e{}", "oops\n{\"a\":1}\n"}) {
    EXPECT_EQ(read_file(text).content_type, ContentType::json) << text;
  }
}

TEST(OpenFile, NamesTheRightContentType) {
  EXPECT_THAT(reading("a;b\n1;2\n"), is_refused("CONTENT_TYPE = CSV."));
  EXPECT_THAT(reading(gzip("a\tb\n1\t2\n")), is_refused("CONTENT_TYPE = TSV."));
  EXPECT_THAT(reading("[2026-01-05] started\n"), is_refused("SPLIT_LINES"));
  EXPECT_THAT(reading("a,b\n1,2\n", {.content_type = ContentType::json}), is_refused("CONTENT_TYPE = CSV."));
  EXPECT_THAT(reading("{\"a\":1,\"b\":2}\n", {.content_type = ContentType::csv}), is_refused("CONTENT_TYPE = JSON."));
  EXPECT_THAT(reading("{\"a\":1}\n", {.content_type = ContentType::avro}), is_refused("CONTENT_TYPE = JSON."));
  EXPECT_THAT(reading("PAR1\x15\x04", {.content_type = ContentType::csv}), is_refused("CONTENT_TYPE = PARQUET."));
  EXPECT_THAT(reading("Obj\x01\x02", {.content_type = ContentType::json}), is_refused("CONTENT_TYPE = AVRO."));
  EXPECT_THAT(reading("words", {.content_type = ContentType::parquet}), is_refused("not PARQUET"));
  EXPECT_THAT(reading("ORC\x11\0"s), is_refused("ORC"));
  for (const std::string header : {"PAR1,PAR2", "BZh9,x", "[id],[name]", "{id},x"}) {
    EXPECT_EQ(read_file(header + "\n1,2\n", {.content_type = ContentType::csv}).rows.size(), 1) << header;
  }
}

TEST(OpenFile, ConvertsAStatedEncoding) {
  const auto lines = [](const std::string& encoding) {
    return ReadOptions{.content_type = ContentType::split_lines, .encoding = encoding, .chunk_bytes = 1};
  };
  const std::string utf16 = "\xff\xfe\xe9\0\n\0"s;
  EXPECT_THAT(read_file("\x80\n", lines("windows-1252")).rows, ElementsAre(R"({"value":"€"})"));
  EXPECT_THAT(read_file(gzip(utf16), lines("UTF-16")).rows, ElementsAre(R"({"value":"é"})"));
  EXPECT_THAT(read_file(utf16, lines("UTF-16LE")).rows, ElementsAre(R"({"value":"é"})"));
  EXPECT_THAT(read_file(repeated("\x93\xfa\n", 30'000), lines("SHIFT_JIS")).rows, testing::Each(R"({"value":"日"})"));
  EXPECT_THAT(reading(utf16), is_refused("ENCODING = 'UTF-16'"));
  EXPECT_THAT(reading(utf16.substr(2), lines("")), is_refused("ENCODING"));
  EXPECT_THAT(reading(utf16 + "x", lines("UTF-16")), is_refused("cut off"));
  EXPECT_THAT(reading("ab\xe9", lines("ASCII")), is_refused("offset 2"));
  EXPECT_THAT(validating(lines("klingon")), is_refused("ENCODING"));
  EXPECT_THAT(validating(lines("ASCII//IGNORE")), is_refused("ENCODING"));
}

}  // namespace
}  // namespace freshet
