// The parser's cursor. It remembers what was looked for at each place, so that errors list what could stand there.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sql/lexer.h"
#include "sql/source.h"
#include "sql/statement.h"

namespace freshet::sql {

// A `phrase` is words and symbols with single spaces between them, such as "IF NOT EXISTS".
class TokenReader {
 public:
  explicit TokenReader(std::shared_ptr<const Source> source);

  const Token& peek(size_t ahead = 0) const;
  const Token& take();
  Location location() const { return source_->locate(peek().begin); }
  bool at_statement_end() const { return peek().is(";") || peek().kind == Token::Kind::end; }
  // Whether the next token follows the last with no space between them.
  bool touches_previous() const;

  bool at(std::string_view phrase) const;
  bool accept(std::string_view phrase);
  void expect(std::string_view phrase);
  // Notes something else that could stand here, such as "an option".
  void could_be(std::string_view what);
  [[noreturn]] void unexpected(std::string_view what = "");

  // `what` names the thing for an error, as in "a job name".
  std::string name(std::string_view what);
  Path path(std::string_view what);
  std::string string(std::string_view what);
  int64_t integer(std::string_view what, int64_t minimum, int64_t maximum);

  // The text up to the phrase, or to a closing bracket that it did not open; without comments, in single spaces.
  std::string expression(std::string_view until);
  // The rest of the statement.
  Query query();
  // The text as written, up to where `ends` holds outside brackets and CASE, or to a closing bracket that it did not
  // open.
  Query fragment(std::string_view what, const std::function<bool()>& ends);
  const Token& previous() const { return tokens_[next_ - 1]; }
  // As written, from this token to the last one taken.
  std::string text_from(const Token& first) const {
    return source_->text().substr(first.begin, previous().end - first.begin);
  }

  // Refuses a level of brackets that is too deep to follow.
  void check_depth(int depth) const;
  // Refuses a part of the dialect that Freshet lacks.
  [[noreturn]] void unavailable(std::string_view what) const;

 private:
  // How many are open after the next token.
  int count_brackets(int open) const;

  size_t matching_tokens(std::string_view phrase) const;

  std::shared_ptr<const Source> source_;
  std::vector<Token> tokens_;
  size_t next_ = 0;
  std::vector<std::string> expected_;
};

}  // namespace freshet::sql
