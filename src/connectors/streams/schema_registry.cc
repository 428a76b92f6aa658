#include "connectors/streams/schema_registry.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/byte_order.h"
#include "base/error.h"
#include "formats/avro/tape_decoder.h"
#include "formats/json/json_writer.h"

namespace freshet::connectors {
namespace {

constexpr std::string_view kSchemaIdMark = "{id}";
constexpr std::string_view kSchemasPath = "/schemas/ids/";
// A bare 404 is not this: it means that the address is wrong.
constexpr int kSchemaNotFound = 40403;
constexpr int kDeepestReference = 32;

std::string basic_authorization(const RegistrySettings& settings) {
  const std::string pair = settings.user + ":" + settings.password;
  return "Basic " + to_text({.bytes = pair.data(), .size = static_cast<uint32_t>(pair.size()), .kind = Kind::binary});
}

// Avro wants a named type defined once, where it is first used. This puts the types of other schemas there.
class ReferenceInliner {
 public:
  std::map<std::string, nlohmann::json> referenced;

  void visit(nlohmann::json& type, std::string space) {
    if (type.is_array()) {
      for (nlohmann::json& branch : type) visit(branch, space);
    } else if (type.is_string()) {
      const std::string name = full_name(type.get<std::string>(), space);
      const auto found = referenced.find(name);
      if (found == referenced.end() || defined_.contains(name)) return;
      type = found->second;
      if (type.is_object()) visit(type, "");
    } else if (type.is_object()) {
      if (type.contains("name")) {
        const std::string name = full_name(type.value("name", ""), type.value("namespace", space));
        if (!defined_.insert(name).second) return void(type = name);
        space = name.substr(0, name.contains('.') ? name.rfind('.') : 0);
      }
      if (type.contains("fields")) {
        for (nlohmann::json& field : type["fields"]) visit(field["type"], space);
      }
      for (const char* key : {"type", "items", "values"}) {
        if (type.contains(key)) visit(type[key], space);
      }
    }
  }

 private:
  static std::string full_name(const std::string& name, const std::string& space) {
    return name.contains('.') || space.empty() ? name : space + "." + name;
  }

  std::set<std::string> defined_;
};

}  // namespace

struct SchemaRegistry::Reply {
  std::string schema;
  std::string type;
  nlohmann::json references;
};

std::optional<uint32_t> schema_id_of(std::string_view message) {
  if (message.size() < kRegistryHeaderBytes || message[0] != '\0') return std::nullopt;
  return big_endian(message.substr(1, 4));
}

const RegisteredSchema& SchemaRegistry::find(uint32_t id) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = schemas_.find(id); known != schemas_.end()) return *known->second;

  std::string url = settings_.url.contains(kSchemaIdMark)
                        ? settings_.url
                        : std::format("{}{}{}", root_url(), kSchemasPath, kSchemaIdMark);
  url.replace(url.find(kSchemaIdMark), kSchemaIdMark.size(), std::to_string(id));
  // Ids are signed, and a registry takes a larger number for a wrong address.
  const std::optional<Reply> reply = std::in_range<int32_t>(id) ? get(url) : std::nullopt;
  auto found = std::make_unique<RegisteredSchema>();
  if (!reply) {
    found->problem = std::format("The schema registry has no schema {}.", id);
  } else if (reply->type != "AVRO") {
    found->problem = std::format("The schema {} is {}, not Avro.", id, reply->type);
  } else {
    try {
      avro::append_prototype(found->prototype, found->schema.emplace(with_references(*reply, 0)));
    } catch (const Error& error) {
      fail(error.kind(), "The registry's schema {} cannot be read. {}", id, error.what());
    } catch (const nlohmann::json::exception&) {
      refuse("The registry's schema {} cannot be read: it, or one that it refers to, is malformed.", id);
    }
  }
  return *(schemas_[id] = std::move(found));
}

void SchemaRegistry::forget_missing() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(schemas_, [](const auto& entry) { return !entry.second->schema; });
}

std::string SchemaRegistry::root_url() const {
  std::string url = settings_.url.substr(0, settings_.url.find(kSchemasPath));
  while (url.ends_with('/')) url.pop_back();
  return url;
}

std::optional<SchemaRegistry::Reply> SchemaRegistry::get(const std::string& url) {
  http::Request request{.url = url,
                        .headers = {{"accept", "application/vnd.schemaregistry.v1+json, application/json"}}};
  if (!settings_.user.empty()) request.headers["authorization"] = basic_authorization(settings_);
  http::Response response = client_.send(request);
  for (http::Backoff backoff; response.is_transient() && backoff.wait_after(response);)
    response = client_.send(request);

  const std::string outcome = response.status == 0 ? response.cause : std::format("HTTP {}", response.status);
  if (response.is_transient() || response.status >= 500)
    fail(ErrorKind::transient, "The schema registry at {} is out of reach: {}.", http::origin_of(url), outcome);
  if (response.status == 401 || response.status == 403) {
    refuse("The schema registry at {} refuses access ({}). Check SCHEMA_REGISTRY_USER and SCHEMA_REGISTRY_PASSWORD.",
           http::origin_of(url), outcome);
  }
  auto body = nlohmann::json::parse(response.body, nullptr, false);
  if (!body.is_object()) body = nlohmann::json::object();
  if (response.status == 404 && body["error_code"] == kSchemaNotFound) return std::nullopt;
  if (!response.is_success() || !body["schema"].is_string())
    refuse("{} gave no schema ({}). Check SCHEMA_REGISTRY_URL.", url, outcome);
  return Reply{.schema = body["schema"].get<std::string>(),
               .type = body["schemaType"].is_string() ? body["schemaType"].get<std::string>() : "AVRO",
               .references = body["references"]};
}

std::string SchemaRegistry::with_references(const Reply& reply, int depth) {
  if (reply.references.empty()) return reply.schema;
  if (depth == kDeepestReference) refuse("Its references go more than {} deep.", kDeepestReference);
  ReferenceInliner inliner;
  for (const nlohmann::json& reference : reply.references) {
    const auto subject = reference.at("subject").get<std::string>();
    const std::optional<Reply> inner = get(std::format("{}/subjects/{}/versions/{}", root_url(), http::encode(subject),
                                                       reference.at("version").get<int64_t>()));
    if (!inner) refuse("The registry lacks the subject {}, to which it refers.", subject);
    inliner.referenced[reference.at("name").get<std::string>()] =
        nlohmann::json::parse(with_references(*inner, depth + 1));
  }
  nlohmann::json schema = nlohmann::json::parse(reply.schema);
  inliner.visit(schema, "");
  return schema.dump();
}

}  // namespace freshet::connectors
