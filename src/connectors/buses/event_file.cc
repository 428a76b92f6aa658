#include "connectors/buses/event_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/durable.h"
#include "base/io_error.h"

namespace freshet::connectors {
namespace {

struct OpenFile {
  OpenFile(const std::filesystem::path& path, int flags) : descriptor(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
    if (descriptor < 0) refuse_io("open", path);
  }
  OpenFile(const OpenFile&) = delete;
  ~OpenFile() { close(descriptor); }

  int descriptor;
};

class EventFile final : public Sender {
 public:
  explicit EventFile(std::filesystem::path path) : path_(std::move(path)) {}

  // Opens the file each time, so that it can be rotated by renaming.
  size_t send(std::span<const BusMessage> messages) override {
    std::error_code shown_by_open;
    std::filesystem::create_directories(path_.parent_path(), shown_by_open);
    const OpenFile file(path_, O_RDWR | O_CREAT | O_APPEND);
    flock(file.descriptor, LOCK_EX);  // Several homes may share it.
    const off_t size = lseek(file.descriptor, 0, SEEK_END);

    // A line that a crash cut short must not swallow the next.
    char last = '\n';
    if (size > 0 && pread(file.descriptor, &last, 1, size - 1) < 0) refuse_io("read", path_);
    std::string lines = last == '\n' ? "" : "\n";
    for (const BusMessage& message : messages) lines += message.body + '\n';

    for (std::string_view rest = lines; !rest.empty();) {
      const ssize_t written = write(file.descriptor, rest.data(), rest.size());
      if (written < 0) {
        const int cause = errno;
        std::ignore = ftruncate(file.descriptor, size);
        refuse_io("write", path_, cause);
      }
      rest.remove_prefix(written);
    }
    // A pipe or a terminal cannot be synced.
    if (fsync(file.descriptor) != 0 && errno != EINVAL) refuse_io("write", path_);
    // Whoever made the file may have died before syncing its name.
    if (size == 0 || !has_sent_) sync_folder_and_parents(path_.parent_path());
    has_sent_ = true;
    return messages.size();
  }

 private:
  std::filesystem::path path_;
  bool has_sent_ = false;
};

}  // namespace

std::unique_ptr<Sender> open_event_file(const std::filesystem::path& location) {
  const bool is_folder = !location.has_filename() || std::filesystem::is_directory(location);
  return std::make_unique<EventFile>(std::filesystem::absolute(is_folder ? location / "events.jsonl" : location));
}

}  // namespace freshet::connectors
