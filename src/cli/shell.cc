// The interactive shell.
#include <semaphore.h>

#include <algorithm>
#include <csignal>
#include <stop_token>
#include <thread>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/line_editor.h"
#include "cli/remote.h"
#include "cli/script.h"
#include "cli/sending.h"
#include "session/checks.h"
#include "sql/parser.h"

namespace freshet::cli {
namespace {

constexpr const char* kHelp = R"(End each statement with a semicolon.
  SHOW TABLES;  SHOW JOBS;  DESCRIBE db.t;  SELECT * FROM db.t LIMIT 10;
Ctrl-C cancels the query or the line, Ctrl-R searches the history, and Ctrl-D or `quit` leaves.
The shell runs no jobs: `freshet run` does.)";

// While it lives, turns Ctrl-C into a stop request. A signal handler may not make one itself, so it wakes a thread that
// does. At other times the signal is ignored, so one that ended a line cannot cancel the next statement.
class Interrupt {
 public:
  Interrupt() {
    sem_init(&pressed, 0, 0);
    watcher_ = std::thread([this] {
      while (sem_wait(&pressed) != 0) continue;
      source_.request_stop();
    });
    std::signal(SIGINT, [](int) { sem_post(&pressed); });
  }

  ~Interrupt() {
    std::signal(SIGINT, SIG_IGN);
    sem_post(&pressed);
    watcher_.join();
  }

  std::stop_token token() const { return source_.get_token(); }

 private:
  static inline sem_t pressed;
  std::stop_source source_;
  std::thread watcher_;
};

bool is_word(std::string_view text, std::initializer_list<std::string_view> words) {
  text = trim(text);
  if (text.ends_with(';')) text.remove_suffix(1);
  return std::ranges::any_of(words, [&](std::string_view word) { return equals_ignoring_case(text, word); });
}

using Execute = std::function<void(const std::string& text, const std::stop_token& stop)>;

void attempt(const Execute& execute, const std::string& text) {
  const Interrupt interrupt;
  try {
    execute(text, interrupt.token());
  } catch (const std::exception& error) {
    interrupt.token().stop_requested() ? print_message("Cancelled.") : print_error(explain(error));
  }
}

void converse(LineEditor& editor, const Execute& execute) {
  for (std::string text; !is_output_closed();) {
    const LineEditor::Read read = editor.read(text.empty() ? "freshet> " : "    ...> ", text);
    if (read != LineEditor::Read::line) print_message("");
    if (read == LineEditor::Read::end) {
      if (!text.empty()) print_warning("The last statement had no semicolon, and was not carried out.");
      return;
    }
    if (read == LineEditor::Read::line) {
      if (is_word(text, {"quit", "exit", "\\q"})) return;
      if (is_word(text, {"help"}) || text.starts_with('\\') || text.starts_with('.')) {
        print_message(kHelp);
      } else if (sql::ends_statement(text)) {
        text = std::string(trim(text));
        editor.remember(text);
        attempt(execute, text);
      } else if (!trim(text).empty()) {
        continue;
      }
    }
    text.clear();
  }
}

void converse_with_home(const Arguments& arguments) {
  jobs::Home home(arguments.home);
  session::Session session(home);
  LineEditor editor(home.settings.folder / "history");
  const auto execute = [&](const std::string& text, const std::stop_token& stop) {
    Script script;
    script.add_text(text, arguments.variables);
    script.check_syntax(home.engine);
    // Text that cannot be parsed never gets here: nothing tells whether it holds a secret.
    if (std::ranges::none_of(script.statements(), session::holds_secret)) editor.save(text);
    for (const sql::Statement& statement : script.statements()) {
      if (stop.stop_requested()) return print_message("Cancelled.");
      script.execute(statement, session, arguments.format, stop);
    }
  };
  jobs::Courier courier(home, jobs::Courier::Heartbeats::none);
  print_message(std::format("Freshet {} in {}. Type `help` for help.", FRESHET_VERSION, home.settings.folder.string()));
  with_events_sent(courier, [&] { converse(editor, execute); });
}

void converse_with_server(const Arguments& arguments) {
  Remote remote(arguments);
  print_message(std::format("Freshet {} at {}. Type `help` for help.", remote.version(), arguments.server_url));
  LineEditor editor("");
  converse(editor,
           [&](const std::string& text, const std::stop_token& stop) { remote.execute(text, "<input>", stop); });
}

}  // namespace

Exit run_shell(const Arguments& arguments) {
  std::signal(SIGINT, SIG_IGN);  // The line editor has a handler of its own while it reads.
  arguments.server_url.empty() ? converse_with_home(arguments) : converse_with_server(arguments);
  return Exit::success;
}

}  // namespace freshet::cli
