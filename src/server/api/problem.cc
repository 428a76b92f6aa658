#include "server/api/problem.h"

#include <re2/re2.h>

#include "base/error.h"
#include "base/log.h"
#include "server/api/wire.h"
#include "server/result_budget.h"
#include "session/restriction.h"

namespace freshet::server::api {
namespace {

const RE2& place_form() {
  static const RE2 kForm(std::format(R"({}:(\d+):(\d+): )", kScriptName), RE2::Latin1);
  return kForm;
}

std::pair<int, const char*> classify(const std::exception& failure) {
  if (const auto* refusal = dynamic_cast<const Refusal*>(&failure))
    return {refusal->status, refusal->status == 429 || refusal->status == 503 ? "transient" : "user"};
  if (dynamic_cast<const ServerBusy*>(&failure)) return {429, "transient"};
  const auto* error = dynamic_cast<const Error*>(&failure);
  switch (error ? error->kind() : ErrorKind::internal) {
    case ErrorKind::user:
      return {without_place(error->what()).starts_with(session::kNeedsAdministrator) ? 403 : 400, "user"};
    case ErrorKind::conflict:
      return {409, "conflict"};
    // Not 503, after which a proxy may send the script again.
    case ErrorKind::transient:
      return {424, "transient"};
    case ErrorKind::outcome_unknown:
      return {424, "outcome_unknown"};
    case ErrorKind::internal:
      log_warning(std::format("A request has met a fault. {}", failure.what()));
      return {500, "internal"};
  }
  std::unreachable();
}

}  // namespace

std::string without_place(const std::string& message) {
  std::string text = message;
  RE2::GlobalReplace(&text, place_form(), "");
  return text;
}

Problem::Problem(const std::exception& error) {
  const auto [code, kind] = classify(error);
  status = code;
  json = {{"message", without_place(error.what())}, {"kind", kind}};
  int line = 0;
  int column = 0;
  if (std::string_view text = error.what(); RE2::Consume(&text, place_form(), &line, &column))
    json.update({{"line", line}, {"column", column}});
}

}  // namespace freshet::server::api
