// What jobs did, for people and for programs.
#pragma once

#include <string>

#include "base/time.h"
#include "cli/arguments.h"
#include "jobs/catch_up.h"

namespace freshet::cli {

// `3 listed, 2 matched, 1 skipped, 0 already loaded`
std::string describe(const connectors::Listing& listing);

// To standard error, without the report's warnings and errors.
void print_summary(const jobs::JobReport& report);

struct RunSummary {
  Timestamp started_at;
  Exit status = Exit::success;
  std::string error;  // What stopped the script, if anything.
  std::vector<jobs::JobReport> jobs;
};

// The contents of `--summary`'s file, which docs/cli.md describes.
std::string to_json(const RunSummary& summary);

}  // namespace freshet::cli
