#include "formats/json/unescaped.h"

#include <emmintrin.h>

#include <array>
#include <bit>

#include "formats/json/unquoted.h"
#include "formats/limits.h"
#include "formats/plain_number.h"
#include "formats/text_window.h"
#include "formats/typed_values.h"

namespace freshet::json {
namespace {

constexpr size_t kLaneBytes = sizeof(__m128i);
static_assert(2 * kLaneBytes < kTextPadding);

bool is_blank(char c) { return c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r'); }
bool ends_scalar(char c) { return c == ',' || c == '}' || c == ']' || is_blank(c); }

__m128i lanes_at(const char* at) { return _mm_loadu_si128(reinterpret_cast<const __m128i*>(at)); }

uint32_t top_bits(__m128i lanes) { return static_cast<uint32_t>(_mm_movemask_epi8(lanes)); }

// Marks quotes, control characters and the bytes beyond ASCII. Taken as signed, the last are less than a space too.
uint32_t stops(__m128i bytes) {
  return top_bits(_mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')), _mm_cmplt_epi8(bytes, _mm_set1_epi8(' '))));
}

// Each step takes the place to start at and gives the place after what it read, or null. A step may run a little into
// the padding, but only a text that closes exactly at its end is accepted.
class ObjectWalker {
 public:
  ObjectWalker(std::string_view text, Tape& tape) : end_(text.end()), tape_(tape) {}

  bool has_seen_other_than_ascii() const { return is_beyond_ascii_; }

  // `depth` counts this object too.
  [[gnu::flatten]] const char* members(const char* at, int depth) {
    at = skip_blanks(at + 1);
    if (*at == '}') return at + 1;
    KeySizes& sizes = key_sizes_[depth % key_sizes_.size()];
    for (size_t member = 0;; ++member, at = skip_blanks(at + 1)) {
      const char* const close = *at == '"' ? end_of_key(at + 1, sizes[member % sizes.size()]) : nullptr;
      if (!close) return nullptr;
      const std::string_view key(at + 1, close);
      if (at = skip_blanks(close + 1); *at != ':') return nullptr;
      if (at = value(key, skip_blanks(at + 1), depth); !at) return nullptr;
      if (at = skip_blanks(at); *at != ',') return *at == '}' ? at + 1 : nullptr;
    }
  }

 private:
  const char* skip_blanks(const char* at) const {
    while (is_blank(*at) && at < end_) [[unlikely]] {
      ++at;
    }
    return at;
  }

  // A key mostly has the size of the last one in its place. The processor can go on from that guess at once, where it
  // would have to wait for the end of a search.
  const char* end_of_key(const char* at, uint8_t& size) {
    if (static_cast<uint16_t>(stops(lanes_at(at)) << (kLaneBytes - 1 - size)) == 0x8000 && at[size] == '"' &&
        at + size < end_) [[likely]] {
      return at + size;
    }
    const char* const close = closing_quote(at);
    if (close) size = static_cast<uint8_t>((close - at) % kLaneBytes);
    return close;
  }

  const char* closing_quote(const char* at) {
    for (; at < end_; at += 2 * kLaneBytes) {
      const __m128i low = lanes_at(at);
      const __m128i high = lanes_at(at + kLaneBytes);
      uint32_t found = stops(low) | stops(high) << kLaneBytes;
      if (found != 0 && at[std::countr_zero(found)] < 0) [[unlikely]] {
        is_beyond_ascii_ = true;
        found &= ~(top_bits(low) | top_bits(high) << kLaneBytes);
      }
      if (found == 0) continue;
      const char* const stop = at + std::countr_zero(found);
      return *stop == '"' && stop < end_ ? stop : nullptr;
    }
    return nullptr;
  }

  const char* value(std::string_view key, const char* at, int depth) {
    if (at >= end_) return nullptr;
    if (*at == '"') {
      const char* const close = closing_quote(at + 1);
      if (!close) return nullptr;
      tape_.add_text(Kind::string, key, {at + 1, close});
      return close + 1;
    }
    if (*at == '{' || *at == '[') return nested(key, at, depth + 1);
    Token& token = tape_.add(Kind::null, key);
    const std::string_view rest(at, end_);
    if (const size_t size = take_plain_number(rest, token); size > 0 && (at[size] | 0x20) != 'e') {
      if (token.kind == Kind::real) token.set_digits({at, size});
      return at + size;
    }
    if (rest.starts_with("null")) return at + 4;
    if (rest.starts_with("true") || rest.starts_with("false")) {
      token.kind = Kind::boolean;
      token.integer = *at == 't' ? 1 : 0;
      return at + 5 - token.integer;
    }
    return other_scalar(rest, token);
  }

  [[gnu::noinline]] static const char* other_scalar(std::string_view rest, Token& token) {
    const std::string_view text(rest.begin(), std::ranges::find_if(rest, ends_scalar));
    return read_unquoted(text, token) ? text.end() : nullptr;
  }

  [[gnu::noinline]] const char* nested(std::string_view key, const char* at, int depth) {
    if (depth > limits::kNestingDepth) return nullptr;
    const size_t opened = tape_.open(*at == '{' ? Kind::record : Kind::list, key);
    at = *at == '{' ? members(at, depth) : elements(at, depth);
    tape_.close(opened);
    return at && at <= end_ ? at : nullptr;
  }

  [[gnu::flatten]] const char* elements(const char* at, int depth) {
    at = skip_blanks(at + 1);
    if (*at == ']') return at + 1;
    for (;; at = skip_blanks(at + 1)) {
      if (at = value({}, at, depth); !at) return nullptr;
      if (at = skip_blanks(at); *at != ',') return *at == ']' ? at + 1 : nullptr;
    }
  }

  using KeySizes = std::array<uint8_t, 64>;
  // By depth and place. They decide only the speed.
  static inline thread_local std::array<KeySizes, 8> key_sizes_{};

  const char* end_;
  Tape& tape_;
  bool is_beyond_ascii_ = false;
};

}  // namespace

bool add_unescaped_members(std::string_view text, Tape& tape) {
  if (!text.starts_with('{') || text.contains('\\')) return false;
  ObjectWalker walker(text, tape);
  return walker.members(text.begin(), 1) == text.end() && (!walker.has_seen_other_than_ascii() || is_utf8(text));
}

}  // namespace freshet::json
