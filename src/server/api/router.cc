#include "server/api/router.h"

#include "base/text.h"
#include "server/api/routes.h"
#include "session/restriction.h"

namespace freshet::server::api {
namespace {

// Of those that have a body, and so may hold much memory or wait long.
constexpr ptrdiff_t kMostPosts = 100;

enum class Needs : uint8_t { any_token, administrator };

struct Route {
  std::string_view method;
  std::string_view path;  // `{}` stands for one part.
  void (*answer)(const Call&);
  std::vector<std::string> parameters;
  Needs needs = Needs::any_token;
};

const std::vector<Route>& routes() {
  static const std::vector<Route> kRoutes = {
      {"GET", "/", get_page},
      {"GET", "/console.js", get_script},
      {"GET", "/console.css", get_styles},
      {"GET", "/metrics", get_metrics},
      {"GET", "/api/v1/openapi.json", get_openapi},
      {"GET", "/api/v1/server", get_server},
      {"POST", "/api/v1/statements", post_statements},
      {"POST", "/api/v1/preview", post_preview, {}, Needs::administrator},
      {"GET", "/api/v1/jobs", get_jobs},
      {"GET", "/api/v1/jobs/{}", get_job},
      {"POST", "/api/v1/jobs/{}/pause", post_pause, {}, Needs::administrator},
      {"POST", "/api/v1/jobs/{}/resume", post_resume, {}, Needs::administrator},
      {"POST", "/api/v1/jobs/{}/replay-rejects", post_replay_rejects, {}, Needs::administrator},
      {"GET", "/api/v1/runs", get_runs, {"job", "status", "limit", "offset"}},
      {"GET", "/api/v1/runs/{}", get_run},
      {"GET", "/api/v1/rejects", get_rejects, {"job", "run", "limit", "offset"}},
      {"GET", "/api/v1/lineage", get_lineage, {"job", "columns", "limit", "offset"}},
      {"POST", "/api/v1/lineage", post_lineage, {}, Needs::administrator},
      {"GET", "/api/v1/tables", get_tables, {"limit", "offset"}},
      {"GET", "/api/v1/tables/{}", get_table},
  };
  return kRoutes;
}

// What stands for the route's `{}`, if the path is the route's.
std::optional<std::string_view> match(const Route& route, std::string_view path) {
  const size_t hole = route.path.find("{}");
  if (hole == std::string_view::npos) return path == route.path ? std::optional("") : std::nullopt;
  const std::string_view ending = route.path.substr(hole + 2);
  if (path.size() <= hole + ending.size() || !path.starts_with(route.path.substr(0, hole)) || !path.ends_with(ending))
    return std::nullopt;
  const std::string_view subject = path.substr(hole, path.size() - hole - ending.size());
  return subject.contains('/') ? std::nullopt : std::optional(subject);
}

bool is_get(const Request& request) { return request.method == "GET" || request.method == "HEAD"; }

const Route& route_of(const Request& request, Reply& reply) {
  std::vector<std::string> methods;
  for (const Route& route : routes()) {
    if (!match(route, request.path)) continue;
    if (route.method == (is_get(request) ? "GET" : request.method)) return route;
    methods.emplace_back(route.method);
  }
  if (methods.empty()) refuse_with(404, "There is no such route. /api/v1/openapi.json lists them.");
  reply.headers["allow"] = join(methods, ", ");
  refuse_with(405, "This route takes {}.", join(methods, " and "));
}

// No cookie is taken for a token, so another site has none to borrow. This also stops one that has learnt a token.
void refuse_other_sites(const Request& request) {
  const std::string site = request.header("sec-fetch-site");
  const std::string origin = to_lower(request.header("origin"));
  const bool is_own = site.empty() ? origin.empty() || origin.ends_with("://" + to_lower(request.header("host")))
                                   : site == "same-origin" || site == "none";
  if (!is_own) refuse_with(403, "Requests from another site's page are refused.");
}

std::optional<Credential> credential_of(const Request& request, const Tokens& tokens) {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string header = request.header("authorization");
  if (!equals_ignoring_case(header.substr(0, kScheme.size()), kScheme)) return std::nullopt;
  return tokens.bearer_of(trim(std::string_view(header).substr(kScheme.size())));
}

// It tells a stranger no cause.
void answer_health(const jobs::Home& home, Reply& reply) {
  try {
    home.ledger.open_runs();
  } catch (const Error&) {
    refuse_with(503, "The ledger cannot be read.");
  }
  reply.body = "{\"status\":\"ok\"}\n";
}

}  // namespace

Router::Router(Backend& backend) : backend_(backend), seats_(kMostPosts) {}

void Router::answer(const Request& request, Wire& wire, const std::stop_token& stop) {
  if (request.path == "/healthz" && is_get(request)) return answer_health(backend_.home, wire.reply);
  // A link may lead to the page.
  const bool is_page = request.path == "/" && is_get(request);
  if (!is_page) refuse_other_sites(request);

  const std::optional<Credential> credential = credential_of(request, backend_.tokens);
  if (!credential) {
    wire.reply.status = 401;
    wire.reply.headers["www-authenticate"] = R"(Bearer realm="Freshet")";
    if (is_page) return write_sign_in_page(wire.reply);
    refuse_with(401, "The token is missing or wrong. Send it as `Authorization: Bearer TOKEN`.");
  }

  const Route& route = route_of(request, wire.reply);
  if (route.needs == Needs::administrator && credential->is_read_only)
    refuse_with(403, "{} use this route.", session::kNeedsAdministrator);
  for (const std::string& name : request.query | std::views::keys) {
    if (!std::ranges::contains(route.parameters, name))
      refuse_with(400, "There is no parameter {}.{}", name, did_you_mean(name, route.parameters));
  }

  const auto leave = [](std::counting_semaphore<>* seats) { seats->release(); };
  if (!is_get(request) && !seats_.try_acquire_for(std::chrono::milliseconds(100))) {
    wire.reply.headers["retry-after"] = "1";
    refuse_with(429, "The server is busy with {} requests. Nothing was done.", kMostPosts);
  }
  const std::unique_ptr<std::counting_semaphore<>, decltype(leave)> seat(is_get(request) ? nullptr : &seats_);
  std::stop_source cancellation;
  const auto cancel = [&] { cancellation.request_stop(); };
  const std::stop_callback on_hangup(stop, cancel);
  const std::stop_callback on_revocation(backend_.revocations.of(*credential), cancel);
  route.answer({backend_, lookups_, previews_, wire, request, *credential, decode_part(*match(route, request.path)),
                cancellation.get_token()});
}

}  // namespace freshet::server::api
