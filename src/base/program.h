// What this very program is made of.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace freshet {

// `freshet 0.1.0 (build 3f2a9c01d4e7)`. Two programs that agree in it are the same code.
std::string program_version();

// The files that another machine needs to run it, by their places in an installation: `bin/freshet`, and all below
// `lib/freshet`.
std::map<std::string, std::filesystem::path> program_files();

}  // namespace freshet
