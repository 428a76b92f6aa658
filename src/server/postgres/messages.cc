#include "server/postgres/messages.h"

#include "base/text.h"

namespace freshet::server::postgres {
namespace {

constexpr size_t kMostHeldBytes = 64 << 10;
constexpr uint32_t kLengthBytes = 4;

}  // namespace

std::string_view FieldReader::bytes(size_t count) {
  if (count > rest_.size()) refuse_as(kProtocolViolation, "A message ends before its last field.");
  return std::exchange(rest_, rest_.substr(count)).substr(0, count);
}

std::string FieldReader::text() {
  std::string found(bytes(rest_.find('\0')));
  bytes(1);
  return found;
}

std::optional<std::string_view> FieldReader::value() {
  const auto size = number<int32_t>();
  return size == -1 ? std::nullopt : std::optional(bytes(static_cast<uint32_t>(size)));
}

Message Messenger::receive(size_t most_bytes, Link::Deadline deadline) {
  const char type = link.read(1, deadline)[0];
  return {type, receive_untyped(most_bytes, deadline)};
}

std::string Messenger::receive_untyped(size_t most_bytes, Link::Deadline deadline) {
  const auto size = FieldReader(link.read(kLengthBytes, deadline)).number<uint32_t>();
  if (size < kLengthBytes || size - kLengthBytes > most_bytes) {
    refuse_as(kProtocolViolation, "This port takes PostgreSQL's protocol, with messages of up to {} here.",
              format_bytes(static_cast<int64_t>(most_bytes)));
  }
  return link.read(size - kLengthBytes, deadline);
}

void Messenger::send(char type, std::string_view body) {
  held_.append(1, type).append(big_endian_bytes(static_cast<uint32_t>(body.size() + kLengthBytes))).append(body);
  if (held_.size() >= kMostHeldBytes) flush();
}

void Messenger::report(std::string_view severity, const Refusal& refusal) {
  std::string body = 'S' + terminated(severity) + 'V' + terminated(severity) + 'C' + terminated(refusal.code) + 'M' +
                     terminated(escape_invalid_utf8(refusal.what()));
  if (refusal.position > 0) body += 'P' + terminated(std::to_string(refusal.position));
  send(severity == "ERROR" || severity == "FATAL" ? 'E' : 'N', body + '\0');
}

void Messenger::flush() { link.write(std::exchange(held_, {})); }

std::string terminated(std::string_view text) {
  std::string field(text);
  std::ranges::replace(field, '\0', ' ');
  return field + '\0';
}

}  // namespace freshet::server::postgres
