// An HFile: any bytes; or blocks and a trailer without its padding; or cells for Freshet's own writer.
#include "hudi/metadata/hfile.h"

#include <array>

#include "../target.h"

namespace freshet::fuzz {
namespace {

constexpr size_t kTrailerBytes = 4096;

void check_hfile(std::string_view file) {
  refusal_of([&] { hudi::hfile_schema(file); });
  refusal_of([&] {
    hudi::read_hfile(file, [](std::string_view key, std::string_view value) {
      // Copying shows the sanitizer every byte.
      hudi::Cells().emplace(key, value);
    });
  });
}

void check_whole_hfile(Input input) { check_hfile(input.rest()); }

void check_blocks_and_trailer(Input input) {
  std::string trailer(input.part());
  trailer.resize(kTrailerBytes);
  check_hfile(std::string(input.rest()) + trailer);
}

void check_written_cells(Input input) {
  const std::string_view schema = input.part();
  hudi::Cells cells;
  do {
    const std::string_view key = input.part();
    cells.emplace(key, input.part());
  } while (!input.empty());
  const std::string file = hudi::encode_hfile(cells, schema);
  hudi::Cells again;
  hudi::read_hfile(file, [&](std::string_view key, std::string_view value) { again.emplace(key, value); });
  require(again == cells && hudi::hfile_schema(file) == schema, "An HFile gives back what was written.");
}

const Target kHfile([](Input input) {
  const auto check = input.one_of(std::array{check_whole_hfile, check_blocks_and_trailer, check_written_cells});
  check(input);
});

}  // namespace
}  // namespace freshet::fuzz
