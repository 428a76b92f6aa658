#include "jobs/reject_spool.h"

#include <cerrno>
#include <cstring>
#include <utility>

#include "base/io_error.h"

namespace freshet::jobs {
namespace {

struct Header {
  int64_t row;
  int64_t line;
  size_t file_size;
  size_t reason_size;
  int64_t raw_size;  // -1 if there is none.
  int64_t sequence;
  int64_t time;
};

}  // namespace

void RejectSpool::check(bool succeeded) const {
  if (!succeeded) refuse_io("keep rejected records in", folder_);
}

void RejectSpool::add(const ledger::Reject& reject) {
  const std::lock_guard lock(mutex_);
  if (!file_) {
    file_ = make_unnamed_file(folder_);
    check(file_ != nullptr);
  }
  const auto write = [&](const void* bytes, size_t size) { check(std::fwrite(bytes, 1, size, file_.get()) == size); };
  const Header header{reject.row,
                      reject.line,
                      reject.file.size(),
                      reject.reason.size(),
                      reject.raw ? std::ssize(*reject.raw) : -1,
                      reject.sequence,
                      to_micros(reject.time)};
  write(&header, sizeof header);
  write(reject.file.data(), reject.file.size());
  write(reject.reason.data(), reject.reason.size());
  if (reject.raw) write(reject.raw->data(), reject.raw->size());
  ++unread_;
}

std::optional<ledger::Reject> RejectSpool::next() {
  if (unread_ == 0) return std::nullopt;
  --unread_;
  if (!std::exchange(is_reading_, true)) check(std::fseek(file_.get(), 0, SEEK_SET) == 0);
  const auto read = [&](size_t size) {
    std::string bytes(size, '\0');
    check(std::fread(bytes.data(), 1, size, file_.get()) == size);
    return bytes;
  };
  Header header{};
  check(std::fread(&header, sizeof header, 1, file_.get()) == 1);
  ledger::Reject reject{read(header.file_size),  header.row, header.line, read(header.reason_size), {}, header.sequence,
                        from_micros(header.time)};
  if (header.raw_size >= 0) reject.raw = read(header.raw_size);
  return reject;
}

}  // namespace freshet::jobs
