#include "cli/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <new>

#include "base/environment.h"
#include "base/error.h"
#include "cli/display_text.h"

namespace freshet::cli {
namespace {

constexpr std::string_view kBold = "1";
constexpr std::string_view kCyan = "36";
constexpr std::string_view kYellow = "1;33";
constexpr std::string_view kRed = "1;31";

bool output_closed = false;
bool transient_shown = false;

std::string styled(std::string_view style, std::string_view text) {
  static const bool kHasColour = has_terminal() && environment_text("NO_COLOR").empty();
  return kHasColour ? std::format("\x1b[{}m{}\x1b[0m", style, text) : std::string(text);
}

// If this fails there is nowhere to say so.
void write_to_error_stream(const std::string& bytes) { std::fwrite(bytes.data(), 1, bytes.size(), stderr); }

void print_line(const std::string& start, std::string_view text) {
  show_transient("");
  write_to_error_stream(start + printable(text, Spacing::keep) + "\n");
}

std::optional<size_t> terminal_width(int stream) {
  winsize size{};
  if (ioctl(stream, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return size.ws_col;
}

}  // namespace

void print_output(std::string_view bytes) {
  if (output_closed) return;
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) == bytes.size() && std::fflush(stdout) == 0) return;
  if (errno != EPIPE) refuse("Cannot write to standard output: {}.", std::strerror(errno));
  output_closed = true;
}

bool is_output_closed() { return output_closed; }
std::optional<size_t> output_width() { return terminal_width(STDOUT_FILENO); }

void print_message(std::string_view text) { print_line("", text); }
void print_heading(std::string_view text) { print_line(styled(kBold, printable(text)), ""); }
void print_notice(std::string_view text) { print_line(styled(kCyan, "notice: "), text); }
void print_warning(std::string_view text) { print_line(styled(kYellow, "warning: "), text); }
void print_error(std::string_view text) { print_line(styled(kRed, "error: "), text); }

bool has_terminal() {
  static const bool kHasTerminal = isatty(STDERR_FILENO) && environment_text("TERM") != "dumb";
  return kHasTerminal;
}

void show_transient(std::string_view text) {
  if (!has_terminal() || (text.empty() && !transient_shown)) return;
  // A line that wrapped could not be replaced.
  const size_t width = terminal_width(STDERR_FILENO).value_or(80) - 1;
  write_to_error_stream(std::format("\r{}\x1b[K", cut_to_width(printable(text), width)));
  transient_shown = !text.empty();
}

std::string explain(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error)) return "Out of memory. Lower --memory-limit or --threads.";
  const auto* own = dynamic_cast<const Error*>(&error);
  return std::string(error.what()) +
         (own && own->kind() == ErrorKind::internal ? " (This is a fault in Freshet.)" : "");
}

}  // namespace freshet::cli
