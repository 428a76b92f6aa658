// Avro's object container files. One thread at a time may use a reader or writer, except where noted.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "formats/avro/binary.h"
#include "formats/avro/schema.h"
#include "formats/buffered_stream.h"
#include "formats/tape.h"

namespace freshet::avro {

constexpr std::string_view kMagic = "Obj\x01";

using Metadata = std::map<std::string, std::string, std::less<>>;

struct Block {
  int64_t records = 0;
  std::string stored;
};

// Reads the codecs null, deflate, snappy, zstandard and bzip2. Every call throws `user` on damage.
class ContainerReader {
 public:
  explicit ContainerReader(std::unique_ptr<ByteStream> input);
  // For a file that is already in memory.
  explicit ContainerReader(std::string file);

  const Metadata& metadata() const { return metadata_; }
  const Schema& schema() const { return schema_; }

  // Visits each remaining record as a token of kind `record`, which lives for that call; tape_decoder.h has the kinds.
  // A record that cannot be represented throws.
  void for_each_record(const std::function<void(const Token&)>& visit);

  // Nothing at the end of the file.
  std::optional<Block> next_block();
  // The encoded records of a block. Any thread may call it at any time.
  std::string decompress(std::string stored) const { return decompress_(std::move(stored)); }

 private:
  Metadata read_metadata();
  int64_t read_long();
  std::string_view read_bytes();

  BufferedStream input_;
  Metadata metadata_;
  Schema schema_;
  std::string sync_marker_;
  std::function<std::string(std::string)> decompress_;
};

// Builds a file in memory, with the deflate codec.
class ContainerWriter {
 public:
  // `avro.schema` and `avro.codec` are added to the metadata.
  ContainerWriter(std::string_view schema_json, Metadata metadata);

  // Starts a record, whose values the caller then writes in the schema's order.
  Encoder& next_record();

  // The file so far, with the open block at its uncompressed size.
  size_t estimated_size() const { return file_.bytes().size() + block_.bytes().size(); }

  // The whole file.
  std::string finish();

 private:
  void flush();

  Encoder file_;
  Encoder block_;
  int64_t block_records_ = 0;
  std::string sync_marker_;
};

}  // namespace freshet::avro
