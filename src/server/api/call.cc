#include "server/api/call.h"

#include "base/text.h"
#include "base/whole_number.h"

namespace freshet::server::api {

session::Context Call::context() const {
  return {.folder = std::filesystem::current_path(),
          .stop = stop,
          .is_restricted = credential.is_read_only,
          .user = credential.user()};
}

std::optional<std::string> Call::parameter(const std::string& name) const {
  const auto found = request.query.find(name);
  return found == request.query.end() || found->second.empty() ? std::nullopt : std::optional(found->second);
}

int64_t Call::count_parameter(const std::string& name, int64_t otherwise, int64_t least, int64_t most) const {
  const std::optional<std::string> text = parameter(name);
  if (!text) return otherwise;
  const std::optional<int64_t> count = parse_whole_number<int64_t>(*text);
  if (!count || *count < least || *count > most)
    refuse_with(400, "The parameter {} takes a number from {} to {}.", name, least, format_count(most));
  return *count;
}

void Call::pour(Gate& gate, const std::function<bool()>& step) const {
  for (bool has_more = true; has_more;) {
    if (wire.is_reply_large()) wire.flush();
    gate.run(stop, [&] {
      while (has_more && !wire.is_reply_large()) has_more = step();
    });
  }
}

Json objects_of(engine::Result& result) {
  const engine::JsonRowWriter writer(result.columns());
  Json objects = Json::array();
  for (engine::Row row; result.next(row);) {
    std::string text;
    writer.append(text, row);
    objects.push_back(Json::parse(text));
  }
  return objects;
}

}  // namespace freshet::server::api
