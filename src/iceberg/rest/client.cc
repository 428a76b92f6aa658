#include "iceberg/rest/client.h"

#include <ranges>

#include "base/ids.h"
#include "base/log.h"
#include "base/text.h"

namespace freshet::iceberg::rest {
namespace {

constexpr std::string_view kHeaderProperty = "header.";
// A prefix and a separator come encoded already.
constexpr std::string_view kKeptInPaths = "%/:@!$&'()*+,;=";

std::string_view without_outer_slashes(std::string_view path) {
  while (path.starts_with('/')) path.remove_prefix(1);
  while (path.ends_with('/')) path.remove_suffix(1);
  return path;
}

// A version 7 UUID, which is a random one that begins with the time.
std::string idempotency_key() {
  const int64_t millis = to_millis(now());
  return std::format("{:08x}-{:04x}-7{}", millis >> 16, millis & 0xffff, random_uuid().substr(15));
}

// The names of headers are matched without regard to case.
void overlay(Properties& properties, const Properties& layer) {
  for (const auto& [key, value] : layer) properties[key.starts_with(kHeaderProperty) ? to_lower(key) : key] = value;
}

void fill_in(std::string& path, std::string_view placeholder, const std::string& segment, const Action& action) {
  const size_t at = path.find(placeholder);
  if (at == std::string::npos) return;
  // These would lead to another endpoint.
  if (const std::string name = http::decode(segment); name.empty() || name == "." || name == "..")
    action.refuse_because("a URL cannot hold that name", "Choose another.");
  path.replace(at, placeholder.size(), segment);
}

}  // namespace

std::vector<std::string> levels_of(std::string_view database) {
  std::vector<std::string> levels;
  for (const auto level : database | std::views::split('.')) levels.emplace_back(level.begin(), level.end());
  return levels;
}

bool Client::offers(const Endpoint& endpoint) {
  const std::set<std::string>& endpoints = configuration().endpoints;
  if (endpoints.empty()) return endpoint.method != http::Method::head;
  return endpoints.contains(std::format("{} /v1/{{prefix}}/{}", to_string(endpoint.method), endpoint.path));
}

Call Client::prepare(const Endpoint& endpoint, std::string what, const TableName& name) {
  Action action{options_.connection, std::move(what)};
  const bool changes = endpoint.method == http::Method::post || endpoint.method == http::Method::remove;
  if (changes && options_.read_only) action.refuse_because("it is READ_ONLY", "");
  if (!offers(endpoint)) {
    action.refuse_because(std::format("the server does not offer {} {}", to_string(endpoint.method), endpoint.path),
                          "");
  }
  const Configuration& server = configuration();
  std::vector<std::string> levels = levels_of(name.database);
  for (std::string& level : levels) level = http::encode(level);
  std::string path(endpoint.path);
  fill_in(path, "{namespace}", join(levels, server.separator), action);
  fill_in(path, "{table}", http::encode(name.table), action);

  http::Request request{.method = endpoint.method, .url = server.base_url + path, .headers = server.headers};
  if (endpoint.method == http::Method::post) request.headers["content-type"] = "application/json";
  if (changes && server.properties.contains("idempotency-key-lifetime"))
    request.headers["idempotency-key"] = idempotency_key();
  return {std::move(action), std::move(request)};
}

std::string Client::parent_parameter(const std::string& database) {
  return join(levels_of(database), http::decode(configuration().separator));
}

http::Response Client::send(const Call& call) {
  http::Response response = send_once(call);
  for (http::Backoff backoff; response.is_transient() && backoff.wait_after(response);) response = send_once(call);
  return response;
}

const Client::Configuration& Client::configuration() {
  const std::scoped_lock lock(mutex_);
  if (!configuration_) configuration_ = fetch_configuration();
  return *configuration_;
}

Properties Client::own_properties() const {
  Properties own = {{"uri", options_.uri},
                    {"prefix", options_.prefix},
                    {"s3.endpoint", options_.aws.endpoint},
                    {"s3.region", options_.aws.region}};
  std::erase_if(own, [](const auto& property) { return property.second.empty(); });
  // The server's default keys give way to our credentials.
  if (!options_.aws.access_key_id.empty() || !options_.aws.role_arn.empty()) own["s3.access-key-id"] = "";
  for (const auto& [name, value] : options_.headers) own[std::string(kHeaderProperty) + name] = value;
  return own;
}

Client::Configuration Client::fetch_configuration() {
  Call call{{options_.connection, "get the configuration of the catalog at " + http::origin_of(options_.uri)},
            {.url = options_.uri + "/v1/config", .headers = options_.headers}};
  if (!options_.warehouse.empty()) call.request.query["warehouse"] = options_.warehouse;
  const http::Response response = send(call);
  if (response.status == 400 || response.status == 404)
    call.action.fail_with(response, "Check WAREHOUSE, and that URI is the address that comes before /v1/.");
  const nlohmann::json reply = call.action.object_in(response);

  Configuration server;
  Properties& properties = server.properties;
  for (const Properties& layer :
       {properties_in(reply, "defaults"), own_properties(), properties_in(reply, "overrides")})
    overlay(properties, layer);
  if (const std::string life = text_in(reply, "idempotency-key-lifetime"); !life.empty())
    properties["idempotency-key-lifetime"] = life;
  for (const nlohmann::json& endpoint : member_of(reply, "endpoints")) {
    if (endpoint.is_string()) server.endpoints.insert(endpoint.get<std::string>());
  }
  for (const auto& [key, value] : properties) {
    if (key.starts_with(kHeaderProperty)) server.headers[key.substr(kHeaderProperty.size())] = value;
  }

  std::string_view uri = without_outer_slashes(properties.at("uri"));
  if (http::origin_of(uri) != http::origin_of(options_.uri)) {
    log_warning(std::format("The catalog {} gives its address as {}. Requests still go to URI.", options_.connection,
                            http::origin_of(uri)));
    uri = options_.uri;
  }
  const std::string prefix = http::encode(without_outer_slashes(value_in(properties, "prefix")), kKeptInPaths);
  server.base_url = std::format("{}/v1/{}{}", uri, prefix, prefix.empty() ? "" : "/");
  const std::string separator = value_in(properties, "namespace-separator");
  server.separator = separator.empty() ? "%1F" : http::encode(separator, kKeptInPaths);
  return server;
}

}  // namespace freshet::iceberg::rest
