#include "iceberg/rest/table_loader.h"

#include <charconv>

#include "storage/local_store.h"
#include "storage/url.h"

namespace freshet::iceberg::rest {
namespace {

constexpr size_t kMostLoadedTables = 32;

// Keys, their token and their expiry belong together, so a layer that has keys replaces them all.
Properties layered(Properties lower, const Properties& upper) {
  if (upper.contains("s3.access-key-id")) {
    lower.erase("s3.session-token");
    lower.erase("s3.session-token-expires-at-ms");
  }
  for (const auto& [key, value] : upper) lower[key] = value;
  return lower;
}

}  // namespace

std::optional<Table> TableLoader::find(const TableName& name) {
  const std::optional<Loaded> before = recall(name);
  Call call = load_call(name);
  // A table's token comes only with the whole reply, and may have expired.
  const bool is_conditional = before && !before->etag.empty() && before->token.empty();
  if (is_conditional) call.request.headers["if-none-match"] = before->etag;
  const http::Response response = client_.send(call);
  if (is_missing(response)) return std::nullopt;

  Table table;
  if (is_conditional && response.status == 304) {
    table = before->table;
  } else {
    nlohmann::json reply = call.action.object_in(response);
    table = table_in(reply, name, call.action);
    const bool is_known = before && before->table.metadata.uuid == table.metadata.uuid &&
                          before->table.metadata.location == table.metadata.location;
    table.store = is_known ? before->table.store : own_store(table, reply);
    const std::scoped_lock lock(mutex_);
    if (loaded_.size() >= kMostLoadedTables && !loaded_.contains(name)) loaded_.clear();
    loaded_[name] = {table, response.header("etag"), text_in(member_of(reply, "config"), "token")};
  }
  if (storage::is_s3_url(table.metadata.location)) {
    if (auto named = client_.options().named_store(name)) table.store = restricted(std::move(named));
  }
  return table;
}

void TableLoader::forget(const TableName& name) {
  const std::scoped_lock lock(mutex_);
  loaded_.erase(name);
}

std::string TableLoader::token_of(const TableName& name) {
  const std::optional<Loaded> loaded = recall(name);
  return loaded ? loaded->token : "";
}

Table TableLoader::table_in(nlohmann::json& reply, const TableName& name, const Action& action) {
  try {
    return {name, text_in(reply, "metadata-location"), metadata_from_json(std::move(reply.at("metadata")))};
  } catch (const std::exception& error) {
    action.refuse_because(std::format("its metadata is of no use, as {}", error.what()), "");
  }
}

Call TableLoader::load_call(const TableName& name) {
  Call call = client_.prepare(kLoadTable, "load the table " + name.text(), name);
  // A server that cannot vend credentials may fail a load that asks for them.
  if (client_.options().takes_vended_credentials && !client_.options().named_store(name))
    call.request.headers.emplace("x-iceberg-access-delegation", "vended-credentials");
  return call;
}

std::optional<TableLoader::Loaded> TableLoader::recall(const TableName& name) {
  const std::scoped_lock lock(mutex_);
  const auto found = loaded_.find(name);
  return found == loaded_.end() ? std::nullopt : std::optional(found->second);
}

std::shared_ptr<storage::ObjectStore> TableLoader::own_store(const Table& table, const nlohmann::json& reply) {
  if (!storage::is_s3_url(table.metadata.location)) return restricted(storage::local_store());
  const auto renew = [weak = weak_from_this(), name = table.name] {
    const std::shared_ptr<TableLoader> loader = weak.lock();
    if (!loader) return Grants();
    const Call call = loader->load_call(name);
    const http::Response response = loader->client_.send(call);
    return is_missing(response) ? Grants() : loader->grants_in(call.action.object_in(response));
  };
  const RestOptions& options = client_.options();
  return table_store({grants_in(reply), renew, options.read_only ? options.connection : ""});
}

std::shared_ptr<storage::ObjectStore> TableLoader::restricted(std::shared_ptr<storage::ObjectStore> store) const {
  if (!client_.options().read_only) return store;
  return table_store({.grants = {{.store = std::move(store)}}, .read_only_connection = client_.options().connection});
}

Grants TableLoader::grants_in(const nlohmann::json& reply) {
  const Properties common = layered(client_.properties(), properties_in(reply, "config"));
  Grants grants;
  for (const nlohmann::json& vended : member_of(reply, "storage-credentials"))
    grants.push_back(grant_of(text_in(vended, "prefix"), layered(common, properties_in(vended, "config"))));
  grants.push_back(grant_of("", common));
  return grants;
}

Grant TableLoader::grant_of(std::string prefix, const Properties& properties) {
  const RestOptions& options = client_.options();
  const std::string key = options.takes_vended_credentials ? value_in(properties, "s3.access-key-id") : "";
  storage::S3Options s3{.aws = key.empty() ? options.aws : aws::Settings{.connection = options.connection}};
  s3.aws.endpoint = value_in(properties, "s3.endpoint");
  s3.aws.region = value_in(properties, properties.contains("s3.region") ? "s3.region" : "client.region");
  if (value_in(properties, "s3.sse.type") == "kms") s3.kms_key = value_in(properties, "s3.sse.key");
  if (key.empty()) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<storage::ObjectStore>& store = stores_with_own_credentials_[s3];
    if (!store) store = storage::s3_store(s3);
    return {std::move(prefix), store};
  }

  s3.aws.access_key_id = key;
  s3.aws.secret_access_key = value_in(properties, "s3.secret-access-key");
  s3.aws.session_token = value_in(properties, "s3.session-token");
  Grant grant{std::move(prefix), storage::s3_store(std::move(s3))};
  const std::string expiry = value_in(properties, "s3.session-token-expires-at-ms");
  // Some servers write the greatest number for "never".
  if (int64_t millis = 0; std::from_chars(expiry.data(), expiry.data() + expiry.size(), millis).ec == std::errc() &&
                          millis > 0 && millis < INT64_MAX / 1000)
    grant.expiry = from_micros(millis * 1000);
  return grant;
}

}  // namespace freshet::iceberg::rest
