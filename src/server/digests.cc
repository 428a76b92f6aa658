#include "server/digests.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include "base/error.h"

namespace freshet::server {
namespace {

const unsigned char* in(std::string_view bytes) { return reinterpret_cast<const unsigned char*>(bytes.data()); }
unsigned char* out(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }
int size_of(std::string_view bytes) { return static_cast<int>(bytes.size()); }

void require_success(bool has_worked) {
  if (!has_worked) fail(ErrorKind::internal, "OpenSSL has failed.");
}

}  // namespace

std::string sha256(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  require_success(SHA256(in(bytes), bytes.size(), out(digest)) != nullptr);
  return digest;
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  require_success(HMAC(EVP_sha256(), in(key), size_of(key), in(bytes), bytes.size(), out(digest), nullptr) != nullptr);
  return digest;
}

std::string pbkdf2_sha256(std::string_view password, std::string_view salt, int rounds) {
  std::string key(SHA256_DIGEST_LENGTH, '\0');
  require_success(PKCS5_PBKDF2_HMAC(password.begin(), size_of(password), in(salt), size_of(salt), rounds, EVP_sha256(),
                                    size_of(key), out(key)) == 1);
  return key;
}

std::string secret_bytes(size_t count) {
  std::string bytes(count, '\0');
  require_success(RAND_bytes(out(bytes), size_of(bytes)) == 1);
  return bytes;
}

bool are_same_secret(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(out(text), in(bytes), size_of(bytes));
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(out(bytes), in(text), size_of(text));
  const int padding = text.ends_with("==") ? 2 : static_cast<int>(text.ends_with('='));
  if (size < padding) return std::nullopt;
  bytes.resize(size - padding);
  return bytes;
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const char byte : bytes) text.append({kDigits[(byte >> 4) & 15], kDigits[byte & 15]});
  return text;
}

}  // namespace freshet::server
