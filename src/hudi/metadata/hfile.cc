#include "hudi/metadata/hfile.h"

#include <absl/crc/crc32c.h>
#include <arrow/util/compression.h>

#include "formats/arrow_schema.h"
#include "formats/compression/codecs.h"
#include "hudi/big_endian.h"

namespace freshet::hudi {
namespace {

constexpr std::string_view kDataBlock = "DATABLK*";
constexpr std::string_view kIndexBlock = "IDXROOT2";
constexpr std::string_view kInfoBlock = "FILEINF2";
constexpr std::string_view kTrailerMagic = "TRABLK\"$";
constexpr std::string_view kInfoMagic = "PBUF";
constexpr size_t kHeaderBytes = 33;
constexpr size_t kTrailerBytes = 4096;
constexpr size_t kChecksumSpan = 16384;
constexpr size_t kCellBytesPerBlock = 256 << 10;
constexpr int8_t kCrc32c = 2;
constexpr uint64_t kGzipCodec = 1;
constexpr uint64_t kNoCodec = 2;

enum TrailerField : uint8_t {
  kInfoOffset = 1,
  kIndexOffset,
  kIndexSize,
  kPlainSize,
  kDataBlockCount,
  kMetaBlockCount,
  kCellCount,
  kIndexLevels,
  kFirstDataOffset,
  kLastDataOffset,
  kComparator,
  kCodec,
};

// The little of Protocol Buffers that the trailer and the file's information need.
std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string delimited(std::string_view bytes) { return varint(bytes.size()).append(bytes); }
std::string proto_field(int number, uint64_t value) { return varint(number << 3) + varint(value); }
std::string proto_field(int number, std::string_view bytes) { return varint(number << 3 | 2) + delimited(bytes); }

uint64_t read_varint(BigEndianReader& in) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = in.read<uint8_t>();
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  refuse("a number in an HFile is too long.");
}

struct ProtoValue {
  uint64_t number = 0;
  std::string_view bytes;
};

std::multimap<uint64_t, ProtoValue> read_message(std::string_view bytes) {
  std::multimap<uint64_t, ProtoValue> fields;
  for (BigEndianReader in(bytes); in.remaining() > 0;) {
    const uint64_t tag = read_varint(in);
    const uint64_t number = read_varint(in);
    fields.insert({tag >> 3, {number, (tag & 7) == 2 ? in.take(number) : ""}});
  }
  return fields;
}

ProtoValue field_of(const std::multimap<uint64_t, ProtoValue>& message, uint64_t number) {
  const auto found = message.find(number);
  return found == message.end() ? ProtoValue() : found->second;
}

std::multimap<uint64_t, ProtoValue> read_message_after(std::string_view magic, std::string_view bytes) {
  BigEndianReader in(bytes);
  if (in.take(magic.size()) != magic) refuse("an HFile lacks its mark {}.", magic);
  return read_message(in.take(read_varint(in)));
}

// Hadoop's form of a length.
std::string hadoop_length(size_t size) {
  if (size <= INT8_MAX) return {static_cast<char>(size)};
  return size <= UINT8_MAX ? "\x8f" + big_endian_bytes<uint8_t>(size) : "\x8e" + big_endian_bytes<uint16_t>(size);
}

// HBase's key: the row, no column family, the latest time, and the type "put".
std::string cell_key(std::string_view row) {
  return big_endian_bytes<int16_t>(row.size()).append(row) + '\0' + big_endian_bytes(INT64_MAX) + '\4';
}

std::string gzipped(std::string_view plain) {
  const auto codec = unwrap(arrow::util::Codec::Create(arrow::Compression::GZIP, 1));
  const auto* input = reinterpret_cast<const uint8_t*>(plain.data());
  std::string stored(codec->MaxCompressedLen(std::ssize(plain), input), '\0');
  stored.resize(
      unwrap(codec->Compress(std::ssize(plain), input, std::ssize(stored), reinterpret_cast<uint8_t*>(stored.data()))));
  return stored;
}

struct BlockWriter {
  // Gives the block's offset.
  int64_t add(std::string_view magic, std::string_view plain) {
    const std::string stored = gzipped(plain);
    const size_t covered = kHeaderBytes + stored.size();
    const size_t checksums = (covered + kChecksumSpan - 1) / kChecksumSpan;
    std::string block(magic);
    append_big_endian<int32_t>(block, stored.size() + checksums * sizeof(uint32_t));
    append_big_endian<int32_t>(block, plain.size());
    append_big_endian(block, std::exchange(previous.try_emplace(magic, -1).first->second, std::ssize(file)));
    append_big_endian(block, kCrc32c);
    append_big_endian<int32_t>(block, kChecksumSpan);
    append_big_endian<int32_t>(block, covered);
    block += stored;
    file += block;
    for (size_t start = 0; start < covered; start += kChecksumSpan) {
      const std::string_view span = std::string_view(block).substr(start, kChecksumSpan);
      append_big_endian(file, static_cast<uint32_t>(absl::ComputeCrc32c(span)));
    }
    plain_size += kHeaderBytes + plain.size();
    return previous[magic];
  }

  std::string file;
  std::map<std::string_view, int64_t> previous;  // The last block of each kind.
  size_t plain_size = 0;
};

std::string file_information(const Cells& cells, std::string_view schema) {
  size_t key_bytes = 0;
  size_t value_bytes = 0;
  for (const auto& [key, value] : cells) {
    key_bytes += key.size();
    value_bytes += value.size();
  }
  const std::map<std::string_view, std::string> entries = {
      {"KEY_VALUE_VERSION", big_endian_bytes<int32_t>(1)},
      {"MAX_MEMSTORE_TS_KEY", big_endian_bytes<int64_t>(0)},
      {"hfile.AVG_KEY_LEN", big_endian_bytes<int32_t>(key_bytes / cells.size() + cell_key("").size())},
      {"hfile.AVG_VALUE_LEN", big_endian_bytes<int32_t>(value_bytes / cells.size())},
      {"hfile.CREATE_TIME_TS", big_endian_bytes<int64_t>(0)},
      {"hfile.LASTKEY", cell_key(cells.rbegin()->first)},
      {"maxRecordKey", cells.rbegin()->first},
      {"minRecordKey", cells.begin()->first},
      {"schema", std::string(schema)}};
  std::string message;
  for (const auto& [name, value] : entries) message += proto_field(1, proto_field(1, name) + proto_field(2, value));
  return std::string(kInfoMagic) + delimited(message);
}

class BlockReader {
 public:
  explicit BlockReader(std::string_view file) {
    if (file.size() < kTrailerBytes) refuse("an HFile is cut short.");
    blocks_ = file.substr(0, file.size() - kTrailerBytes);
    trailer_ = read_message_after(kTrailerMagic, file.substr(blocks_.size()));
    if (trailer(kCodec) != kGzipCodec && trailer(kCodec) != kNoCodec)
      refuse("an HFile is compressed with something other than gzip.");
  }

  uint64_t trailer(TrailerField field) const { return field_of(trailer_, field).number; }

  // Moves `offset` past the block there. Gives nothing for one of another kind.
  std::string read(uint64_t& offset, std::string_view magic) const {
    BigEndianReader in(blocks_);
    in.take(offset);
    const bool is_wanted = in.take(magic.size()) == magic;
    const auto size = in.read<uint32_t>();
    in.take(kHeaderBytes - magic.size() - 2 * sizeof size);
    const auto covered = in.read<uint32_t>();
    const std::string_view stored = BigEndianReader(in.take(size)).take(covered - kHeaderBytes);
    offset += kHeaderBytes + size;
    if (!is_wanted) return "";
    return trailer(kCodec) == kGzipCodec ? decompress_block(Codec::gzip, stored) : std::string(stored);
  }

 private:
  std::string_view blocks_;
  std::multimap<uint64_t, ProtoValue> trailer_;
};

}  // namespace

std::string encode_hfile(const Cells& cells, std::string_view schema) {
  BlockWriter out;
  std::string index;
  size_t blocks = 0;
  for (auto cell = cells.begin(); cell != cells.end(); ++blocks) {
    const std::string first_key = cell_key(cell->first);
    std::string block;
    for (; cell != cells.end() && block.size() < kCellBytesPerBlock; ++cell) {
      const std::string key = cell_key(cell->first);
      append_big_endian<int32_t>(block, key.size());
      append_big_endian<int32_t>(block, cell->second.size());
      block.append(key).append(cell->second) += '\0';  // The cell's version.
    }
    const int64_t offset = out.add(kDataBlock, block);
    append_big_endian(index, offset);
    append_big_endian<int32_t>(index, std::ssize(out.file) - offset);
    index += hadoop_length(first_key.size()) + first_key;
  }
  const int64_t index_offset = out.add(kIndexBlock, index);
  out.add(kIndexBlock, "");  // That of the meta blocks.
  const int64_t info_offset = out.add(kInfoBlock, file_information(cells, schema));

  const std::string message =
      proto_field(kInfoOffset, info_offset) + proto_field(kIndexOffset, index_offset) +
      proto_field(kIndexSize, index.size()) + proto_field(kPlainSize, out.plain_size + kTrailerBytes) +
      proto_field(kDataBlockCount, blocks) + proto_field(kMetaBlockCount, uint64_t{0}) +
      proto_field(kCellCount, cells.size()) + proto_field(kIndexLevels, 1) +
      proto_field(kFirstDataOffset, uint64_t{0}) + proto_field(kLastDataOffset, out.previous[kDataBlock]) +
      proto_field(kComparator, "org.apache.hudi.io.storage.HoodieHBaseKVComparator") + proto_field(kCodec, kGzipCodec);
  std::string trailer = std::string(kTrailerMagic) + delimited(message);
  trailer.resize(kTrailerBytes - sizeof(int32_t));
  append_big_endian<int32_t>(trailer, 0x03'000003);  // The minor and the major version.
  return out.file + trailer;
}

std::string hfile_schema(std::string_view file) {
  const BlockReader reader(file);
  uint64_t offset = reader.trailer(kInfoOffset);
  const std::string information = reader.read(offset, kInfoBlock);
  for (const auto& [number, entry] : read_message_after(kInfoMagic, information)) {
    const auto pair = read_message(entry.bytes);
    if (field_of(pair, 1).bytes == "schema") return std::string(field_of(pair, 2).bytes);
  }
  refuse("an HFile has no schema.");
}

void read_hfile(std::string_view file, const std::function<void(std::string_view key, std::string_view value)>& visit) {
  const BlockReader reader(file);
  for (uint64_t offset = 0; offset < reader.trailer(kIndexOffset);) {
    const std::string block = reader.read(offset, kDataBlock);
    for (BigEndianReader in(block); in.remaining() > 0; in.take(1)) {
      const auto key_size = in.read<uint32_t>();
      const auto value_size = in.read<uint32_t>();
      BigEndianReader key(in.take(key_size));
      const std::string_view row = key.take(key.read<uint16_t>());
      visit(row, in.take(value_size));
    }
  }
}

}  // namespace freshet::hudi
