// A small local file that stays open, so that it keeps its identity and its flock whatever happens to its name.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace freshet::hudi {

class OpenFile {
 public:
  // Nothing if there is no such file or folder.
  static std::optional<OpenFile> existing(const std::filesystem::path& path);
  // It appears with its flock taken and its bytes durable, so no crash leaves it blank. Nothing if there is one
  // already. This and the next make missing folders.
  static std::optional<OpenFile> created(const std::filesystem::path& path, std::string_view bytes);
  static OpenFile existing_or_created(const std::filesystem::path& path);

  OpenFile(OpenFile&& other) noexcept;
  OpenFile& operator=(OpenFile&& other) noexcept;
  ~OpenFile();

  // Takes the flock, which lasts until this is destroyed or the process dies. False if someone else keeps it.
  bool try_flock(std::chrono::milliseconds patience = {}) const;
  bool is_flocked_by_another() const;

  // Its first 64 KB.
  std::string read() const;
  void write(std::string_view bytes) const;

  void touch() const;
  std::chrono::system_clock::time_point modified() const;
  // Whether its path still leads to it.
  bool is_in_place() const;

 private:
  OpenFile(std::filesystem::path path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

  std::filesystem::path path_;
  int descriptor_;
};

}  // namespace freshet::hudi
