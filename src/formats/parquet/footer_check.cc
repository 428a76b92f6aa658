#include "formats/parquet/footer_check.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/byte_order.h"
#include "base/error.h"
#include "formats/buffered_stream.h"
#include "formats/compression/codecs.h"
#include "formats/typed_values.h"

namespace freshet {
namespace {

// A list takes two levels. Up to here, rows that are nested past the limit are rejected one by one.
constexpr size_t kDeepestSchema = 200;
constexpr int kDeepestThrift = 32;

[[noreturn]] void refuse_footer() { refuse("The Parquet data is damaged: its footer cannot be read."); }

// Walks Thrift's compact encoding of FileMetaData, whose field 2 lists the schema's nodes, parents first. Field 5 of a
// node counts its children.
class SchemaDepthCheck {
 public:
  explicit SchemaDepthCheck(std::string_view footer) : rest_(footer) { skip_struct(0, false); }

 private:
  enum : uint8_t { stop, yes, no, i8, i16, i32, i64, real, binary, list, set, map, structure };

  std::string_view take(uint64_t size) {
    if (size > rest_.size()) refuse_footer();
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<uint8_t>(take(1)[0]);
      value |= static_cast<uint64_t>(byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    refuse_footer();
  }

  // Like Thrift, it drops the bits past 32.
  int32_t zigzag() {
    const auto bits = static_cast<uint32_t>(varint());
    return static_cast<int32_t>((bits >> 1) ^ -(bits & 1));
  }

  void skip_struct(int depth, bool is_node) {
    uint64_t children = 0;
    for (uint16_t id = 0;;) {
      const auto header = static_cast<uint8_t>(take(1)[0]);
      const uint8_t type = header & 15;
      if (type == stop) break;
      id = header >> 4 != 0 ? id + (header >> 4) : static_cast<uint16_t>(zigzag());
      if (is_node && id == 5 && type == i32) {
        children = std::max(zigzag(), 0);
      } else if (type != yes && type != no) {
        skip(type, depth + 1, depth == 0 && id == 2);
      }
    }
    if (is_node) add_node(children);
  }

  void skip(uint8_t type, int depth, bool is_schema) {
    if (depth > kDeepestThrift || type == stop || type == map || type > structure) refuse_footer();
    if (type == structure) return skip_struct(depth, is_schema);
    if (type == list || type == set) {
      const auto header = static_cast<uint8_t>(take(1)[0]);
      if (is_schema && (header & 15) != structure) refuse_footer();
      for (uint64_t left = header >> 4 == 15 ? varint() : header >> 4; left > 0; --left) {
        skip(header & 15, depth + 1, is_schema);
      }
    } else if (type >= i16 && type <= i64) {
      varint();
    } else {
      take(type == binary ? varint() : type == real ? sizeof(double) : 1);
    }
  }

  void add_node(uint64_t children) {
    while (!children_left_.empty() && children_left_.back() == 0) children_left_.pop_back();
    if (!children_left_.empty()) --children_left_.back();
    children_left_.push_back(children);
    if (children_left_.size() > kDeepestSchema) refuse("{}", nested_too_deeply());
  }

  std::string_view rest_;
  std::vector<uint64_t> children_left_;  // Of each node on the way down to the latest.
};

}  // namespace

std::string read_checked_footer(storage::ObjectReader& object) {
  constexpr std::string_view kMagic = "PAR1";
  std::string tail(8, '\0');
  const int64_t end = object.size() - std::ssize(tail);
  if (end < std::ssize(kMagic)) refuse_cut_off();
  object.read(end, tail);
  if (!tail.ends_with(kMagic)) refuse_cut_off();

  const uint32_t size = little_endian(tail.substr(0, 4));
  if (size == 0 || size > end) refuse_footer();
  check_block_size(size);
  std::string footer(size, '\0');
  object.read(end - size, footer);
  const SchemaDepthCheck checked(footer);
  return footer;
}

}  // namespace freshet
