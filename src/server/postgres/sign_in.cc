#include "server/postgres/sign_in.h"

#include <re2/re2.h>

#include "server/digests.h"

namespace freshet::server::postgres {
namespace {

constexpr std::string_view kMechanism = "SCRAM-SHA-256";
constexpr size_t kNonceBytes = 18;

enum class Step : int32_t { done = 0, offer = 10, challenge = 11, proof = 12 };

void send_step(Messenger& client, Step step, std::string_view data) {
  client.send('R', big_endian_bytes(std::to_underlying(step)).append(data));
}

std::string ask(Messenger& client, Step step, std::string_view data, Link::Deadline deadline) {
  send_step(client, step, data);
  client.flush();
  Message answer = client.receive(kMostStrangerBytes, deadline);
  if (answer.type != 'p') refuse_as(kProtocolViolation, "Sign in first, by {}.", kMechanism);
  return std::move(answer.body);
}

// Its salt is the same each time, as a real one's is.
Credential decoy_for(const std::string& user) {
  static const std::string key = secret_bytes(kNonceBytes);
  static const Credential model = Credential::of("", true, key);
  Credential decoy = model;
  decoy.salt = hmac_sha256(key, user).substr(0, model.salt.size());
  return decoy;
}

}  // namespace

Credential sign_in(Messenger& client, const Tokens& tokens, const std::string& user, Link::Deadline deadline) {
  static const RE2 first_form(R"(([ny],,)(n=[^,]*,r=([!-+\--~]+)(?:,.*)?))", RE2::Latin1);
  static const RE2 final_form(R"((c=([^,]*),r=([^,]*)(?:,.*)?),p=([^,]*))", RE2::Latin1);
  const Credential credential = tokens.find(user).value_or(decoy_for(user));

  const std::string choice = ask(client, Step::offer, terminated(kMechanism) + '\0', deadline);
  FieldReader fields(choice);
  std::string header;
  std::string first;
  std::string nonce;
  if (fields.text() != kMechanism || !RE2::FullMatch(fields.value().value_or(""), first_form, &header, &first, &nonce))
    refuse_as(kProtocolViolation, "Sign in by {}, without channel binding.", kMechanism);

  nonce += to_base64(secret_bytes(kNonceBytes));
  const std::string challenge = std::format("r={},s={},i={}", nonce, to_base64(credential.salt), kScramRounds);
  std::string last;
  std::string binding;
  std::string echo;
  std::string proof;
  if (!RE2::FullMatch(ask(client, Step::challenge, challenge, deadline), final_form, &last, &binding, &echo, &proof) ||
      binding != to_base64(header) || echo != nonce)
    refuse_as(kProtocolViolation, "The client's answer does not follow {}.", kMechanism);

  const std::string exchange = std::format("{},{},{}", first, challenge, last);
  const std::string signature = hmac_sha256(credential.stored_key, exchange);
  std::string client_key = from_base64(proof).value_or("");
  for (auto&& [byte, mask] : std::views::zip(client_key, signature)) byte = static_cast<char>(byte ^ mask);
  if (!are_same_secret(sha256(client_key), credential.stored_key))
    refuse_as(kWrongPassword,
              "The user or the password is wrong. They are a token's name, such as admin, and the token.");
  send_step(client, Step::proof, "v=" + to_base64(hmac_sha256(credential.server_key, exchange)));
  send_step(client, Step::done, "");
  return credential;
}

}  // namespace freshet::server::postgres
