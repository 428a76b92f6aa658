// The cryptography of signing in, on bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace freshet::server {

std::string sha256(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);
std::string pbkdf2_sha256(std::string_view password, std::string_view salt, int rounds);
std::string secret_bytes(size_t count);
// In a time that does not depend on where they differ.
bool are_same_secret(std::string_view a, std::string_view b);

std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);
std::string to_hex(std::string_view bytes);

}  // namespace freshet::server
