// The command line, as plain values.
#pragma once

#include <cstdint>
#include <expected>
#include <optional>
#include <string>
#include <vector>

#include "base/log.h"
#include "jobs/events/auditor.h"
#include "jobs/home.h"
#include "server/address.h"
#include "sql/source.h"

namespace freshet::cli {

enum class Exit : uint8_t { success = 0, failure = 1, usage = 2 };

enum class Command : uint8_t {
  run,
  serve,
  audit,
  sql,
  check,
  status,
  token,
  backup,
  restore,
  option_reference,
  executor
};
enum class Format : uint8_t { table, csv, json };

struct TokenRequest {
  enum class Action : uint8_t { create, list, revoke };
  Action action = Action::list;
  std::string name;
  bool is_administrator = false;
};

struct Listening {
  std::optional<server::Address> address;  // Nothing for `off`.
  bool is_default = true;
};

struct Arguments {
  Command command = Command::run;
  jobs::HomeSettings home{.folder = ".freshet"};
  Format format = Format::table;
  LogFormat log_format = LogFormat::text;
  sql::Variables variables;
  std::vector<std::string> files;   // `-` is standard input.
  std::optional<std::string> text;  // Of `sql`.
  std::string job;
  std::string summary_file;
  bool flush = false;
  bool fail_on_rejects = false;
  bool syntax_only = false;
  jobs::AuditSettings audit;
  Listening http{server::Address{"127.0.0.1", 8740}};
  Listening postgres{server::Address{"127.0.0.1", 5740}};
  std::string server_url;  // With no final slash. Empty to use the home.
  server::Security security;
  TokenRequest token;
  std::filesystem::path backup_folder;
};

// For a command that only reads, and so creates no home.
std::string missing_home_message(const Arguments& arguments);

// Gives a status instead once it has printed the help, the version or what is wrong.
std::expected<Arguments, Exit> parse_arguments(int argc, const char* const* argv);

}  // namespace freshet::cli
