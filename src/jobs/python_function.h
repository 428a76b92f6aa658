// A job's PYTHON_FUNCTION: its option, and the step that passes records through it. docs/python.md states the rules.
#pragma once

#include <memory>

#include "jobs/system_values.h"
#include "jobs/task.h"
#include "sql/options.h"

namespace freshet::jobs {

sql::OptionSpec python_function_option();
// Among a job's options, puts the CODE in the place of a FILE, so that the definition holds all that a replay or an
// executor needs.
void read_function_file(sql::OptionList& options, const std::filesystem::path& folder);
// Nothing if the job has none, or is of a kind that takes none.
std::optional<PythonFunction> python_function_in(const sql::Options& options);

class FunctionHost;

// One thread at a time may use it. Each has a Python process of its own, which serves a later step when it is done.
class FunctionStep {
 public:
  // Refuses if Python cannot be started, or the code cannot be loaded.
  explicit FunctionStep(const PythonFunction& function);
  ~FunctionStep();

  // The result has the same rows, and lasts until the next call. Refuses if the function fails.
  Records& apply(const Records& records, const Origin& origin);

 private:
  std::unique_ptr<FunctionHost> host_;
  std::vector<Batch> answer_;
  Records result_;
};

}  // namespace freshet::jobs
