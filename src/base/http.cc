#include "base/http.h"

#include <cpr/session.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "base/certificates.h"
#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"

namespace freshet::http {
namespace {

constexpr std::chrono::seconds kConnectTimeout{5};
constexpr std::chrono::seconds kSilenceTimeout{60};
constexpr std::chrono::seconds kLongestRetryAfter{10};

std::unique_ptr<cpr::Session> open_session(const std::string& ca_file) {
  auto session = std::make_unique<cpr::Session>();
  session->SetRedirect(cpr::Redirect(false));
  session->SetConnectTimeout(cpr::ConnectTimeout(kConnectTimeout));
  session->SetLowSpeed(cpr::LowSpeed(1, kSilenceTimeout));
  session->SetUserAgent("freshet/" FRESHET_VERSION);
  if (!ca_file.empty()) session->SetSslOptions(cpr::Ssl(cpr::ssl::CaInfo(ca_file)));
  return session;
}

Failure failure_of(cpr::ErrorCode code) {
  using enum cpr::ErrorCode;
  constexpr std::array kUnusable = {UNSUPPORTED_PROTOCOL, URL_MALFORMAT, PEER_FAILED_VERIFICATION, SSL_CACERT_BADFILE};
  constexpr std::array kUnreachable = {COULDNT_RESOLVE_PROXY, COULDNT_RESOLVE_HOST, COULDNT_CONNECT, SSL_CONNECT_ERROR};
  if (std::ranges::contains(kUnusable, code)) return Failure::unusable;
  return std::ranges::contains(kUnreachable, code) ? Failure::unreachable : Failure::no_reply;
}

void address(cpr::Session& session, const Request& request) {
  for (const auto& [name, value] : request.headers) {
    const auto is_control = [](unsigned char c) { return c < ' ' && c != '\t'; };
    if (name.empty() || encode(name) != name || std::ranges::any_of(value, is_control))
      refuse("The HTTP header {} has a character that cannot be sent, such as a line break.", encode(name));
  }
  session.SetUrl(request.query.empty() ? request.url : request.url + "?" + encode(request.query));
  session.SetHeader(cpr::Header(request.headers.begin(), request.headers.end()));
}

cpr::Response perform(cpr::Session& session, const Request& request) {
  address(session, request);
  if (request.method == Method::get) return session.Get();
  if (request.method == Method::head) return session.Head();
  if (request.method == Method::remove) return session.Delete();
  session.SetBody(cpr::Body(request.body));
  return session.Post();
}

}  // namespace

bool Response::is_transient() const {
  constexpr std::array kStatuses = {408, 429, 500, 502, 503, 504};
  return failure == Failure::unreachable || failure == Failure::no_reply || std::ranges::contains(kStatuses, status);
}

std::string Response::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

struct Client::Sessions {
  std::mutex mutex;
  std::vector<std::unique_ptr<cpr::Session>> all;
};

Client::Client(std::string ca_file)
    : ca_file_(ca_file.empty() ? machine_ca_file() : std::move(ca_file)), idle_(std::make_unique<Sessions>()) {}

Client::~Client() = default;

Response Client::send(const Request& request) {
  // libcurl silently sends a request again if a connection that it had kept open breaks.
  const bool may_repeat = request.method == Method::get || request.method == Method::head;
  std::unique_ptr<cpr::Session> session;
  if (const std::scoped_lock lock(idle_->mutex); may_repeat && !idle_->all.empty()) {
    session = std::move(idle_->all.back());
    idle_->all.pop_back();
  }
  if (!session) session = open_session(ca_file_);

  cpr::Response reply = perform(*session, request);
  if (reply.error) return {.failure = failure_of(reply.error.code), .cause = reply.error.message};
  Response response{.status = static_cast<int>(reply.status_code), .body = std::move(reply.text)};
  for (const auto& [name, value] : reply.header) response.headers[to_lower(name)] = value;
  if (may_repeat) {
    const std::scoped_lock lock(idle_->mutex);
    idle_->all.push_back(std::move(session));
  }
  return response;
}

struct LineStream::Transfer {
  std::unique_ptr<cpr::Session> session = open_session(machine_ca_file());
  CURL* easy = session->GetCurlHolder()->handle;
  CURLM* multi = curl_multi_init();
  bool has_ended = false;

  ~Transfer() {
    curl_multi_remove_handle(multi, easy);
    curl_multi_cleanup(multi);
  }
};

LineStream::LineStream(const Request& request, std::stop_token stop)
    : stop_(std::move(stop)), transfer_(std::make_unique<Transfer>()) {
  cpr::Session& session = *transfer_->session;
  address(session, request);
  session.SetLowSpeed(cpr::LowSpeed(0, std::chrono::seconds(0)));
  session.SetWriteCallback(cpr::WriteCallback([this](std::string_view bytes, intptr_t) {
    received_ += bytes;
    return true;
  }));
  if (request.method == Method::post) session.SetBody(cpr::Body(request.body));
  request.method == Method::post ? session.PreparePost() : session.PrepareGet();
  curl_easy_setopt(transfer_->easy, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_multi_add_handle(transfer_->multi, transfer_->easy);
}

LineStream::~LineStream() = default;

void LineStream::receive() {
  constexpr int kLookMilliseconds = 100;
  int count = 0;
  curl_multi_poll(transfer_->multi, nullptr, 0, kLookMilliseconds, nullptr);
  curl_multi_perform(transfer_->multi, &count);
  const CURLMsg* end = curl_multi_info_read(transfer_->multi, &count);
  if (end && end->data.result != CURLE_OK) cause_ = curl_easy_strerror(end->data.result);
  if (!end && stop_.stop_requested()) cause_ = "Cancelled";
  transfer_->has_ended = end || !cause_.empty();
}

std::optional<std::string> LineStream::next_line() {
  size_t end = received_.find('\n', taken_);
  while (end == std::string::npos) {
    if (transfer_->has_ended) return std::nullopt;
    received_.erase(0, std::exchange(taken_, 0));
    const size_t searched = received_.size();
    receive();
    end = received_.find('\n', searched);
  }
  const size_t begin = std::exchange(taken_, end + 1);
  return received_.substr(begin, end - begin);
}

int LineStream::status() const {
  long code = 0;
  curl_easy_getinfo(transfer_->easy, CURLINFO_RESPONSE_CODE, &code);
  return static_cast<int>(code);
}

bool Backoff::wait_after(const Response& response) {
  if (++tries_ >= (response.status == 0 ? 4 : 7)) return false;
  const uint64_t least = 25U << tries_;
  const std::string asked = response.header("retry-after");
  int seconds = 0;
  std::from_chars(asked.data(), asked.data() + asked.size(), seconds);
  std::this_thread::sleep_for(
      std::max<std::chrono::milliseconds>(std::chrono::milliseconds(least + random_bits() % least),
                                          std::min(std::chrono::seconds(seconds), kLongestRetryAfter)));
  return true;
}

std::string_view to_string(Method method) {
  return std::array{"GET", "HEAD", "POST", "DELETE"}[std::to_underlying(method)];
}

std::string encode(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_plain = (byte < 0x80 && std::isalnum(byte)) || std::string_view("-._~").contains(c);
    encoded += is_plain || kept.contains(c) ? std::string(1, c) : std::format("%{:02X}", byte);
  }
  return encoded;
}

std::string encode(const Parameters& parameters) {
  std::vector<std::string> pairs;
  pairs.reserve(parameters.size());
  for (const auto& [name, value] : parameters) pairs.push_back(encode(name) + "=" + encode(value));
  return join(pairs, "&");
}

std::string decode(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const char* digits = text.data() + i + 1;
    unsigned char byte = 0;
    const bool is_escape =
        text[i] == '%' && i + 2 < text.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    decoded += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return decoded;
}

std::string origin_of(std::string_view url) {
  for (const auto& [scheme, port] : {std::pair<std::string, std::string>{"http://", ":80"}, {"https://", ":443"}}) {
    if (!equals_ignoring_case(url.substr(0, scheme.size()), scheme)) continue;
    std::string_view host = url.substr(scheme.size());
    host = host.substr(0, host.find_first_of("/?#"));
    if (host.ends_with(port)) host.remove_suffix(port.size());
    if (!host.empty() && encode(host, ":[]") == host) return scheme + to_lower(host);
  }
  return "";
}

}  // namespace freshet::http
