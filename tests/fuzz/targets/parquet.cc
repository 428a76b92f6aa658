// A Parquet file. Arrow decodes its pages, but the check of its footer and the assembly of its columns are Freshet's.
#include "../records.h"

namespace freshet::fuzz {
namespace {

const Target kParquet([](Input input) {
  const std::string_view pages = input.part();
  const std::string_view footer = input.rest();
  const auto size = static_cast<uint32_t>(footer.size());
  const std::string_view size_bytes(reinterpret_cast<const char*>(&size), sizeof size);
  read_in_any_chunks(std::format("PAR1{}{}{}PAR1", pages, footer, size_bytes), {.content_type = ContentType::parquet},
                     1);
});

}  // namespace
}  // namespace freshet::fuzz
