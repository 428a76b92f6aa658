// Who may use a server. Each token is a file in the home's `tokens/`, so a change needs no restart. Thread-safe.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"

namespace freshet::server {

constexpr std::string_view kAdministrator = "admin";
constexpr int kScramRounds = 4096;

// What is enough to know a token, and not enough to give it.
struct Credential {
  std::string name;
  bool is_read_only = true;
  Timestamp created_at;
  std::string digest;  // SHA-256.
  // As in RFC 5802.
  std::string salt;
  std::string stored_key;
  std::string server_key;

  // As the audit names it.
  std::string user() const { return "token " + name; }

  static Credential of(std::string name, bool is_read_only, std::string_view token);
};

class Tokens {
 public:
  explicit Tokens(const std::filesystem::path& home) : folder_(home / "tokens") {}

  // For a server, before it listens. The administrator's token is FRESHET_TOKEN, or else the one in a private file,
  // which is made if need be.
  void provide_administrator();

  // Gives the token, which cannot be had again.
  std::string create(const std::string& name, bool is_read_only) const;
  void revoke(const std::string& name) const;
  // Without the administrator's. By name.
  std::vector<Credential> list() const;

  std::optional<Credential> find(const std::string& name) const;
  std::optional<Credential> bearer_of(std::string_view token) const;
  // False once it has been revoked.
  bool still_holds(const Credential& credential) const;

 private:
  std::filesystem::path file_of(const std::string& name) const { return folder_ / (name + ".json"); }
  // False if there is one already.
  bool write_new(const std::filesystem::path& file, std::string_view text) const;

  std::filesystem::path folder_;
  std::optional<Credential> administrator_;
};

}  // namespace freshet::server
