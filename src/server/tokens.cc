#include "server/tokens.h"

#include <fcntl.h>
#include <re2/re2.h>
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "base/durable.h"
#include "base/environment.h"
#include "base/ids.h"
#include "base/io_error.h"
#include "base/log.h"
#include "base/text.h"
#include "server/digests.h"

namespace freshet::server {
namespace {

namespace fs = std::filesystem;

constexpr size_t kTokenBytes = 24;
constexpr size_t kSaltBytes = 16;

bool is_token_name(const std::string& name) {
  static const RE2 form("[a-z][a-z0-9_-]{0,62}");
  return RE2::FullMatch(name, form);
}

std::string new_token() { return "freshet_" + to_hex(secret_bytes(kTokenBytes)); }

// SCRAM normalises any other text, and HTTP's headers cannot hold it.
void require_plain_token(std::string_view token, std::string_view place) {
  if (token.empty() || !std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; }))
    refuse("The token in {} must be of ASCII letters, digits and punctuation.", place);
}

}  // namespace

Credential Credential::of(std::string name, bool is_read_only, std::string_view token) {
  const std::string salt = secret_bytes(kSaltBytes);
  const std::string key = pbkdf2_sha256(token, salt, kScramRounds);
  return {std::move(name),
          is_read_only,
          now(),
          sha256(token),
          salt,
          sha256(hmac_sha256(key, "Client Key")),
          hmac_sha256(key, "Server Key")};
}

bool Tokens::write_new(const fs::path& file, std::string_view text) const {
  fs::create_directories(folder_);
  fs::permissions(folder_, fs::perms::owner_all);
  const fs::path draft = folder_ / (random_uuid() + ".new");
  const int descriptor = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor < 0) refuse_io("write", file);
  const bool is_in_place = write(descriptor, text.data(), text.size()) == std::ssize(text) && fsync(descriptor) == 0 &&
                           link(draft.c_str(), file.c_str()) == 0;
  const int error = errno;
  close(descriptor);
  fs::remove(draft);
  if (!is_in_place && error != EEXIST) refuse_io("write", file, error);
  sync_folder_and_parents(folder_);
  return is_in_place;
}

void Tokens::provide_administrator() {
  std::string token = environment_text("FRESHET_TOKEN");
  std::string place = "FRESHET_TOKEN";
  if (token.empty()) {
    const fs::path file = folder_ / kAdministrator;
    place = file;
    if (!fs::exists(file) && write_new(file, new_token() + "\n"))
      log_info(std::format("Made the administrator's token. It is in {}.", place));
    std::ifstream(file) >> token;
  }
  require_plain_token(token, place);
  administrator_ = Credential::of(std::string(kAdministrator), false, token);
}

std::string Tokens::create(const std::string& name, bool is_read_only) const {
  if (name == kAdministrator) refuse("The name {} is that of the token which `freshet serve` makes.", name);
  if (!is_token_name(name))
    refuse("A token's name is up to 63 small letters, digits, `_` and `-`, with a letter first.");
  std::string token = new_token();
  const Credential credential = Credential::of(name, is_read_only, token);
  const nlohmann::json stored = {{"read-only", is_read_only},
                                 {"created-at", to_micros(credential.created_at)},
                                 {"sha256", to_base64(credential.digest)},
                                 {"salt", to_base64(credential.salt)},
                                 {"stored-key", to_base64(credential.stored_key)},
                                 {"server-key", to_base64(credential.server_key)}};
  if (!write_new(file_of(name), stored.dump())) refuse("There is a token named {} already. Revoke it first.", name);
  return token;
}

void Tokens::revoke(const std::string& name) const {
  if (name == kAdministrator)
    refuse("To replace the administrator's token, delete {} and restart the server.", (folder_ / name).string());
  if (is_token_name(name) && fs::remove(file_of(name))) return sync_folder(folder_);
  const std::vector<Credential> known = list();
  refuse("There is no token named {}.{}", name,
         did_you_mean(name, std::vector(std::from_range, known | std::views::transform(&Credential::name))));
}

std::vector<Credential> Tokens::list() const {
  std::vector<Credential> all;
  if (!fs::exists(folder_)) return all;
  for (const fs::path& file : fs::directory_iterator(folder_)) {
    if (file.extension() != ".json") continue;
    if (std::optional<Credential> credential = find(file.stem())) all.push_back(*std::move(credential));
  }
  std::ranges::sort(all, {}, &Credential::name);
  return all;
}

std::optional<Credential> Tokens::find(const std::string& name) const {
  if (name == kAdministrator) return administrator_;
  if (!is_token_name(name)) return std::nullopt;
  std::ifstream file(file_of(name));
  if (!file) return std::nullopt;
  try {
    const auto stored = nlohmann::json::parse(file);
    const auto bytes = [&](const char* key) { return from_base64(stored.at(key).get<std::string>()).value(); };
    return Credential{name,
                      stored.at("read-only"),
                      from_micros(stored.at("created-at")),
                      bytes("sha256"),
                      bytes("salt"),
                      bytes("stored-key"),
                      bytes("server-key")};
  } catch (const std::exception&) {
    log_warning(std::format("{} is damaged. Revoke the token, and create it again.", file_of(name).string()));
    return std::nullopt;
  }
}

std::optional<Credential> Tokens::bearer_of(std::string_view token) const {
  const std::string digest = sha256(token);
  if (administrator_ && are_same_secret(administrator_->digest, digest)) return administrator_;
  for (Credential& credential : list()) {
    if (are_same_secret(credential.digest, digest)) return std::move(credential);
  }
  return std::nullopt;
}

bool Tokens::still_holds(const Credential& credential) const {
  const std::optional<Credential> current = find(credential.name);
  return current && current->digest == credential.digest;
}

}  // namespace freshet::server
