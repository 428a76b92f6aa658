#include "formats/json/record_parser.h"

#include <simdjson.h>

#include <format>

#include "formats/json/unescaped.h"
#include "formats/json/unquoted.h"
#include "formats/limits.h"
#include "formats/plain_number.h"
#include "formats/text_window.h"

namespace freshet::json {
namespace {

namespace ondemand = simdjson::ondemand;
using simdjson::error_code;
using simdjson::SUCCESS;

static_assert(simdjson::SIMDJSON_PADDING <= kTextPadding);

// A parser that has grown past this for one record is not kept.
constexpr size_t kKeptParserBytes = 1 << 20;

// Visits every value, which is what makes simdjson's On-Demand front end validate them all.
class Transcriber {
 public:
  Transcriber(std::string_view text, Tape& tape) : tape_(tape), has_escapes_(text.contains('\\')) {}

  // simdjson's iterators must stay in registers: copying them through memory doubles the time.
  [[gnu::flatten]] error_code add_members(ondemand::object object, int depth) {
    for (auto member : object) {
      if (member.error() != SUCCESS) return member.error();
      ondemand::field& field = member.value_unsafe();
      std::string_view key = field.escaped_key();
      if (is_escaped(key)) [[unlikely]] {
        SIMDJSON_TRY(field.unescaped_key(false).get(key));
        key = tape_.keep(key);
      }
      SIMDJSON_TRY(add_value(key, field.value(), depth));
    }
    return SUCCESS;
  }

  // `depth` counts the objects and arrays around the value.
  error_code add_value(std::string_view key, ondemand::value& value, int depth) {
    const std::string_view token = value.raw_json_token();
    if (token.empty()) return simdjson::TAPE_ERROR;
    switch (token[0]) {
      case '"':
        return add_string(key, value, token);
      case '{':
      case '[':
        return add_nested(key, value, token[0] == '{', depth + 1);
      case 't':
      case 'f':
        if (token != "true" && token != "false") break;
        tape_.add_integer(Kind::boolean, key, token[0] == 't' ? 1 : 0);
        return SUCCESS;
      case 'n':
        break;
      default:
        if (add_number(key, value, token)) return SUCCESS;
    }
    return read_unquoted(without_spaces(token), tape_.add(Kind::null, key)) ? SUCCESS : simdjson::INCORRECT_TYPE;
  }

 private:
  static std::string_view without_spaces(std::string_view token) {
    while (!token.empty() && token.back() <= ' ' && std::string_view(" \t\r\n").contains(token.back()))
      token.remove_suffix(1);
    return token;
  }

  bool is_escaped(std::string_view text) const { return has_escapes_ && text.contains('\\'); }

  error_code add_string(std::string_view key, ondemand::value& value, std::string_view token) {
    std::string_view text(token.data() + 1, token.rfind('"') - 1);
    if (is_escaped(text)) [[unlikely]] {
      SIMDJSON_TRY(value.get_string(false).get(text));
      text = tape_.keep(text);
    } else {
      SIMDJSON_TRY(value.get_raw_json_string().error());
    }
    tape_.add_text(Kind::string, key, text);
    return SUCCESS;
  }

  bool add_number(std::string_view key, ondemand::value& value, std::string_view token) {
    if (Token plain; read_plain_number(token, plain)) {
      plain.kind == Kind::integer ? tape_.add_integer(Kind::integer, key, plain.integer)
                                  : tape_.add_real(key, plain.real, token);
      return true;
    }
    ondemand::number number;
    if (value.get_number().get(number) != SUCCESS) return false;
    if (number.is_int64()) {
      tape_.add_integer(Kind::integer, key, number.get_int64());
      return true;
    }
    // Zero may stand for a number that is too small for a double.
    if (!number.is_double() || number.get_double() == 0) return false;
    tape_.add_real(key, number.get_double(), without_spaces(token));
    return true;
  }

  [[gnu::flatten, gnu::noinline]] error_code add_nested(std::string_view key, ondemand::value value, bool is_object,
                                                        int depth) {
    if (depth > limits::kNestingDepth) return simdjson::DEPTH_ERROR;
    const size_t opened = tape_.open(is_object ? Kind::record : Kind::list, key);
    if (is_object) {
      ondemand::object object;
      SIMDJSON_TRY(value.get_object().get(object));
      SIMDJSON_TRY(add_members(object, depth));
    } else {
      ondemand::array array;
      SIMDJSON_TRY(value.get_array().get(array));
      for (auto element : array) {
        if (element.error() != SUCCESS) return element.error();
        SIMDJSON_TRY(add_value({}, element.value_unsafe(), depth));
      }
    }
    tape_.close(opened);
    return SUCCESS;
  }

  Tape& tape_;
  bool has_escapes_;
};

// Adds the members of the record that `text` stands for.
error_code transcribe(ondemand::parser& parser, std::string_view text, Tape& tape) {
  constexpr std::string_view kWrapperKey = "value";
  if (text.empty() || (text[0] != '{' && text[0] != '[' && text[0] != '"')) {
    return read_unquoted(text, tape.add(Kind::null, kWrapperKey)) ? SUCCESS : simdjson::INCORRECT_TYPE;
  }

  ondemand::document document;
  SIMDJSON_TRY(parser.iterate(text.data(), text.size(), text.size() + kTextPadding).get(document));
  Transcriber transcriber(text, tape);
  if (text[0] == '{') {
    ondemand::object object;
    SIMDJSON_TRY(document.get_object().get(object));
    SIMDJSON_TRY(transcriber.add_members(object, 1));
  } else if (text[0] == '[') {
    ondemand::value array;
    SIMDJSON_TRY(document.get_value().get(array));
    SIMDJSON_TRY(transcriber.add_value(kWrapperKey, array, 1));
  } else {
    std::string_view string;
    SIMDJSON_TRY(document.get_string(false).get(string));
    tape.add_text(Kind::string, kWrapperKey, tape.keep(string));
  }
  return document.at_end() ? SUCCESS : simdjson::TRAILING_CONTENT;
}

std::string describe_error(error_code error, std::string_view text) {
  switch (error) {
    case simdjson::MEMALLOC:
      throw std::bad_alloc();
    case simdjson::DEPTH_ERROR:
      return describe(Flaw::too_deep, text);
    case simdjson::STRING_ERROR:
      return "A string has a backslash escape that JSON does not know, or half of a surrogate pair.";
    case simdjson::UNESCAPED_CHARS:
      return "A string holds a tab, line break or other control character that is not escaped.";
    case simdjson::INCORRECT_TYPE:
      return simdjson::validate_utf8(text) ? "The record is not valid JSON: a value is missing, misspelt or not quoted."
                                           : describe(Flaw::junk, text);
    default:
      return describe(Flaw::malformed, text);
  }
}

}  // namespace

Record parse_record(std::string_view text, bool store_json_as_string, Tape& tape) {
  const size_t root = tape.open(Kind::record, {});
  if (!add_unescaped_members(text, tape)) {
    thread_local ondemand::parser parser;
    tape.truncate(root + 1);
    const error_code error = transcribe(parser, text, tape);
    if (parser.capacity() > kKeptParserBytes) parser = ondemand::parser();
    if (error != SUCCESS) {
      tape.truncate(root);
      return {.problem = describe_error(error, text), .raw = text};
    }
  }
  if (store_json_as_string) tape.add_text(Kind::string, "json_string", text);
  tape.close(root);
  return {.root = static_cast<uint32_t>(root), .raw = text};
}

std::string describe(Flaw flaw, std::string_view text) {
  if (flaw == Flaw::too_large) return std::format("The record is larger than {} MiB.", limits::kRecordBytes >> 20);
  if (flaw == Flaw::too_deep) return std::format("The record is nested more than {} deep.", limits::kNestingDepth);
  if (!simdjson::validate_utf8(text)) {
    return "The record is not valid UTF-8. If the file has another encoding, name it with the ENCODING option.";
  }
  if (flaw == Flaw::junk) return "The text is not JSON, or more text follows the JSON on its line.";
  return "The record is not valid JSON: a quote, bracket, comma or colon is missing or out of place.";
}

bool is_json(std::string_view text) {
  // Where brackets are left open, simdjson goes on into the padding, which must then be blank.
  const std::string padded = std::string(text).append(kTextPadding, ' ');
  Tape tape;
  return parse_record({padded.data(), text.size()}, false, tape).root.has_value();
}

bool is_unquoted_scalar(std::string_view text) {
  Token token;
  return read_unquoted(text, token);
}

}  // namespace freshet::json
