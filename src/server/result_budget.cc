#include "server/result_budget.h"

namespace freshet::server {

void ResultBudget::Share::hold(int64_t bytes) {
  if (bytes <= 2 * bytes_) return;
  const int64_t taken = budget_.taken_ += bytes - std::exchange(bytes_, bytes);
  if (taken <= budget_.bytes_ || taken == bytes) return;
  release();
  throw ServerBusy(ErrorKind::transient,
                   "Other clients' large results take all the memory that there is for them. Try again later, ask for "
                   "fewer rows, or raise --memory-limit.");
}

}  // namespace freshet::server
