// The process that spark/freshet_executor.py keeps beside each of Spark's workers.
#pragma once

#include "base/channel.h"
#include "jobs/home.h"

namespace freshet::jobs {

// Executes the tasks that come, one at a time. It ends the process, even within a task, once the channel is closed.
// The settings' folder is its own, and is deleted then.
[[noreturn]] void serve_tasks(const Channel& channel, HomeSettings settings);

}  // namespace freshet::jobs
