#include "ledger/acting_user.h"

#include <pwd.h>
#include <unistd.h>

#include <utility>

namespace freshet::ledger {
namespace {

thread_local std::string acting_name;

}  // namespace

ActingUser::ActingUser(std::string name) : earlier_(std::exchange(acting_name, std::move(name))) {}

ActingUser::~ActingUser() { acting_name = std::move(earlier_); }

std::string current_user() {
  static const std::string of_process = [] {
    const passwd* user = getpwuid(geteuid());
    return user ? std::string(user->pw_name) : std::to_string(geteuid());
  }();
  return acting_name.empty() ? of_process : acting_name;
}

}  // namespace freshet::ledger
