#include "server/api/wire.h"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "base/text.h"

namespace freshet::server::api {
namespace {

namespace beast = boost::beast::http;
using Clock = std::chrono::steady_clock;

constexpr size_t kMostHeadBytes = 32 << 10;
constexpr size_t kMostBodyBytes = 4 << 20;
constexpr size_t kLargeReplyBytes = 1 << 20;
constexpr size_t kReadBytes = 16 << 10;
constexpr std::chrono::seconds kIdlePatience{30};
constexpr std::chrono::seconds kHeadPatience{10};
constexpr std::chrono::seconds kBodyPatience{60};
constexpr std::chrono::seconds kLingering{2};
constexpr int kVersionWithChunks = 11;

http::Parameters parse_query(std::string query) {
  std::ranges::replace(query, '+', ' ');
  http::Parameters parameters;
  for (const auto part : std::views::split(query, '&')) {
    const std::string_view pair(part);
    if (pair.empty()) continue;
    const size_t equals = pair.find('=');
    const std::string name = decode_part(pair.substr(0, equals));
    if (parameters.contains(name)) refuse_with(400, "The parameter {} is given twice.", name);
    parameters[name] = equals == std::string_view::npos ? "" : decode_part(pair.substr(equals + 1));
  }
  return parameters;
}

}  // namespace

std::string Request::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::string Request::content_type() const {
  const std::string whole = header("content-type");
  return to_lower(trim(std::string_view(whole).substr(0, whole.find(';'))));
}

std::string decode_part(std::string_view encoded) {
  std::string text = http::decode(encoded);
  if (text.contains('\0') || escape_invalid_utf8(text) != text)
    refuse_with(400, "The address has a zero byte, or bytes that are not UTF-8.");
  return text;
}

class Wire::Parser : public beast::request_parser<beast::string_body> {};

Wire::Wire(Link& link) : link_(link) {}

Wire::~Wire() = default;

void Wire::parse_until(const std::function<bool()>& is_enough, Link::Deadline deadline) {
  for (bool needs_more = received_.empty(); !is_enough();) {
    if (Clock::now() > deadline) throw Hangup();
    if (needs_more) link_.read_some(received_, kReadBytes, deadline);
    boost::system::error_code error;
    received_.erase(0, parser_->put(boost::asio::buffer(received_), error));
    needs_more = received_.empty() || error == beast::error::need_more;
    if (error == beast::error::body_limit) refuse_with(413, "A request's body may be up to 4 MiB.");
    if (error == beast::error::header_limit || (needs_more && received_.size() > kMostHeadBytes))
      refuse_with(431, "A request's address and headers may be up to 32 KiB.");
    if (error && error != beast::error::need_more)
      refuse_with(400, "The request is not HTTP/1.1: {}.", error.message());
  }
}

Request Wire::read_request() {
  const bool is_first = !parser_;
  parser_ = std::make_unique<Parser>();
  parser_->header_limit(kMostHeadBytes);
  parser_->body_limit(kMostBodyBytes);
  reply = {};
  has_flushed_ = false;
  if (!is_first && received_.empty()) link_.read_some(received_, kReadBytes, Clock::now() + kIdlePatience);
  parse_until([&] { return parser_->is_header_done(); }, Clock::now() + kHeadPatience);

  const std::string target = parser_->get().target();
  const size_t mark = target.find('?');
  Request request{parser_->get().method_string(), target.substr(0, mark)};
  if (mark != std::string::npos) request.query = parse_query(target.substr(mark + 1));
  for (const auto& field : parser_->get()) {
    std::string& value = request.headers[to_lower(field.name_string())];
    value += (value.empty() ? "" : ", ") + std::string(field.value());
  }
  return request;
}

std::string Wire::read_body() {
  const auto& message = parser_->get();
  if (const std::string coding = message[beast::field::content_encoding]; !coding.empty() && coding != "identity")
    refuse_with(415, "A request's body cannot be compressed.");
  if (!parser_->is_done() && equals_ignoring_case(message[beast::field::expect], "100-continue"))
    link_.write("HTTP/1.1 100 Continue\r\n\r\n");
  parse_until([&] { return parser_->is_done(); }, Clock::now() + kBodyPatience);
  return std::move(parser_->get().body());
}

bool Wire::is_reply_large() const { return reply.body.size() >= kLargeReplyBytes; }

bool Wire::can_go_on() const {
  return parser_->is_done() && parser_->keep_alive() && parser_->get().version() >= kVersionWithChunks;
}

std::string Wire::head(std::string_view framing) const {
  const std::string reason = beast::obsolete_reason(beast::int_to_status(reply.status));
  std::string text = std::format("HTTP/1.1 {} {}\r\n{}", reply.status, reason, framing);
  for (const auto& [name, value] : reply.headers) text += std::format("{}: {}\r\n", name, value);
  if (!can_go_on()) text += "connection: close\r\n";
  return text + "x-content-type-options: nosniff\r\ncross-origin-resource-policy: same-origin\r\n\r\n";
}

void Wire::send_body(std::string bytes, bool is_last) {
  if (parser_->get().method() != beast::verb::head) {
    const bool is_chunked = has_flushed_ && parser_->get().version() >= kVersionWithChunks;
    const bool is_chunk = is_chunked && !reply.body.empty();
    if (is_chunk) bytes += std::format("{:x}\r\n", reply.body.size());
    bytes += reply.body;
    if (is_chunk) bytes += "\r\n";
    if (is_chunked && is_last) bytes += "0\r\n\r\n";
  }
  reply.body.clear();
  link_.write(bytes);
}

void Wire::flush() {
  const bool has_chunks = parser_->get().version() >= kVersionWithChunks;
  send_body(std::exchange(has_flushed_, true) ? "" : head(has_chunks ? "transfer-encoding: chunked\r\n" : ""), false);
}

bool Wire::finish() {
  const bool has_length = reply.status != 204 && reply.status != 304;
  send_body(has_flushed_ ? "" : head(has_length ? std::format("content-length: {}\r\n", reply.body.size()) : ""), true);
  reply = {};
  if (!parser_->is_done()) linger();
  return can_go_on();
}

// To close a socket that has unread bytes resets it, and the client could lose the reply.
void Wire::linger() {
  link_.end_writing();
  for (const Clock::time_point end = Clock::now() + kLingering; Clock::now() < end; received_.clear())
    link_.read_some(received_, kReadBytes, end);
}

}  // namespace freshet::server::api
