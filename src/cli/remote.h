// A server that `sql` and `status` reach by its HTTP API, in place of a home.
#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "cli/arguments.h"
#include "engine/result.h"

namespace freshet::cli {

class Remote {
 public:
  // The token is FRESHET_TOKEN.
  explicit Remote(const Arguments& arguments);

  // Prints what the statements would print on a home, and throws the first failure. `name` is what errors call the
  // text. A SET holds for later calls too.
  void execute(const std::string& text, const std::string& name, const std::stop_token& stop = {});

  // `system.monitoring.jobs`. Null if there is no job.
  std::unique_ptr<engine::Result> jobs() const;

  // Refuses if the server does not answer, or does not know the token.
  std::string version() const;

 private:
  const Arguments& arguments_;
  std::string authorization_;
  std::string settings_;
};

}  // namespace freshet::cli
