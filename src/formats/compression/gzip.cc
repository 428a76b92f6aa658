#include "formats/compression/gzip.h"

#include <isa-l/igzip_lib.h>

#include <algorithm>

namespace freshet {
namespace {

class GzipDecompressor final : public arrow::util::Decompressor {
 public:
  GzipDecompressor() { restart(); }

  arrow::Result<DecompressResult> Decompress(int64_t input_size, const uint8_t* input, int64_t output_size,
                                             uint8_t* output) override {
    state_.next_in = const_cast<uint8_t*>(input);
    state_.avail_in = static_cast<uint32_t>(std::min<int64_t>(input_size, INT32_MAX));
    state_.next_out = output;
    state_.avail_out = static_cast<uint32_t>(std::min<int64_t>(output_size, INT32_MAX));
    // The header's state must last from call to call.
    int status = is_past_header_ ? ISAL_DECOMP_OK : isal_read_gzip_header(&state_, &header_);
    is_past_header_ = status == ISAL_DECOMP_OK;
    if (is_past_header_) status = isal_inflate(&state_);
    if (status == ISAL_INCORRECT_CHECKSUM) return arrow::Status::IOError("its checksum is wrong");
    if (status < 0) return arrow::Status::IOError(is_past_header_ ? "a block is malformed" : "it has no gzip header");
    return DecompressResult{state_.next_in - input, state_.next_out - output, state_.avail_out == 0};
  }

  bool IsFinished() override { return state_.block_state == ISAL_BLOCK_FINISH; }

  arrow::Status Reset() override {
    restart();
    return arrow::Status::OK();
  }

 private:
  void restart() {
    isal_inflate_init(&state_);
    state_.crc_flag = ISAL_GZIP_NO_HDR_VER;
    isal_gzip_header_init(&header_);
    is_past_header_ = false;
  }

  inflate_state state_{};
  isal_gzip_header header_{};
  bool is_past_header_ = false;
};

}  // namespace

std::shared_ptr<arrow::util::Decompressor> make_gzip_decompressor() { return std::make_shared<GzipDecompressor>(); }

}  // namespace freshet
