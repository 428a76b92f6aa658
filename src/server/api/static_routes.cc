// The routes that do not look at the home.
#include "server/api/routes.h"
#include "server/console/files.h"

namespace freshet::server::api {
namespace {

constexpr char kOpenApi[] = {
#embed "openapi.json" suffix(, 0)
};

void send_file(const Call& call, const console::File& file) {
  Reply& reply = call.wire.reply;
  reply.headers = {
      {"content-type", std::string(file.content_type)}, {"cache-control", "private, no-cache"}, {"etag", file.tag}};
  if (call.request.header("if-none-match") == file.tag) {
    reply.status = 304;
  } else {
    reply.body = file.bytes;
  }
}

}  // namespace

void write_sign_in_page(Reply& reply) {
  reply.headers["content-type"] = console::sign_in_page().content_type;
  reply.headers["content-security-policy"] = console::content_security_policy();
  reply.headers["referrer-policy"] = "no-referrer";
  reply.headers["cross-origin-opener-policy"] = "same-origin";
  reply.body = console::sign_in_page().bytes;
}

void get_page(const Call& call) { write_sign_in_page(call.wire.reply); }

void get_script(const Call& call) { send_file(call, console::script()); }

void get_styles(const Call& call) { send_file(call, console::styles()); }

void get_openapi(const Call& call) { call.wire.reply.body = kOpenApi; }

void get_server(const Call& call) {
  const Credential& token = call.credential;
  call.answer({{"version", FRESHET_VERSION},
               {"token", {{"name", token.name}, {"is_read_only", token.is_read_only}}},
               {"working_folder", token.is_read_only ? Json() : Json(call.context().folder.string())}});
}

}  // namespace freshet::server::api
