#include "ledger/record_json.h"

#include <algorithm>

#include "base/error.h"

namespace freshet::ledger {
namespace {

using nlohmann::json;

constexpr int64_t kLargestCount = int64_t{1} << 56;

// Every member of a run that is plain text, with its name.
template <class Run>
auto texts_of(Run& run) {
  return std::to_array<std::pair<const char*, decltype(&run.job_name)>>({
      {"run_id", &run.id.text},
      {"job_id", &run.job.text},
      {"job_name", &run.job_name},
      {"started_by", &run.started_by},
      {"source", &run.source},
      {"target", &run.target},
      {"definition", &run.definition},
      {"error", &run.error},
      {"log_location", &run.log_location},
      {"stream_start", &run.stream_start},
      {"stream_end", &run.stream_end},
      {"replay_of", &run.replay_of.text},
      {"origin", &run.origin.text},
      {"caused_by", &run.caused_by.text},
  });
}

template <class Enum>
Enum word_from_json(const json& object, const char* name, Enum last) {
  for (int i = 0; i <= std::to_underlying(last); ++i) {
    if (object.at(name).get<std::string>() == to_string(static_cast<Enum>(i))) return static_cast<Enum>(i);
  }
  refuse("The member {} has an unknown value.", name);
}

}  // namespace

std::string to_rfc3339(Timestamp time) { return std::format("{:%FT%TZ}", time); }

Timestamp time_from_json(const json& text) {
  const std::optional<Timestamp> time = parse_timestamp(text.get<std::string>());
  if (!time) refuse("A time is not in the form of RFC 3339.");
  return *time;
}

int64_t count_from_json(const json& number) {
  const int64_t count = number.is_number_integer() ? number.get<int64_t>() : -1;
  if (count < 0 || count > kLargestCount) refuse("A count is not a whole number from 0 to {}.", kLargestCount);
  return count;
}

json json_of(const RunRecord& run) {
  json object{{"status", to_string(run.status)},
              {"kind", to_string(run.kind)},
              {"started_at", to_rfc3339(run.started_at)},
              {"commit_time", to_rfc3339(run.commit_time)}};
  for (const auto& [name, text] : texts_of(run)) {
    if (!text->empty()) object[name] = *text;
  }
  for (const CountColumn& column : count_columns()) object["counts"][column.name] = run.counts.*column.member;
  if (run.ended_at) object["ended_at"] = to_rfc3339(*run.ended_at);
  if (run.range && run.range->start.time != Timestamp::min()) object["range_start"] = to_rfc3339(run.range->start.time);
  if (run.range && run.range->end.time != Timestamp::min()) object["range_end"] = to_rfc3339(run.range->end.time);
  if (!run.event_times.empty()) {
    object["first_event_time"] = to_rfc3339(run.event_times.first);
    object["last_event_time"] = to_rfc3339(run.event_times.last);
  }
  if (run.quality_before) object["quality_before"] = *run.quality_before;
  if (run.quality_after) object["quality_after"] = *run.quality_after;
  return object;
}

RunRecord run_from_json(const json& object) {
  const auto time = [&](const char* name) {
    return object.contains(name) ? std::optional(time_from_json(object.at(name))) : std::nullopt;
  };
  const auto count = [](const json& owner, const char* name) {
    return owner.contains(name) ? std::optional(count_from_json(owner.at(name))) : std::nullopt;
  };
  RunRecord run{.status = word_from_json(object, "status", RunStatus::replaced),
                .started_at = time_from_json(object.at("started_at")),
                .ended_at = time("ended_at"),
                .commit_time = time_from_json(object.at("commit_time")),
                .kind = word_from_json(object, "kind", RunKind::undo),
                .quality_before = count(object, "quality_before"),
                .quality_after = count(object, "quality_after")};
  for (const auto& [name, text] : texts_of(run)) *text = object.value(name, "");
  if (run.id.text.empty()) refuse("The member run_id is missing.");
  for (const CountColumn& column : count_columns())
    run.counts.*column.member = count(object.at("counts"), column.name).value_or(0);
  // These may lie beyond the years that text can name.
  const auto bound = [&](const char* name) { return parse_timestamp(object.value(name, "")); };
  if (const auto end = bound("range_end")) run.range = {{bound("range_start").value_or(Timestamp::min())}, {*end}};
  run.event_times = {bound("first_event_time").value_or(Timestamp::max()),
                     bound("last_event_time").value_or(Timestamp::min())};
  return run;
}

json json_of(std::span<const Balance> balances) {
  json array = json::array();
  for (const Balance& balance : balances) {
    array.push_back({{"kind", to_string(balance.kind)},
                     {"name", balance.name},
                     {"passed", balance.passed},
                     {"checked", balance.checked},
                     {"failed", balance.failed},
                     {"expected", balance.expected},
                     {"actual", balance.actual},
                     {"detail", balance.detail}});
    if (balance.dimension) array.back()["dimension"] = kDimensionNames[std::to_underlying(*balance.dimension)];
  }
  return array;
}

std::vector<Balance> balances_from_json(const json& array) {
  std::vector<Balance> balances;
  for (const json& object : array) {
    balances.push_back({word_from_json(object, "kind", Balance::Kind::verify), object.at("name").get<std::string>(),
                        object.at("passed").get<bool>(), count_from_json(object.at("checked")),
                        count_from_json(object.at("failed")), object.value("expected", ""), object.value("actual", ""),
                        object.value("detail", "")});
    balances.back().dimension = dimension_named(object.value("dimension", ""));
  }
  return balances;
}

std::string one_line(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

}  // namespace freshet::ledger
