// The certificate authorities that this machine trusts.
#pragma once

#include <filesystem>
#include <string>

#include "base/environment.h"

namespace freshet {

// Empty if there is none. A library's built-in path is that of the machine it was installed on.
inline std::string machine_ca_file() {
  if (std::string file = environment_text("SSL_CERT_FILE"); !file.empty()) return file;
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}) {
    if (std::filesystem::exists(path)) return path;
  }
  return "";
}

}  // namespace freshet
