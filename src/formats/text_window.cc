#include "formats/text_window.h"

#include <algorithm>
#include <cstring>
#include "base/byte_order_mark.h"

namespace freshet {

TextWindow::TextWindow(std::unique_ptr<ByteStream> input, size_t chunk_bytes)
    : input_(std::move(input)), chunk_bytes_(std::max(chunk_bytes, kByteOrderMark.size())) {
  move_to_new_storage(0);
}

void TextWindow::move_to_new_storage(size_t capacity) {
  auto storage = std::make_unique_for_overwrite<char[]>(capacity + kTextPadding);
  size_ = text().copy(storage.get(), capacity);
  std::memset(storage.get() + size_, 0, kTextPadding);
  storage_ = std::move(storage);
  capacity_ = capacity;
  start_ = 0;
}

void TextWindow::extend() {
  if (ended_) return;
  const size_t wanted = std::max(chunk_bytes_, text().size());
  if (size_ + wanted > capacity_) move_to_new_storage(text().size() + wanted);
  const size_t got = input_->read({storage_.get() + size_, wanted});
  size_ += got;
  std::memset(storage_.get() + size_, 0, kTextPadding);
  ended_ = got < wanted;
  if (!began_ && text().starts_with(kByteOrderMark)) start_ += kByteOrderMark.size();
  began_ = true;
}

TextBlock TextWindow::take(size_t size) {
  const std::string_view rest = text().substr(size);
  TextBlock block{.text = text().substr(0, size), .first_line = line_};
  block.storage = std::move(storage_);
  line_ += count_newlines(block.text);

  capacity_ = rest.size() + (ended_ ? 0 : chunk_bytes_);
  storage_ = std::make_unique_for_overwrite<char[]>(capacity_ + kTextPadding);
  start_ = 0;
  size_ = rest.copy(storage_.get(), rest.size());
  std::memset(storage_.get() + size_, 0, kTextPadding);
  return block;
}

int64_t count_newlines(std::string_view text) {
  int64_t count = 0;
  // A count that fits a byte becomes vector code.
  constexpr size_t kBlockBytes = 240;
  for (size_t at = 0; at < text.size(); at += kBlockBytes) {
    uint8_t in_block = 0;
    for (const char c : text.substr(at, kBlockBytes)) in_block += c == '\n' ? 1 : 0;
    count += in_block;
  }
  return count;
}

}  // namespace freshet
