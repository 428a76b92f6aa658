#include "jobs/shares/file_shares.h"

namespace freshet::jobs {
namespace {

// Opening a file takes about as long as reading so much.
constexpr int64_t kBytesPerOpening = 64 << 10;

class FileShares final : public SharedSource {
 public:
  explicit FileShares(const Job& job) : crew_(job.home, job.record) {}

  Crew& crew() override { return crew_; }

  Division divide(const Task& task) override {
    std::vector<int64_t> bytes;
    bytes.reserve(task.inputs.size());
    for (const TaskInput& input : task.inputs) bytes.push_back(input.object.size + kBytesPerOpening);
    Division division{ShareReader::files};
    for (const Bundle& inputs : crew_.bundle_bytes(bytes)) division.shares.push_back({inputs});
    return division;
  }

 private:
  Crew crew_;
};

}  // namespace

std::unique_ptr<SharedSource> file_shares(const Job& job) {
  return job.home.spark ? std::make_unique<FileShares>(job) : nullptr;
}

std::string read_files(const ShareReading& reading) {
  reading.execute(*reading.post.job().open_source({}));
  return "";
}

}  // namespace freshet::jobs
