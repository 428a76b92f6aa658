#include "formats/compression/codecs.h"

#include <arrow/util/compression.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "formats/arrow_schema.h"
#include "formats/compression/gzip.h"
#include "formats/limits.h"

namespace freshet {
namespace {

constexpr size_t kInputBytes = 128 << 10;

std::shared_ptr<arrow::util::Decompressor> decompressor_of(Codec codec) {
  const auto of_arrow = [](arrow::Compression::type type, const arrow::util::CodecOptions& options) {
    return unwrap(unwrap(arrow::util::Codec::Create(type, options))->MakeDecompressor());
  };
  const arrow::util::CodecOptions usual;
  arrow::util::GZipCodecOptions headerless;
  headerless.gzip_format = arrow::util::GZipFormat::DEFLATE;
  switch (codec) {
    case Codec::gzip:
      return make_gzip_decompressor();
    case Codec::deflate:
      return of_arrow(arrow::Compression::GZIP, headerless);
    case Codec::zstd:
      return of_arrow(arrow::Compression::ZSTD, usual);
    case Codec::bzip2:
      return of_arrow(arrow::Compression::BZ2, usual);
    case Codec::lz4:
      return of_arrow(arrow::Compression::LZ4_FRAME, usual);
  }
  std::unreachable();
}

class Decompressor {
 public:
  explicit Decompressor(Codec codec) : state_(decompressor_of(codec)) {}

  // Uses up some of `input` and returns how much of `out` it filled. `input` is empty only at the end of the data.
  size_t step(std::string_view& input, std::span<char> out) {
    if (state_->IsFinished()) check(state_->Reset());
    const auto result = state_->Decompress(std::ssize(input), reinterpret_cast<const uint8_t*>(input.data()),
                                           std::ssize(out), reinterpret_cast<uint8_t*>(out.data()));
    if (!result.ok()) refuse("The compressed data is damaged ({}). Upload it again.", result.status().message());
    if (result->bytes_read == 0 && result->bytes_written == 0 && !state_->IsFinished()) refuse_cut_off();
    input.remove_prefix(result->bytes_read);
    return result->bytes_written;
  }

  // Whether a member has just ended, with its checksum right.
  bool is_between_members() const { return state_->IsFinished(); }

 private:
  std::shared_ptr<arrow::util::Decompressor> state_;
};

class DecompressedStream final : public ByteStream {
 public:
  DecompressedStream(Codec codec, std::unique_ptr<BufferedStream> input)
      : decompressor_(codec), input_(std::move(input)) {}

  size_t read(std::span<char> out) override {
    size_t filled = 0;
    while (filled < out.size()) {
      if (decompressor_.is_between_members() && !find_next_member()) break;
      refill();
      filled += decompressor_.step(unread_, out.subspan(filled));
    }
    expanded_ += static_cast<int64_t>(filled);
    check_expansion(input_->position(), expanded_);
    return filled;
  }

 private:
  bool refill() {
    if (unread_.empty()) unread_ = input_->take(input_->peek(kInputBytes).size());
    return !unread_.empty();
  }

  // Block devices and archivers pad files with zeros, and no member starts with one.
  bool find_next_member() {
    while (refill()) {
      unread_.remove_prefix(std::min(unread_.find_first_not_of('\0'), unread_.size()));
      if (!unread_.empty()) return true;
    }
    return false;
  }

  Decompressor decompressor_;
  std::unique_ptr<BufferedStream> input_;
  std::string_view unread_;
  int64_t expanded_ = 0;
};

}  // namespace

std::unique_ptr<ByteStream> decompress_stream(Codec codec, std::unique_ptr<BufferedStream> input) {
  return std::make_unique<DecompressedStream>(codec, std::move(input));
}

std::string decompress_block(Codec codec, std::string_view stored) {
  Decompressor decompressor(codec);
  std::string block;
  size_t filled = 0;
  // Python's Avro writers leave part of zlib's trailer after a deflate stream.
  while (!decompressor.is_between_members() || (codec != Codec::deflate && !stored.empty())) {
    if (filled == block.size()) {
      block.resize(std::min(std::max(2 * filled, 4 * stored.size() + 64), limits::kBlockBytes + 1));
    }
    filled += decompressor.step(stored, std::span(block).subspan(filled));
    check_block_size(filled);
  }
  block.resize(filled);
  return block;
}

void check_expansion(int64_t stored_bytes, int64_t expanded_bytes) {
  if (expanded_bytes <= limits::expanded_bytes(stored_bytes)) return;
  refuse("The file expands to more than {} times its stored size, which is the limit. Store it uncompressed.",
         limits::kExpansionRatio);
}

void check_block_size(uint64_t bytes) {
  if (bytes <= limits::kBlockBytes) return;
  refuse("A block of the file is damaged, or larger than the limit of {}. Write the file with smaller blocks.",
         format_bytes(limits::kBlockBytes));
}

}  // namespace freshet
