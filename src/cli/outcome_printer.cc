#include "cli/outcome_printer.h"

#include "cli/console.h"
#include "cli/display_text.h"
#include "cli/row_printer.h"

namespace freshet::cli {
namespace {

// For definitions and plans, whose last column is text of many lines. In a file it is exact, to be used as a script.
void print_as_text(engine::Result& result, std::string_view ending) {
  for (engine::Row row; result.next(row);) {
    const std::string& text = row.back().text;
    print_output(std::format("{}{}", output_width() ? printable(text, Spacing::keep) : text, ending));
  }
}

void print_for_people(const sql::Statement& statement, engine::Result& result) {
  if (std::holds_alternative<sql::ShowCreate>(statement.body)) {
    print_as_text(result, ";\n\n");
  } else if (result.columns().size() == 2 && result.columns()[1].name == "explain_value") {
    print_as_text(result, "\n");
  } else if (std::holds_alternative<sql::Describe>(statement.body)) {
    print_table(result);
    print_output("\n");
  } else {
    print_rows(result, Format::table);
  }
}

}  // namespace

void print_outcome(const sql::Statement& statement, const session::Outcome& outcome, Format format) {
  for (const std::string& notice : outcome.notices) print_notice(notice);
  if (!outcome.rows) return print_message(describe(outcome));
  sql::at(statement.location, [&] {
    format == Format::table ? print_for_people(statement, *outcome.rows) : print_rows(*outcome.rows, format);
  });
}

std::string describe(const session::Outcome& outcome) {
  std::string text = outcome.message;
  for (const std::string& difference : outcome.differences) text += "\n  " + difference;
  return text;
}

}  // namespace freshet::cli
