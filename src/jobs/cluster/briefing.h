// What an executor is told of the home: only the definitions that its work names, with the secrets that they refer to.
#pragma once

#include <map>
#include <string>

#include "jobs/home.h"

namespace freshet::jobs {

struct Briefing {
  // Statements, by name.
  std::map<std::string, std::string> connections;
  std::map<std::string, std::string> tables;
  std::map<std::string, std::string> views;
  std::map<std::string, std::string> environment;
  std::map<std::string, std::string> secrets;
  int64_t memory_limit = 0;

  // With the variables by which AWS's clients are set up.
  static Briefing of_process();

  // Adds the connections that the SQL may name, and what its `env()` and `secret()` give.
  void cover(const Home& home, std::string_view sql);
  void cover_table(const Home& home, const iceberg::TableName& table);

  // On an executor: makes this process, and a new home, see what the coordinator does.
  void apply_to_process() const;
  void apply_to(Home& home) const;
};

}  // namespace freshet::jobs
