#include "server/postgres/conversation.h"

#include <re2/re2.h>

#include "base/text.h"
#include "session/restriction.h"

namespace freshet::server::postgres {
namespace {

constexpr size_t kMostMessageBytes = 4 << 20;
constexpr int64_t kAllRows = std::numeric_limits<int64_t>::max();

size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

const char* code_of(const Error& error) {
  const std::string_view text = error.what();
  switch (error.kind()) {
    case ErrorKind::user:
      if (text.contains(session::kNeedsAdministrator)) return kNoPrivilege;
      return text.contains("There is no table named") ? "42P01" : kRefused;
    case ErrorKind::transient:
      return "58000";
    case ErrorKind::conflict:
      return "40001";
    case ErrorKind::outcome_unknown:
      return "40003";
    case ErrorKind::internal:
      return "XX000";
  }
  std::unreachable();
}

std::vector<bool> formats_in(FieldReader& fields) {
  std::vector<bool> binary;
  for (auto count = fields.number<uint16_t>(); count > 0; --count) binary.push_back(fields.number<int16_t>() != 0);
  return binary;
}

class Conversation {
 public:
  Conversation(Messenger& client, Workbench& workbench) : client_(client), workbench_(workbench) {}

  void run() {
    send_ready();
    bool has_failed = false;  // Then all is passed over until the next Sync.
    while (true) {
      const Message message = client_.receive(kMostMessageBytes);
      if (message.type == 'X') return;
      if (!std::string_view("QPBDECHS").contains(message.type))
        refuse_as(kProtocolViolation, "A message is of a type that Freshet does not take.");
      if (!has_failed) has_failed = !answer(message);
      if (message.type != 'S' && message.type != 'Q') continue;
      has_failed = false;
      send_ready();
    }
  }

 private:
  void send_ready() {
    workbench_.end_exchange();
    client_.send('Z', workbench_.is_in_transaction() ? "T" : "I");
    client_.flush();
  }

  // False once it has reported a failure.
  bool answer(const Message& message) {
    FieldReader fields(message.body);
    statement_ = {};
    try {
      // clang-format off
      switch (message.type) {
        case 'Q': query(fields); break;
        case 'P': parse(fields); break;
        case 'B': bind(fields); break;
        case 'D': describe(fields); break;
        case 'E': execute(fields); break;
        case 'C': close(fields); break;
        case 'H': client_.flush(); break;
        default: break;
      }
      // clang-format on
      return true;
    } catch (const Refusal& refusal) {
      if (std::string_view(refusal.code) == kNotAuthorized) throw;
      client_.report("ERROR", refusal);
    } catch (const Error& error) {
      client_.report("ERROR", placed(code_of(error), error.what()));
    } catch (const std::exception& error) {
      client_.report("ERROR", {"XX000", error.what()});
    }
    client_.flush();
    return false;
  }

  // A line and column within `statement_` become a position in `text_`.
  Refusal placed(const char* code, const std::string& message) const {
    static const RE2 place(std::format(R"((?s){}:(\d+):(\d+): (.*))", kQueryFile));
    size_t line = 0;
    size_t column = 0;
    std::string rest;
    if (!RE2::FullMatch(message, place, &line, &column, &rest)) return {code, message};
    Refusal refusal(code, rest);
    if (statement_.empty()) return refusal;
    size_t start = statement_.data() - text_.data();
    while (--line > 0) start = text_.find('\n', start) + 1;
    refusal.position = count_characters(std::string_view(text_).substr(0, start)) + column;
    return refusal;
  }

  Command parsed(const FilledStatement& statement) const {
    try {
      return parse_command(statement);
    } catch (const Error& error) {
      throw placed(kSyntaxError, error.what());
    }
  }

  void send_description(std::span<const WireColumn> columns) {
    columns.empty() ? client_.send('n') : client_.send('T', row_description(columns));
  }

  // The syntax of all is checked before any is carried out.
  void query(FieldReader& fields) {
    text_ = fields.text();
    const std::vector<std::string_view> texts = split_statements(text_);
    std::vector<Command> commands;
    std::vector<sql::Statement> own;
    for (const std::string_view text : texts) {
      statement_ = text;
      commands.push_back(parsed(with_parameters(text, {})));
      if (const auto* statement = std::get_if<sql::Statement>(&commands.back().body)) own.push_back(*statement);
    }
    if (commands.empty()) client_.send('I');
    std::span<const sql::Statement> later = own;
    for (auto&& [text, command] : std::views::zip(texts, commands)) {
      statement_ = text;
      if (std::holds_alternative<sql::Statement>(command.body)) later = later.subspan(1);
      Portal portal{.command = std::move(command), .later = later};
      workbench_.start(portal);
      if (!portal.columns.empty()) send_description(portal.columns);
      workbench_.send_rows(portal, kAllRows);
    }
  }

  void parse(FieldReader& fields) {
    const std::string name = fields.text();
    const std::string text = fields.text();
    const std::vector<std::string_view> statements = split_statements(text);
    if (statements.size() > 1) refuse_as(kSyntaxError, "A prepared statement cannot be several.");
    Prepared prepared{statements.empty() ? "" : std::string(statements[0])};
    for (auto count = fields.number<uint16_t>(); count > 0; --count)
      prepared.parameters.push_back(Oid{fields.number<uint32_t>()});
    prepared.parameters.resize(std::max(prepared.parameters.size(), count_parameters(prepared.text)));
    workbench_.add(name, std::move(prepared));
    client_.send('1');
  }

  void bind(FieldReader& fields) {
    const std::string name = fields.text();
    const Prepared& prepared = workbench_.statement(fields.text());
    const std::vector<bool> binary = formats_in(fields);
    const size_t count = prepared.parameters.size();
    if (fields.number<uint16_t>() != count || (binary.size() > 1 && binary.size() != count))
      refuse_as(kProtocolViolation, "The statement takes {}.", count_of(static_cast<int64_t>(count), "parameter"));
    std::vector<Parameter> parameters;
    parameters.reserve(count);
    for (size_t i = 0; i < count; ++i) {
      parameters.push_back({prepared.parameters[i], std::optional<std::string>(fields.value()),
                            !binary.empty() && binary[i % binary.size()]});
    }
    workbench_.add(name,
                   Portal{parsed(with_parameters(prepared.text, parameters)), formats_in(fields), prepared.described});
    client_.send('2');
  }

  void describe(FieldReader& fields) {
    if (fields.bytes(1) == "P") {
      Portal& portal = workbench_.portal(fields.text());
      // The client takes what it is told now.
      portal.described.reset();
      workbench_.start(portal);
      return send_description(portal.columns);
    }
    Prepared& prepared = workbench_.statement(fields.text());
    prepared.described = workbench_.describe(prepared);
    std::string types = big_endian_bytes(static_cast<uint16_t>(prepared.parameters.size()));
    for (const Oid type : prepared.parameters)
      types += big_endian_bytes(std::to_underlying(type == Oid::unspecified ? Oid::text : type));
    client_.send('t', types);
    send_description(*prepared.described);
  }

  void execute(FieldReader& fields) {
    Portal& portal = workbench_.portal(fields.text());
    const auto most = fields.number<int32_t>();
    workbench_.send_rows(portal, most > 0 ? most : kAllRows);
  }

  void close(FieldReader& fields) {
    fields.bytes(1) == "P" ? workbench_.close_portal(fields.text()) : workbench_.close_statement(fields.text());
    client_.send('3');
  }

  Messenger& client_;
  Workbench& workbench_;
  std::string text_;            // Of the last simple query,
  std::string_view statement_;  // and the part of it that is under way.
};

}  // namespace

void converse(Messenger& client, Workbench& workbench) { Conversation(client, workbench).run(); }

}  // namespace freshet::server::postgres
