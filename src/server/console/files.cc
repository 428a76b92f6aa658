#include "server/console/files.h"

#include <format>
#include <span>

#include "server/digests.h"

namespace freshet::server::console {
namespace {

constexpr unsigned char kPage[] = {
#embed "index.html"
};
constexpr unsigned char kScript[] = {
#embed "console.js"
};
constexpr unsigned char kStyles[] = {
#embed "console.css"
};

File file_of(std::string_view content_type, std::span<const unsigned char> embedded) {
  const std::string_view bytes(reinterpret_cast<const char*>(embedded.data()), embedded.size());
  return {content_type, bytes, std::format(R"("{}")", to_hex(sha256(bytes)))};
}

std::string_view inline_script() {
  constexpr std::string_view kOpening = R"(<script type="module">)";
  std::string_view text = sign_in_page().bytes;
  text.remove_prefix(text.find(kOpening) + kOpening.size());
  return text.substr(0, text.find("</script>"));
}

}  // namespace

const File& sign_in_page() {
  static const File kFile = file_of("text/html; charset=utf-8", kPage);
  return kFile;
}

const File& script() {
  static const File kFile = file_of("text/javascript; charset=utf-8", kScript);
  return kFile;
}

const File& styles() {
  static const File kFile = file_of("text/css; charset=utf-8", kStyles);
  return kFile;
}

const std::string& content_security_policy() {
  static const std::string kPolicy = std::format(
      "default-src 'none'; script-src 'sha256-{}' blob:; style-src 'unsafe-inline'; img-src data:; font-src data:; "
      "connect-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
      to_base64(sha256(inline_script())));
  return kPolicy;
}

}  // namespace freshet::server::console
