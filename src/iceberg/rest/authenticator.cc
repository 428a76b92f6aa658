#include "iceberg/rest/authenticator.h"

#include <algorithm>
#include <charconv>
#include <vector>

#include "base/json_values.h"
#include "iceberg/rest/replies.h"

namespace freshet::iceberg::rest {
namespace {

constexpr std::chrono::milliseconds kTokenMargin = std::chrono::minutes(5);
constexpr std::string_view kOAuthRemedy =
    "Check OAUTH2_CLIENT_ID, OAUTH2_CLIENT_SECRET, OAUTH2_SCOPE and OAUTH2_SERVER_URI.";

void hide(std::string& text, std::string_view secret) {
  constexpr std::string_view kMask = "***";
  // Hiding a value such as `1` would garble the reply, and protect nothing.
  if (secret.size() <= kMask.size()) return;
  for (size_t at = text.find(secret); at != std::string::npos; at = text.find(secret, at + kMask.size()))
    text.replace(at, secret.size(), kMask);
}

}  // namespace

http::Response Authenticator::send(const http::Request& request, const std::string& table_token) {
  const std::string token = table_token.empty() ? catalog_token("") : table_token;
  http::Response response = send_with(request, token);
  if (!is_unauthenticated(response)) return response;
  const std::string other = catalog_token(token);
  if (other != token) response = send_with(request, other);
  return response;
}

http::Response Authenticator::send_with(http::Request request, const std::string& token) {
  // A signature takes the usual header, so the token goes where Iceberg's own client then puts it.
  if (!token.empty()) request.headers[options_.sign ? "original-authorization" : "authorization"] = "Bearer " + token;
  if (options_.sign) options_.sign(request);
  http::Response response = http_.send(request);
  hide_secrets(request, token, response);
  return response;
}

std::string Authenticator::catalog_token(const std::string& refused) {
  if (options_.oauth.client_secret.empty()) return options_.token;
  const std::scoped_lock lock(mutex_);
  if (fetched_token_.empty() || fetched_token_ == refused || std::chrono::system_clock::now() >= renew_at_)
    fetch_token();
  return fetched_token_;
}

void Authenticator::fetch_token() {
  const OAuthCredentials& oauth = options_.oauth;
  http::Parameters form = {{"grant_type", "client_credentials"}, {"client_secret", oauth.client_secret}};
  if (!oauth.client_id.empty()) form["client_id"] = oauth.client_id;
  if (!oauth.scope.empty()) form["scope"] = oauth.scope;
  http::Request request{.method = http::Method::post,
                        .url = oauth.server_uri.empty() ? options_.uri + "/v1/oauth/tokens" : oauth.server_uri,
                        .body = http::encode(form)};
  if (http::origin_of(request.url) == http::origin_of(options_.uri)) request.headers = options_.headers;
  request.headers["content-type"] = "application/x-www-form-urlencoded";

  const auto asked_at = std::chrono::system_clock::now();
  http::Response response = http_.send(request);
  for (http::Backoff backoff; response.is_transient() && backoff.wait_after(response);) response = http_.send(request);
  hide_secrets(request, "", response);
  const Action action{options_.connection, "get an OAuth2 token from " + http::origin_of(request.url)};
  if (!response.is_success()) action.fail_with(response, kOAuthRemedy);

  const nlohmann::json granted = action.object_in(response);
  fetched_token_ = text_in(granted, "access_token");
  if (fetched_token_.empty()) action.refuse_because("the reply has no access_token", kOAuthRemedy);
  const std::string life = text_in(granted, "expires_in");
  int32_t seconds = INT32_MAX;
  std::from_chars(life.data(), life.data() + life.size(), seconds);
  const std::chrono::milliseconds lifetime = std::chrono::seconds(seconds);
  renew_at_ = asked_at + lifetime - std::min(kTokenMargin, lifetime / 2);
}

void Authenticator::hide_secrets(const http::Request& request, const std::string& token,
                                 http::Response& response) const {
  if (response.is_success()) return;
  std::vector<std::string> secrets = {token, options_.oauth.client_secret};
  for (const auto& [name, value] : request.headers) {
    if (options_.headers.contains(name) || name == "authorization" || name == "x-amz-security-token")
      secrets.push_back(value);
  }
  // In one spelling, since JSON has many ways to escape a character.
  if (const auto body = nlohmann::json::parse(response.body, nullptr, false); !body.is_discarded())
    response.body = body.dump();
  for (const std::string& secret : secrets) {
    const std::string quoted = dump_leniently(nlohmann::json(secret));
    hide(response.body, std::string_view(quoted).substr(1, quoted.size() - 2));
    hide(response.body, http::encode(secret));
  }
}

}  // namespace freshet::iceberg::rest
