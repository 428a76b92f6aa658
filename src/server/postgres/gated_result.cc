#include "server/postgres/gated_result.h"

namespace freshet::server::postgres {
namespace {

constexpr size_t kBytesPerPass = 2 << 20;

}  // namespace

GatedResult::GatedResult(std::unique_ptr<engine::Result> running, Backend& backend, std::stop_token stop)
    : running_(std::move(running)),
      columns_(running_->columns()),
      gate_(backend.queries),
      share_(backend.results),
      stop_(std::move(stop)) {
  refill();
}

void GatedResult::refill() {
  for (size_t bytes = 0; bytes < kBytesPerPass;) {
    engine::Row row;
    if (!running_->next(row)) {
      running_.reset();
      return share_.release();
    }
    bytes += sizeof(engine::Row);
    for (const engine::Cell& cell : row) bytes += sizeof cell + cell.text.size();
    ready_.push_back(std::move(row));
  }
  share_.hold(running_->held_bytes());
}

bool GatedResult::next(engine::Row& row) {
  if (ready_.empty() && running_) gate_.run(stop_, [this] { refill(); });
  if (ready_.empty()) return false;
  row = std::move(ready_.front());
  ready_.pop_front();
  return true;
}

}  // namespace freshet::server::postgres
