#include "server/postgres/commands.h"

#include "base/text.h"
#include "base/whole_number.h"
#include "server/postgres/catalog.h"
#include "server/postgres/messages.h"
#include "server/postgres/settings.h"
#include "sql/lexer.h"
#include "sql/parser.h"

namespace freshet::server::postgres {
namespace {

using Kind = sql::Token::Kind;

class CommandParser {
 public:
  explicit CommandParser(const FilledStatement& statement)
      : statement_(statement),
        source_(statement.text, std::string(kQueryFile), statement.variables),
        tokens_(sql::tokenize(source_.text(), [&](size_t offset) { return source_.locate(offset); })) {}

  Command parse() {
    if (is_at_end()) return {};
    if (asks_catalog(tokens_)) return {CatalogQuery{source_.text()}, "SELECT"};
    if (std::optional<Command> command = of_clients()) return *std::move(command);
    sql::Statement statement = sql::parse_script(statement_.text, std::string(kQueryFile), statement_.variables).at(0);
    const bool is_query = std::holds_alternative<sql::Query>(statement.body);
    return {std::move(statement), is_query ? "SELECT" : tag()};
  }

 private:
  bool is_at_end() const { return tokens_[next_].kind == Kind::end; }

  bool take(std::initializer_list<std::string_view> any) {
    const bool is_there = std::ranges::any_of(any, [&](std::string_view word) { return tokens_[next_].is(word); });
    next_ += is_there ? 1 : 0;
    return is_there;
  }

  std::string name() {
    if (!tokens_[next_].is_name()) refuse_as(kSyntaxError, "{} lacks a name.", to_upper(tokens_[0].value));
    const sql::Token& token = tokens_[next_++];
    return token.kind == Kind::word ? to_lower(token.value) : token.value;
  }

  bool says_read_only() const {
    return std::ranges::any_of(tokens_, [](const sql::Token& token) { return token.is("ONLY"); });
  }

  std::string name_or_all() { return take({"ALL"}) ? "" : name(); }

  // `CREATE JOB`, without what qualifies it.
  std::string tag() {
    next_ = 0;
    std::string verb = to_upper(tokens_[0].value);
    if (!take({"CREATE", "ALTER", "DROP"})) return verb;
    for (const char* kind : {"CONNECTION", "JOB", "TABLE", "VIEW", "CLUSTER", "CHECK", "SINK", "LAKE"}) {
      const auto start = tokens_ | std::views::take(6);
      if (std::ranges::any_of(start, [&](const sql::Token& token) { return token.is(kind); })) return verb + " " + kind;
    }
    return verb;
  }

  std::optional<Command> of_clients() {
    const bool begins = tokens_[0].is("BEGIN") || (tokens_[0].is("START") && tokens_[1].is("TRANSACTION"));
    if (begins) return Command{Begin{says_read_only()}, "BEGIN"};
    if (take({"COMMIT", "END"})) return Command{End(), "COMMIT"};
    if (take({"ROLLBACK", "ABORT"})) {
      take({"WORK", "TRANSACTION"});
      return Command{End{true, take({"TO"})}, "ROLLBACK"};
    }
    if (take({"SAVEPOINT", "RELEASE", "UNLISTEN"})) return Command{Formality(), tag()};
    if (take({"DISCARD"})) {
      if (take({"ALL"})) return Command{Forget{"", "", /*resets_settings=*/true}, "DISCARD ALL"};
      return Command{Formality(), "DISCARD " + to_upper(name())};
    }
    if (take({"CLOSE"})) return Command{Forget{.portal = name_or_all()}, "CLOSE CURSOR"};
    if (take({"DEALLOCATE"})) {
      take({"PREPARE"});
      return Command{Forget{.statement = name_or_all()}, "DEALLOCATE"};
    }
    if (take({"RESET"})) {
      const Set reset{name_or_all()};
      if (take({"."}))
        refuse_as(kNotSupported, "RESET takes only PostgreSQL's settings. SET this one to the value that you want.");
      return Command{reset, "RESET"};
    }
    if (take({"DECLARE"})) return Command{declare(), "DECLARE CURSOR"};
    if (take({"FETCH", "MOVE"})) return Command{fetch(), to_upper(tokens_[0].value)};
    if (take({"SET"})) return set();
    if (take({"SHOW"})) return show();
    if (take({"COPY"}))
      refuse_as(kNotSupported,
                "COPY is not supported. Query the rows, or load files with CREATE JOB ... AS COPY FROM.");
    return std::nullopt;
  }

  // Freshet's own settings have dots in their names.
  std::optional<Command> set() {
    take({"SESSION", "LOCAL"});
    const char* access = says_read_only() ? "on" : "off";
    if (take({"CHARACTERISTICS", "TRANSACTION"})) {
      if (std::ranges::none_of(tokens_, [](const sql::Token& token) { return token.is("ONLY") || token.is("WRITE"); }))
        return Command{Formality(), "SET"};
      return Command{
          Set{tokens_[next_ - 1].is("TRANSACTION") ? "transaction_read_only" : "default_transaction_read_only", access},
          "SET"};
    }
    Set set{take({"TIME"}) && take({"ZONE"}) ? "timezone" : name()};
    if (take({"."})) return std::nullopt;
    take({"=", "TO"});
    if (take({"DEFAULT"})) return Command{set, "SET"};
    std::string value;
    for (; !is_at_end(); ++next_) value += tokens_[next_].is(",") ? ", " : tokens_[next_].value;
    set.value = value;
    return Command{set, "SET"};
  }

  std::optional<Command> show() {
    std::vector<std::string> words;
    while (tokens_[next_].is_name()) words.push_back(to_lower(tokens_[next_++].value));
    std::string setting = join(words, "_");
    if (setting == "transaction_isolation_level") setting = "transaction_isolation";
    if (setting == "time_zone") setting = "timezone";
    return ClientSettings::knows(setting) ? std::optional(Command{ShowSetting{setting}, "SHOW"}) : std::nullopt;
  }

  Declare declare() {
    Declare declared{name()};
    while (!take({"FOR"})) {
      if (take({"BINARY"})) {
        declared.is_binary = true;
      } else if (take({"WITH"})) {
        declared.is_held = true;
      } else if (!take({"CURSOR", "NO", "SCROLL", "INSENSITIVE", "ASENSITIVE", "WITHOUT", "HOLD"})) {
        refuse_as(kSyntaxError, "Write DECLARE name CURSOR FOR query.");
      }
    }
    // No variable stands before this, so the place is that in the written text too.
    declared.query = {statement_.text.substr(std::min(tokens_[next_ - 1].end, statement_.text.size())),
                      statement_.variables};
    return declared;
  }

  Fetch fetch() {
    Fetch fetched{.skips = tokens_[0].is("MOVE")};
    take({"NEXT", "FORWARD"});
    if (take({"ALL"})) {
      fetched.rows = std::numeric_limits<int64_t>::max();
    } else if (const std::string& digits = tokens_[next_].value; tokens_[next_].kind == Kind::number) {
      const std::optional<int64_t> rows = parse_whole_number<int64_t>(digits);
      if (!rows) refuse_as(kSyntaxError, "FETCH takes a whole number of rows, or ALL.");
      fetched.rows = *rows;
      ++next_;
    }
    take({"FROM", "IN"});
    if (tokens_[next_].is_name()) fetched.portal = name();
    if (fetched.portal.empty() || !is_at_end())
      refuse_as(kNotSupported, "A cursor only goes forward: FETCH count FROM name.");
    return fetched;
  }

  const FilledStatement& statement_;
  sql::Source source_;
  std::vector<sql::Token> tokens_;
  size_t next_ = 0;
};

}  // namespace

std::vector<std::string_view> split_statements(std::string_view text) {
  std::vector<std::string_view> statements;
  size_t start = 0;
  bool is_empty = true;
  for (size_t at = 0; at <= text.size();) {
    if (at == text.size() || text[at] == ';') {
      if (!std::exchange(is_empty, true)) statements.push_back(text.substr(start, at - start));
      start = ++at;
      continue;
    }
    const std::optional<sql::Enclosure> enclosure = sql::enclosure_at(text, at);
    // DuckDB would end it later than Freshet does.
    if (enclosure && enclosure->opening == "/*" && text.substr(at + 2, enclosure->end - at - 2).contains("/*"))
      refuse_as(kSyntaxError, "A comment cannot have another within it.");
    is_empty &= enclosure ? enclosure->is_comment() && enclosure->closed : is_space(text[at]);
    size_t end = enclosure ? std::clamp(enclosure->end, at + 1, text.size()) : at + 1;
    // Within a name, `E'` and `$tag$` open nothing.
    while (!enclosure && sql::is_name_byte(text[at]) && end < text.size() && sql::is_name_byte(text[end])) ++end;
    at = end;
  }
  return statements;
}

Command parse_command(const FilledStatement& statement) { return CommandParser(statement).parse(); }

}  // namespace freshet::server::postgres
