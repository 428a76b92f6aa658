#include "sql/token_reader.h"

#include <algorithm>
#include <charconv>
#include <ranges>

#include "base/text.h"
#include "formats/limits.h"
#include "sql/wording.h"

namespace freshet::sql {
namespace {

// Double quotes are often written by mistake for single ones, so neither kind shows its content.
std::string describe(const Token& token) {
  switch (token.kind) {
    case Token::Kind::string:
    case Token::Kind::escape_string:
      return "a string";
    case Token::Kind::quoted_name:
      return "a name in double quotes";
    case Token::Kind::end:
      return "the end of the text";
    default:
      return std::format("`{}`", utf8_prefix(token.value, 64));
  }
}

size_t token_count(std::string_view phrase) { return std::ranges::count(phrase, ' ') + 1; }

}  // namespace

TokenReader::TokenReader(std::shared_ptr<const Source> source)
    : source_(std::move(source)),
      tokens_(tokenize(source_->text(), [this](size_t offset) { return source_->locate(offset); })) {
  const auto backtick = std::ranges::find_if(tokens_, [](const Token& token) { return token.is("`"); });
  if (backtick != tokens_.end()) {
    refuse_at(source_->locate(backtick->begin),
              R"(Backticks do not quote names here. Use double quotes, as in "name".)");
  }
}

const Token& TokenReader::peek(size_t ahead) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }

const Token& TokenReader::take() {
  const Token& token = peek();
  if (token.kind != Token::Kind::end) ++next_;
  expected_.clear();
  return token;
}

bool TokenReader::touches_previous() const {
  return next_ > 0 && peek().kind != Token::Kind::end && tokens_[next_ - 1].end == peek().begin;
}

size_t TokenReader::matching_tokens(std::string_view phrase) const {
  size_t count = 0;
  for (const auto word : std::views::split(phrase, ' ')) {
    if (!peek(count).is(std::string_view(word))) break;
    ++count;
  }
  return count;
}

bool TokenReader::at(std::string_view phrase) const { return matching_tokens(phrase) == token_count(phrase); }

bool TokenReader::accept(std::string_view phrase) {
  if (!at(phrase)) {
    could_be(phrase);
    return false;
  }
  for (size_t count = token_count(phrase); count > 0; --count) take();
  return true;
}

void TokenReader::expect(std::string_view phrase) {
  for (const auto word : std::views::split(phrase, ' ')) {
    if (!accept(std::string_view(word))) unexpected();
  }
}

void TokenReader::could_be(std::string_view what) {
  if (!std::ranges::contains(expected_, what)) expected_.emplace_back(what);
}

void TokenReader::unexpected(std::string_view what) {
  if (!what.empty()) could_be(what);
  // When a phrase matched in part, the fault is in its next word.
  for (const std::string& phrase : std::vector(expected_)) {
    if (matching_tokens(phrase) > 0 && !at(phrase)) expect(phrase);
  }
  std::vector<std::string> choices;
  std::vector<std::string> keywords;
  for (const std::string& phrase : expected_) {
    choices.push_back(phrase.size() == 1 ? std::format("`{}`", phrase) : phrase);
    if (phrase.size() > 1 && phrase == to_upper(phrase)) keywords.push_back(phrase.substr(0, phrase.find(' ')));
  }
  std::string hint = peek().kind == Token::Kind::word ? did_you_mean(peek().value, keywords) : "";
  if (std::ranges::contains(expected_, ";") && (at("CREATE") || at("ALTER") || at("DROP") || at("SELECT"))) {
    hint = " End the statement before it with `;`.";
  }
  refuse_at(location(), "Expected {}, but found {}.{}", one_of(choices), describe(peek()), hint);
}

std::string TokenReader::name(std::string_view what) {
  if (!peek().is_name()) unexpected(what);
  if (peek().value.empty()) refuse_at(location(), "A name cannot be empty.");
  const Token& token = take();
  return token.kind == Token::Kind::word ? to_lower(token.value) : token.value;
}

Path TokenReader::path(std::string_view what) {
  Path parts{name(what)};
  while (at(".")) {
    take();
    parts.push_back(name("a name"));
  }
  if (at("-") && touches_previous()) refuse_at(location(), "A name with `-` in it needs double quotes.");
  return parts;
}

std::string TokenReader::string(std::string_view what) {
  if (peek().kind != Token::Kind::string) unexpected(std::format("{} in single quotes", what));
  std::string value = take().value;
  // What follows may be the rest of a secret, so it must not reach an error message.
  if (touches_previous() && !(peek().kind == Token::Kind::symbol && std::string_view(",);=>").contains(peek().value))) {
    refuse_at(location(),
              "A string ends just before this place. Write a quote inside a string twice, and check that "
              "the strings before it are closed.");
  }
  return value;
}

int64_t TokenReader::integer(std::string_view what, int64_t minimum, int64_t maximum) {
  const Location start = location();
  const std::string sign = at("-") ? take().value : "";
  if (peek().kind != Token::Kind::number) unexpected(what);
  const std::string digits = sign + take().value;
  if (at(".") && touches_previous()) refuse_at(start, "Only a whole number can stand here.");
  int64_t value = 0;
  const std::errc error = std::from_chars(digits.data(), digits.data() + digits.size(), value).ec;
  if (error != std::errc() || value < minimum || value > maximum) {
    refuse_at(start, "Expected {} from {} to {}.", what, minimum, maximum);
  }
  return value;
}

std::string TokenReader::expression(std::string_view until) {
  std::string text;
  std::string closers;
  while (!at_statement_end() && !(closers.empty() && at(until))) {
    if (at("(") || at("[") || at("{")) {
      closers += at("(") ? ')' : at("[") ? ']' : '}';
      check_depth(static_cast<int>(closers.size()));
    } else if (at(")") || at("]") || at("}")) {
      if (!closers.ends_with(peek().value)) break;
      closers.pop_back();
    }
    if (!text.empty() && !touches_previous()) text += ' ';
    const Token& token = take();
    text.append(source_->text(), token.begin, token.end - token.begin);
  }
  if (!closers.empty()) unexpected(closers.substr(closers.size() - 1));
  if (text.empty()) unexpected("an expression");
  return text;
}

// DuckDB has the same limit, but a query is lowered, by recursion, before it gets there.
int TokenReader::count_brackets(int open) const {
  constexpr int kMostOpen = 1000;
  // The memory that DuckDB takes to plan a nested value grows far faster than its depth.
  constexpr int kWeightOfValues = 10;
  open += at("(") - at(")") + (kWeightOfValues * ((at("[") || at("{")) - (at("]") || at("}"))));
  if (open > kMostOpen)
    refuse_at(location(), "This is nested more than {} levels deep, with each [ and {{ counted as {}.", kMostOpen,
              kWeightOfValues);
  return open;
}

Query TokenReader::query() {
  const size_t begin = peek().begin;
  size_t end = begin;
  for (int brackets = 0; !at_statement_end(); end = take().end) brackets = count_brackets(brackets);
  return {source_->text().substr(begin, end - begin), source_, begin};
}

Query TokenReader::fragment(std::string_view what, const std::function<bool()>& ends) {
  const size_t begin = peek().begin;
  size_t end = begin;
  int brackets = 0;
  int cases = 0;
  while (!at_statement_end() && (brackets + cases > 0 || !ends())) {
    brackets = count_brackets(brackets);
    if (brackets < 0) break;
    if (brackets == 0 && !previous().is(".")) cases = std::max(0, cases + at("CASE") - at("END"));
    end = take().end;
  }
  if (brackets > 0) unexpected(")");
  if (end == begin) unexpected(what);
  return {source_->text().substr(begin, end - begin), source_, begin};
}

void TokenReader::check_depth(int depth) const {
  if (depth > limits::kNestingDepth) {
    refuse_at(location(), "This is nested more than {} levels deep.", limits::kNestingDepth);
  }
}

void TokenReader::unavailable(std::string_view what) const {
  refuse_at(location(), "This version of Freshet does not run {}.", what);
}

}  // namespace freshet::sql
