// The web console, as web/ builds it.
#pragma once

#include <string>
#include <string_view>

namespace freshet::server::console {

struct File {
  std::string_view content_type;
  std::string_view bytes;
  std::string tag;  // For ETag.
};

// Asks for a token, and fetches the other files with it. It holds nothing else.
const File& sign_in_page();
const File& script();
const File& styles();

// Lets the page run only its own script, and reach only its own server.
const std::string& content_security_policy();

}  // namespace freshet::server::console
