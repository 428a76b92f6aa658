#include <absl/crc/crc32c.h>
#include <snappy.h>

#include <bit>

#include "base/byte_order.h"
#include "base/error.h"
#include "formats/compression/codecs.h"
#include "formats/limits.h"

namespace freshet {
namespace {

// Three bytes of Snappy copy at most 64, so a larger claim is false.
constexpr size_t kLargestRatio = 22;

[[noreturn]] void refuse_damaged(std::string_view cause) {
  refuse("The Snappy data is damaged or cut off ({}). Upload it again.", cause);
}

class SnappyStream final : public ByteStream {
 public:
  SnappyStream(SnappyLayout layout, std::unique_ptr<BufferedStream> input)
      : layout_(layout), input_(std::move(input)) {}

  size_t read(std::span<char> out) override {
    size_t filled = 0;
    while (filled < out.size()) {
      if (used_ == block_.size()) {
        if (owed_ == 0 && input_->at_end()) break;
        block_ = next_block();
        used_ = 0;
      }
      const size_t size = block_.copy(out.data() + filled, out.size() - filled, used_);
      used_ += size;
      filled += size;
    }
    return filled;
  }

 private:
  std::string next_block() {
    if (layout_ == SnappyLayout::framed) return next_frame();
    if (layout_ == SnappyLayout::hadoop) return next_hadoop_part();
    if (layout_ == SnappyLayout::java) return next_java_block();
    return take_block(input_->peek(limits::kBlockBytes + 1).size());
  }

  std::string take_block(size_t stored_bytes) {
    check_block_size(stored_bytes);
    return decompress_snappy_block(input_->take(stored_bytes));
  }

  std::string next_frame() {
    enum : uint8_t { compressed = 0, plain = 1, first_skippable = 0x80 };
    const auto type = static_cast<uint8_t>(input_->take(1)[0]);
    const std::string_view frame = input_->take(little_endian(input_->take(3)));
    if (type >= first_skippable) return {};
    if (type > plain || frame.size() < 4) refuse_damaged("a frame is of no known kind");

    std::string block = type == compressed ? decompress_snappy_block(frame.substr(4)) : std::string(frame.substr(4));
    const uint32_t masked_checksum = std::rotr(static_cast<uint32_t>(absl::ComputeCrc32c(block)), 15) + 0xa282ead8;
    if (masked_checksum != little_endian(frame.substr(0, 4))) refuse_damaged("a checksum is wrong");
    return block;
  }

  // A header may come again where files were joined. No length starts as it does.
  std::string next_java_block() {
    constexpr size_t kHeaderBytes = 16;
    if (input_->peek(1) != "\x82") return take_block(big_endian(input_->take(4)));
    input_->take(kHeaderBytes);
    return {};
  }

  // A block states its expanded size, then has as many compressed parts as that takes.
  std::string next_hadoop_part() {
    if (owed_ == 0) owed_ = big_endian(input_->take(4));
    if (owed_ == 0) return {};
    std::string part = take_block(big_endian(input_->take(4)));
    if (part.size() > owed_) refuse_damaged("a block is longer than it says");
    owed_ -= part.size();
    return part;
  }

  SnappyLayout layout_;
  std::unique_ptr<BufferedStream> input_;
  std::string block_;
  size_t used_ = 0;
  size_t owed_ = 0;
};

}  // namespace

std::string decompress_snappy_block(std::string_view stored) {
  size_t size = 0;
  if (!snappy::GetUncompressedLength(stored.data(), stored.size(), &size) || size > kLargestRatio * stored.size()) {
    refuse_damaged("a block has an impossible size");
  }
  check_block_size(size);
  std::string block;
  if (!snappy::Uncompress(stored.data(), stored.size(), &block)) refuse_damaged("a block does not decompress");
  return block;
}

std::unique_ptr<ByteStream> decompress_snappy_stream(SnappyLayout layout, std::unique_ptr<BufferedStream> input) {
  return std::make_unique<SnappyStream>(layout, std::move(input));
}

}  // namespace freshet
