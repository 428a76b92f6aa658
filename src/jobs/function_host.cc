#include "jobs/function_host.h"

#include <deque>
#include <mutex>

#include "base/text.h"

namespace freshet::jobs {
namespace {

constexpr char kHostScript[] = {
#embed "../../python/function_host.py" suffix(, 0)
};

constexpr size_t kMostIdleHosts = 64;
constexpr std::chrono::seconds kEndingPatience{5};

struct IdleHosts {
  std::mutex mutex;
  std::deque<std::unique_ptr<FunctionHost>> hosts;
};

IdleHosts& idle_hosts() {
  static IdleHosts instance;
  return instance;
}

ChildProcess start_python(const PythonFunction& function, Channel its_end) {
  try {
    return ChildProcess({.arguments = {function.interpreter, "-c", kHostScript}, .input = its_end.descriptor()});
  } catch (const Error& error) {
    refuse("The PYTHON_FUNCTION needs Python. {} Set its INTERPRETER.", error.what());
  }
}

}  // namespace

std::unique_ptr<FunctionHost> FunctionHost::take(const PythonFunction& function) {
  {
    auto& [mutex, hosts] = idle_hosts();
    const std::scoped_lock lock(mutex);
    std::erase_if(hosts, [](const auto& host) { return host->process_.ending().has_value(); });
    const auto found = std::ranges::find_if(hosts, [&](const auto& host) { return host->function_ == function; });
    if (found != hosts.end()) {
      std::unique_ptr<FunctionHost> host = std::move(*found);
      hosts.erase(found);
      return host;
    }
  }
  return std::make_unique<FunctionHost>(function);
}

void FunctionHost::put_back(std::unique_ptr<FunctionHost> host) {
  if (host->has_failed_) return;
  auto& [mutex, hosts] = idle_hosts();
  const std::scoped_lock lock(mutex);
  hosts.push_back(std::move(host));
  if (hosts.size() > kMostIdleHosts) hosts.pop_front();
}

FunctionHost::FunctionHost(PythonFunction function, std::pair<Channel, Channel> ends)
    : function_(std::move(function)),
      channel_(std::move(ends.first)),
      process_(start_python(function_, std::move(ends.second))) {
  channel_.send(function_.code);
  channel_.send(function_.name);
  answer();
}

std::string FunctionHost::call(std::string_view rows) {
  channel_.send(rows);
  return answer();
}

std::string FunctionHost::answer() {
  has_failed_ = true;
  if (!channel_.wait_for_message(function_.timeout))
    refuse("The PYTHON_FUNCTION has taken longer than its TIMEOUT of {}.",
           count_of(function_.timeout.count(), "second"));
  const std::optional<std::string> problem = channel_.receive();
  std::optional<std::string> result = channel_.receive();
  has_failed_ = !problem || !result || !problem->empty();
  if (!problem || !result)
    refuse("The Python of the PYTHON_FUNCTION {}.", process_.ending(kEndingPatience).value_or("does not answer"));
  if (has_failed_) refuse("The PYTHON_FUNCTION {}", escape_invalid_utf8(*problem));
  return *std::move(result);
}

}  // namespace freshet::jobs
