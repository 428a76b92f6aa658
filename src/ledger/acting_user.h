// Whom the ledger names as the author of a change.
#pragma once

#include <string>

namespace freshet::ledger {

// While it lives, `current_user` gives this name on this thread, unless the name is empty.
class ActingUser {
 public:
  explicit ActingUser(std::string name);
  ActingUser(const ActingUser&) = delete;
  ~ActingUser();

 private:
  std::string earlier_;
};

}  // namespace freshet::ledger
