#include "aws/settings.h"

#include <format>

#include "base/environment.h"

namespace freshet::aws {

std::string endpoint_for(const Settings& settings, std::string_view service) {
  if (!settings.endpoint.empty()) return settings.endpoint;
  for (const std::string& name : {std::format("AWS_ENDPOINT_URL_{}", service), std::string("AWS_ENDPOINT_URL")}) {
    if (std::string url = environment_text(name); !url.empty()) return url;
  }
  return "";
}

}  // namespace freshet::aws
