// The server's side of PostgreSQL's protocol: a stranger's bytes, a signed-in client's messages, and parameters.
#include <array>
#include <cstdlib>

#include "../stand_ins/peers.h"
#include "../target.h"
#include "server/digests.h"
#include "server/postgres/commands.h"
#include "server/postgres/messages.h"
#include "server/postgres/postgres_server.h"
#include "sql/lexer.h"

namespace freshet::fuzz {
namespace {

using namespace server;
using namespace server::postgres;
using namespace std::literals;

constexpr const char* kToken = "token";

// Sessions only keep a reference to their home.
union UnopenedHome {
  UnopenedHome() {}
  ~UnopenedHome() {}
  jobs::Home home;
};

void start_server() {
  static UnopenedHome unopened;
  static Tokens tokens("/dev/null");
  setenv("FRESHET_TOKEN", kToken, 1);
  tokens.provide_administrator();
  static Backend backend{.home = unopened.home, .tokens = tokens, .results{1 << 20}};
  static const PostgresServer postgres(backend, {}, {});
}

std::string sized(std::string_view body) {
  return big_endian_bytes(static_cast<int32_t>(body.size() + 4)).append(body);
}

// Gives all that the server sent. Each step is the client's answer to what has come so far.
std::string talk(std::deque<std::function<std::string(std::string_view)>> steps) {
  static std::once_flag started;
  std::call_once(started, start_server);
  sql_client = {.steps = std::move(steps)};
  accept_sql_client();
  return std::move(sql_client.received);
}

// Gives the messages' types.
std::string check_replies(std::string_view replies) {
  std::string types;
  for (FieldReader stream(replies); !stream.rest().empty();) {
    types += stream.bytes(1);
    const std::string_view body = stream.bytes(stream.number<uint32_t>() - 4);
    if (types.back() == 'E')
      require(!body.contains("\0CXX000\0"sv), "Bad input is no fault of Freshet's: " + std::string(body));
  }
  return types;
}

void check_stranger(Input input) {
  const std::string replies = talk({[&](std::string_view) { return std::string(input.rest()); }});
  // A bare N declines encryption.
  const std::string types = check_replies(replies.substr(std::min(replies.find_first_not_of('N'), replies.size())));
  require(!types.contains('Z'), "Nobody signs in without the token.");
}

// The client's last message of SCRAM.
std::string proof_for(std::string_view first, std::string_view replies) {
  const std::string_view challenge = replies.substr(replies.find("r=nonce"));
  const size_t salt_at = challenge.find(",s=");
  static const std::string salted = pbkdf2_sha256(
      kToken, from_base64(challenge.substr(salt_at + 3, challenge.find(",i=") - salt_at - 3)).value(), kScramRounds);
  const std::string last = std::format("c=biws,{}", challenge.substr(0, salt_at));
  std::string proof = hmac_sha256(salted, "Client Key");
  const std::string signature = hmac_sha256(sha256(proof), std::format("{},{},{}", first, challenge, last));
  for (size_t i = 0; i < proof.size(); ++i) proof[i] = static_cast<char>(proof[i] ^ signature[i]);
  return 'p' + sized(last + ",p=" + to_base64(proof));
}

// Each part is a message's type and body.
void check_conversation(Input input) {
  const std::string first = "n=,r=nonce";
  std::string greeting =
      sized("\0\3\0\0user\0admin\0\0"sv) + 'p' +
      sized(terminated("SCRAM-SHA-256") + big_endian_bytes(static_cast<int32_t>(first.size() + 3)) + "n,," + first);
  std::string messages;
  int64_t exchanges = 1;
  for (bool has_ended = false; !input.empty() && !has_ended;) {
    Input part(input.part());
    const auto type = static_cast<char>(part.byte());
    messages += type + sized(part.rest());
    exchanges += type == 'Q' || type == 'S' ? 1 : 0;
    has_ended = !"QPBDECHS"sv.contains(type);
  }
  const std::string types =
      check_replies(talk({[&](std::string_view) { return greeting; },
                          [&](std::string_view sent) { return proof_for(first, sent) + messages; }}));
  require(std::ranges::count(types, 'Z') == exchanges, "The server is ready again after each query and each Sync.");
}

void check_parameter(Input input) {
  const bool is_binary = input.flag();
  const uint32_t high = input.byte();
  const Parameter parameter{Oid{high << 8 | input.byte()}, std::string(input.rest()), is_binary};
  FilledStatement filled;
  try {
    filled = with_parameters("SELECT $1, last", {&parameter, 1});
  } catch (const Refusal&) {
    return;
  }
  const sql::Source source(filled.text, "", filled.variables);
  const std::vector<sql::Token> tokens = sql::tokenize(source.text(), [](size_t) { return sql::Location(); });
  require(split_statements(source.text()).size() == 1 && tokens[tokens.size() - 2].is("last"),
          "No value ends or hides the rest of its statement.");
  if (parameter.type == Oid::text) require_same(tokens[1].value, *parameter.value, "Text is one string, unchanged.");
}

const Target kWire([](Input input) {
  const auto check = input.one_of(std::array{check_stranger, check_conversation, check_parameter});
  check(input);
});

}  // namespace
}  // namespace freshet::fuzz
