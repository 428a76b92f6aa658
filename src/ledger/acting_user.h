// Whom the ledger names as the author of a change.
#pragma once

#include <string>

namespace freshet::ledger {

// The name of the acting user on this thread, or else of the user that this process runs as.
std::string current_user();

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
