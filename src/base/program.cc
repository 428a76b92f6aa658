#include "base/program.h"

#include <link.h>

#include <array>
#include <span>

#include "base/bundled.h"

namespace freshet {
namespace {

// What is loaded only when it is needed. cmake/bundle.cmake has the same list.
constexpr std::array kModules = {"libtdsodbc.so", "mariadb/plugin/caching_sha2_password.so",
                                 "mariadb/plugin/sha256_password.so", "mariadb/plugin/client_ed25519.so",
                                 "libadbc_driver_snowflake.so"};
constexpr size_t kShownIdBytes = 6;

// The program comes first.
std::vector<dl_phdr_info> loaded_objects() {
  std::vector<dl_phdr_info> objects;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* all) {
        static_cast<std::vector<dl_phdr_info>*>(all)->push_back(*object);
        return 0;
      },
      &objects);
  return objects;
}

// The linker's hash of the program.
std::string build_id() {
  const dl_phdr_info program = loaded_objects().front();
  std::string id;
  for (const Elf64_Phdr& segment : std::span(program.dlpi_phdr, program.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    const auto padded = [&](size_t size) { return (size + segment.p_align - 1) & ~(segment.p_align - 1); };
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
    const auto* notes = reinterpret_cast<const unsigned char*>(program.dlpi_addr + segment.p_vaddr);
    for (size_t at = 0; at < segment.p_memsz;) {
      const auto* note = reinterpret_cast<const Elf64_Nhdr*>(notes + at);
      const size_t value = padded(at + sizeof *note + note->n_namesz);
      for (size_t i = 0; note->n_type == NT_GNU_BUILD_ID && i < kShownIdBytes; ++i)
        id += std::format("{:02x}", notes[value + i]);
      at = padded(value + note->n_descsz);
    }
  }
  return id;
}

}  // namespace

std::string program_version() { return std::format("freshet {} (build {})", FRESHET_VERSION, build_id()); }

std::map<std::string, std::filesystem::path> program_files() {
  // This link leads to the running program even after an upgrade has replaced its file.
  std::map<std::string, std::filesystem::path> files{{"bin/freshet", std::filesystem::canonical("/proc/self") / "exe"}};
  const std::string folder = bundled_library("");
  for (const dl_phdr_info& object : loaded_objects()) {
    const std::filesystem::path library = std::filesystem::path(object.dlpi_name).lexically_normal();
    if (library.native().starts_with(folder)) files["lib/freshet/" + library.filename().string()] = library;
  }
  for (const char* module : kModules) files[std::format("lib/freshet/{}", module)] = bundled_library(module);
  return files;
}

}  // namespace freshet
