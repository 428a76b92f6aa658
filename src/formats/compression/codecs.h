// Decompression, of streams and of blocks held in memory. Damaged or cut-off data always throws `user`; errors of the
// underlying stream pass through. One thread at a time may use a stream.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "formats/buffered_stream.h"

namespace freshet {

enum class Codec { gzip, deflate, zstd, bzip2, lz4 };

// Reads any number of members, frames or streams, one after another.
std::unique_ptr<ByteStream> decompress_stream(Codec codec, std::unique_ptr<BufferedStream> input);

// These two give at most `limits::kBlockBytes`.
std::string decompress_block(Codec codec, std::string_view stored);
std::string decompress_snappy_block(std::string_view stored);

enum class SnappyLayout {
  framed,  // Snappy's own framing format, with checksums.
  hadoop,  // Blocks after big-endian lengths.
  java,    // The stream of the snappy-java library.
  raw,     // The whole file is one block.
};

std::unique_ptr<ByteStream> decompress_snappy_stream(SnappyLayout layout, std::unique_ptr<BufferedStream> input);

// Throws `user` if so few stored bytes may not grow into so many.
void check_expansion(int64_t stored_bytes, int64_t expanded_bytes);
// Throws `user` if a block of this size may not be held in memory.
void check_block_size(uint64_t bytes);

}  // namespace freshet
