// A Python process that runs python/function_host.py for one function.
#pragma once

#include <memory>

#include "base/channel.h"
#include "base/child_process.h"
#include "jobs/task.h"

namespace freshet::jobs {

// One thread at a time may use it.
class FunctionHost {
 public:
  // One that is idle, or else a new one, since Python takes long to start. Both are thread-safe.
  static std::unique_ptr<FunctionHost> take(const PythonFunction& function);
  static void put_back(std::unique_ptr<FunctionHost> host);

  explicit FunctionHost(PythonFunction function, std::pair<Channel, Channel> ends = Channel::pair());

  // From one Arrow stream to another. Refuses if the function fails.
  std::string call(std::string_view rows);

 private:
  std::string answer();

  PythonFunction function_;
  Channel channel_;
  ChildProcess process_;
  bool has_failed_ = false;
};

}  // namespace freshet::jobs
