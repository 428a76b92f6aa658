#include "cli/script.h"

#include <array>
#include <cstdio>
#include <cstring>
#include <memory>

#include "cli/outcome_printer.h"
#include "session/checks.h"
#include "sql/parser.h"

namespace freshet::cli {
namespace {

namespace fs = std::filesystem;

// Far more than any script, and soon reached when a data file is given by mistake.
constexpr size_t kLargestScript = 64 << 20;

std::string read_script(std::FILE* stream, const std::string& name) {
  std::string text;
  std::array<char, 1 << 16> block{};
  while (stream && !std::feof(stream) && !std::ferror(stream)) {
    text.append(block.data(), std::fread(block.data(), 1, block.size(), stream));
    if (text.size() > kLargestScript) refuse("{} is larger than 64 MiB, the limit for a script.", name);
  }
  if (!stream || std::ferror(stream)) refuse("Cannot read {}: {}.", name, std::strerror(errno));
  return text;
}

template <class... Bodies>
bool is_one_of(const sql::Statement& statement) {
  return (std::holds_alternative<Bodies>(statement.body) || ...);
}

}  // namespace

std::string read_script_file(const std::string& file) {
  if (file == "-") return read_script(stdin, "<stdin>");
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(file.c_str(), "rb"), std::fclose);
  return read_script(stream.get(), file);
}

void Script::add_file(const std::string& file, const sql::Variables& variables) {
  // A pipe, as in `freshet run <(generate)`, lies in no folder.
  std::error_code unreadable;
  const bool has_folder = file != "-" && fs::is_regular_file(file, unreadable);
  add(sql::parse_script(read_script_file(file), file == "-" ? "<stdin>" : file, variables),
      has_folder ? fs::canonical(fs::absolute(file).parent_path()) : fs::current_path());
}

void Script::add_text(std::string_view text, const sql::Variables& variables) {
  add(sql::parse_script(text, "<input>", variables), fs::current_path());
}

void Script::add(std::vector<sql::Statement> statements, const fs::path& folder) {
  std::ranges::move(statements, std::back_inserter(statements_));
  folders_.resize(statements_.size(), folder);
}

session::Context Script::context_of(const sql::Statement& statement) const {
  const size_t index = &statement - statements_.data();
  return {.folder = folders_[index], .later = std::span(statements_).subspan(index + 1), .may_run_jobs = may_run_jobs};
}

bool Script::execute(const sql::Statement& statement, session::Session& session, Format format,
                     std::stop_token stop) const {
  session::Context context = context_of(statement);
  context.stop = std::move(stop);
  context.outlines_tables = format == Format::table;
  const session::Outcome outcome = session.execute(statement, context);
  print_outcome(statement, outcome, format);
  if (!outcome.failure.empty()) sql::refuse_at(statement.location, "{}", outcome.failure);
  return outcome.changed;
}

void Script::check_syntax(engine::Engine& engine) const {
  for (const sql::Statement& statement : statements_) session::check_syntax(statement, engine);
}

bool is_drop(const sql::Statement& statement) {
  return is_one_of<sql::DropConnection, sql::DropTable, sql::DropJob, sql::DropView, sql::DropCheck, sql::DropEventSink,
                   sql::DropCluster>(statement);
}

bool needs_catch_up(const sql::Statement& statement) {
  return is_drop(statement) || session::only_inspects(statement) ||
         is_one_of<sql::Query, sql::Show, sql::Describe, sql::ExplainJob, sql::AlterColumns, sql::Comment,
                   sql::CreateTableAs, sql::Insert, sql::ChangeRows, sql::Optimize, sql::Vacuum, sql::Repair>(
             statement);
}

}  // namespace freshet::cli
