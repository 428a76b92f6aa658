#include "formats/avro/container.h"

#include <zlib.h>

#include "base/byte_order.h"
#include "base/ids.h"
#include "base/text.h"
#include "formats/avro/tape_decoder.h"
#include "formats/compression/codecs.h"
#include "storage/memory_reader.h"

namespace freshet::avro {
namespace {

constexpr size_t kSyncBytes = 16;
constexpr size_t kLongestLong = 10;
constexpr size_t kWrittenBlockBytes = 64 << 10;

std::string_view entry(const Metadata& metadata, std::string_view key, std::string_view otherwise) {
  const auto found = metadata.find(key);
  return found == metadata.end() ? otherwise : found->second;
}

std::string decompress_snappy(std::string_view stored) {
  if (stored.size() < 4) refuse_damaged("a block has no checksum");
  std::string block = decompress_snappy_block(stored.substr(0, stored.size() - 4));
  const auto checksum = crc32_z(0, reinterpret_cast<const Bytef*>(block.data()), block.size());
  if (checksum != big_endian(stored.substr(stored.size() - 4))) refuse_damaged("a block's checksum is wrong");
  return block;
}

std::function<std::string(std::string)> decompressor_for(std::string_view codec) {
  if (codec == "null") return [](std::string stored) { return stored; };
  if (codec == "snappy") return decompress_snappy;
  if (codec == "deflate") return std::bind_front(decompress_block, Codec::deflate);
  if (codec == "zstandard") return std::bind_front(decompress_block, Codec::zstd);
  if (codec == "bzip2") return std::bind_front(decompress_block, Codec::bzip2);
  refuse("The Avro codec `{}` is not supported. Write the file with deflate, snappy, zstandard or bzip2.",
         escape_invalid_utf8(codec.substr(0, 32)));
}

// Avro's deflate is zlib's format without its two-byte header and four-byte trailer.
std::string deflated(std::string_view bytes) {
  uLongf size = compressBound(bytes.size());
  std::string stored(size, '\0');
  const int status = compress(reinterpret_cast<Bytef*>(stored.data()), &size,
                              reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  if (status != Z_OK) fail(ErrorKind::internal, "Compressing an Avro block failed: {}.", zError(status));
  return stored.substr(2, size - 6);
}

}  // namespace

ContainerReader::ContainerReader(std::unique_ptr<ByteStream> input)
    : input_(std::move(input)),
      metadata_(read_metadata()),
      schema_(entry(metadata_, "avro.schema", "")),
      sync_marker_(input_.take(kSyncBytes)),
      decompress_(decompressor_for(entry(metadata_, "avro.codec", "null"))) {}

ContainerReader::ContainerReader(std::string file)
    : ContainerReader(stream_of(storage::memory_reader(std::move(file)))) {}

int64_t ContainerReader::read_long() {
  const std::string_view ahead = input_.peek(kLongestLong);
  // A sync marker follows every number, sooner or later.
  if (ahead.size() < kLongestLong) refuse_cut_off();
  Decoder decoder(ahead);
  const int64_t value = decoder.read_long();
  input_.skip(ahead.size() - decoder.remaining());
  return value;
}

std::string_view ContainerReader::read_bytes() {
  const auto size = static_cast<uint64_t>(read_long());
  check_block_size(size);
  return input_.take(size);
}

Metadata ContainerReader::read_metadata() {
  if (input_.take(kMagic.size()) != kMagic) refuse("The file is not an Avro container file.");
  Metadata metadata;
  while (const int64_t count = read_long()) {
    if (count < 0) read_long();  // The size in bytes of these entries.
    for (int64_t left = count; left != 0; left += count < 0 ? 1 : -1) {
      std::string key(read_bytes());
      metadata[std::move(key)] = read_bytes();
      check_block_size(input_.position());
    }
  }
  return metadata;
}

std::optional<Block> ContainerReader::next_block() {
  if (input_.at_end()) return {};
  Block block{.records = read_long(), .stored = std::string(read_bytes())};
  if (input_.take(kSyncBytes) != sync_marker_) refuse_damaged("a block does not end where it should");
  if (block.records < 0 || block.records > most_values_in(block.stored.size())) {
    refuse_damaged("a block has an impossible number of records");
  }
  return block;
}

void ContainerReader::for_each_record(const std::function<void(const Token&)>& visit) {
  Tape tape;
  while (std::optional<Block> block = next_block()) {
    const std::string bytes = decompress(std::move(block->stored));
    TapeDecoder decoder(schema_, bytes, tape);
    for (int64_t i = 0; i < block->records; ++i) {
      tape.clear();
      if (const Problem problem = decoder.read_record(); !problem.empty()) refuse("{}", problem);
      visit(tape[0]);
    }
    decoder.finish();
  }
}

ContainerWriter::ContainerWriter(std::string_view schema_json, Metadata metadata) {
  while (sync_marker_.size() < kSyncBytes) sync_marker_ += static_cast<char>(random_bits());
  metadata["avro.schema"] = schema_json;
  metadata["avro.codec"] = "deflate";
  file_.write_fixed(kMagic);
  file_.write_items(metadata, [&](const auto& item) {
    file_.write_bytes(item.first);
    file_.write_bytes(item.second);
  });
  file_.write_fixed(sync_marker_);
}

Encoder& ContainerWriter::next_record() {
  if (block_.bytes().size() >= kWrittenBlockBytes) flush();
  ++block_records_;
  return block_;
}

void ContainerWriter::flush() {
  if (block_records_ == 0) return;
  file_.write_long(block_records_);
  file_.write_bytes(deflated(block_.bytes()));
  file_.write_fixed(sync_marker_);
  block_.clear();
  block_records_ = 0;
}

std::string ContainerWriter::finish() {
  flush();
  return file_.bytes();
}

}  // namespace freshet::avro
