// Runs a home's jobs and upkeep continuously. docs/serve.md says what runs when.
#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "jobs/home.h"

namespace freshet::jobs {

// The settings for a server's home, whose memory limit is that of one run among several.
HomeSettings serving_settings(HomeSettings whole);

// Returns once a stop is requested and the runs under way have ended. Refuses a home that another process serves.
// Otherwise it first calls `on_start`.
void serve(Home& home, const std::stop_token& stop, const std::function<void()>& on_start);

// An id that is new for each server. Nothing if no process serves the home.
std::optional<std::string> server_of(const Home& home);

}  // namespace freshet::jobs
