#include "formats/compression/detection.h"

#include <snappy.h>

#include <algorithm>
#include <array>

#include "base/byte_order.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/compression/codecs.h"
#include "formats/limits.h"

namespace freshet {
namespace {

using namespace std::literals;

constexpr size_t kHeadBytes = 512;
constexpr std::string_view kFramedSnappy = "\xff\x06\0\0sNaPpY"sv;
constexpr std::string_view kJavaSnappy = "\x82SNAPPY\0"sv;

struct Signature {
  Compression compression;
  std::string_view magic;
  std::string_view extension;
};

constexpr auto kSignatures = std::to_array<Signature>({
    {Compression::gzip, "\x1f\x8b", ".gz"},
    {Compression::zstd, "\x28\xb5\x2f\xfd", ".zst"},
    {Compression::bzip2, "BZh?1AY&SY", ".bz2"},
    {Compression::bzip2, "BZh?\x17\x72\x45\x38\x50\x90", ".bz2"},  // With no content.
    {Compression::lz4, "\x04\x22\x4d\x18", ".lz4"},
    {Compression::snappy, kFramedSnappy, ".sz"},
    {Compression::snappy, kJavaSnappy, ".snappy"},
});

struct Unsupported {
  std::string_view name;
  std::string_view magic;
  size_t offset = 0;
};

constexpr auto kUnsupported = std::to_array<Unsupported>({
    {"a zip archive (or an Excel workbook)", "PK\x03\x04"},
    {"a zip archive", "PK\x05\x06"},
    {"a tar archive", "ustar\0"sv, 257},
    {"a tar archive", "ustar  \0"sv, 257},
    {"a 7z archive", "7z\xbc\xaf\x27\x1c"},
    {"a rar archive", "Rar!\x1a\x07"},
    {"compressed with xz", "\xfd\x37zXZ\0"sv},
    {"compressed with lzma", "\x5d\0\0"sv},
    {"compressed with lzip", "LZIP\x01"},
    {"compressed with lzo", "\x89LZO\0"sv},
    {"compressed with Unix compress", "\x1f\x9d"},
    {"compressed with zlib", "\x78\x9c"},
    {"in the legacy lz4 format", "\x02\x21\x4c\x18"},
});

std::string_view option_name(Compression compression) {
  constexpr std::array kNames = {"AUTO", "NONE", "GZIP", "ZSTD", "SNAPPY", "SNAPPY_UNFRAMED", "BZIP2", "LZ4"};
  return kNames[static_cast<size_t>(compression)];
}

// As far as both go. A `?` in the magic stands for any byte.
bool agrees(std::string_view head, std::string_view magic) {
  const auto [in_head, in_magic] =
      std::ranges::mismatch(head, magic, [](char a, char b) { return a == b || b == '?'; });
  return in_head == head.end() || in_magic == magic.end();
}

// The sizes of the first block, of its first part as stored, and of that part expanded must make sense together.
bool is_hadoop_snappy(std::string_view head) {
  if (head == "\0\0\0\0"sv) return true;
  size_t part = 0;
  if (head.size() <= 8 || !snappy::GetUncompressedLength(head.data() + 8, head.size() - 8, &part)) return false;
  const uint32_t block = big_endian(head.substr(0, 4));
  const uint32_t stored = big_endian(head.substr(4, 4));
  return part > 0 && part <= block && block <= limits::kBlockBytes && stored <= snappy::MaxCompressedLength(part);
}

// `name` and `stated` decide only what the bytes leave open.
Compression recognise(std::string_view head, std::string_view name, Compression stated) {
  for (const auto& [compression, magic, extension] : kSignatures) {
    const bool is_expected = stated == compression || name.ends_with(extension);
    if (agrees(head, magic) && (head.size() >= magic.size() || is_expected)) return compression;
  }
  // Both formats may open with the same skippable frame.
  if (head.size() >= 4 && little_endian(head.substr(0, 4)) >> 4 == 0x184d2a5) {
    return stated == Compression::lz4 || name.ends_with(".lz4") ? Compression::lz4 : Compression::zstd;
  }
  if (stated == Compression::snappy_unframed) return is_hadoop_snappy(head) ? Compression::snappy : stated;
  for (const auto& [description, magic, offset] : kUnsupported) {
    if (head.size() < offset || !head.substr(offset).starts_with(magic)) continue;
    refuse(
        "The file is {}, which is not supported. Store its contents plain, or with gzip, zstd, bzip2, lz4 or snappy.",
        description);
  }
  const bool is_named_snappy = name.ends_with(".snappy") || name.ends_with(".sz");
  // Parquet and Avro files are often named after the codec of their pages or blocks.
  if (head.starts_with("PAR1") || head.starts_with("Obj\x01")) return Compression::none;
  if (is_hadoop_snappy(head) && (is_named_snappy || stated == Compression::snappy)) return Compression::snappy;
  return is_named_snappy && stated != Compression::none ? Compression::snappy_unframed : Compression::none;
}

std::unique_ptr<ByteStream> decompress(Compression compression, std::unique_ptr<BufferedStream> input) {
  if (compression == Compression::gzip) return decompress_stream(Codec::gzip, std::move(input));
  if (compression == Compression::zstd) return decompress_stream(Codec::zstd, std::move(input));
  if (compression == Compression::bzip2) return decompress_stream(Codec::bzip2, std::move(input));
  if (compression == Compression::lz4) return decompress_stream(Codec::lz4, std::move(input));
  const std::string_view head = input->peek(kHeadBytes);
  const SnappyLayout layout = compression == Compression::snappy_unframed ? SnappyLayout::raw
                              : agrees(head, kFramedSnappy)               ? SnappyLayout::framed
                              : agrees(head, kJavaSnappy)                 ? SnappyLayout::java
                                                                          : SnappyLayout::hadoop;
  return decompress_snappy_stream(layout, std::move(input));
}

}  // namespace

Decompressed decompress_file(std::unique_ptr<ByteStream> stored, std::string_view url, Compression stated) {
  auto input = std::make_unique<BufferedStream>(std::move(stored));
  if (input->at_end()) return {std::move(input), Compression::none};
  const Compression found = recognise(input->peek(kHeadBytes), to_lower(url), stated);
  if (stated != Compression::automatic && stated != found) {
    refuse("COMPRESSION is {}, but the file does not look it. Set COMPRESSION = {}{}.", option_name(stated),
           option_name(found),
           stated == Compression::snappy && found == Compression::none ? ", or SNAPPY_UNFRAMED for raw Snappy" : "");
  }
  if (found == Compression::none) return {std::move(input), found};

  auto content = std::make_unique<BufferedStream>(decompress(found, std::move(input)));
  if (recognise(content->peek(kHeadBytes), "", Compression::automatic) != Compression::none) {
    refuse("The file has been compressed twice. Store it compressed once.");
  }
  return {std::move(content), found};
}

}  // namespace freshet
