// PostgreSQL's logical replication messages, and their values.
#include "connectors/postgres/pgoutput.h"

#include "../changes.h"
#include "../target.h"

namespace freshet::fuzz {
namespace {

const Target kPgoutput([](Input input) {
  using namespace connectors;
  const LogSetup setup{.wants = [](const std::string& table) { return table != "s.unwanted"; },
                       .wants_column = [](const std::string&, const std::string& column) { return column != "x"; }};
  postgres::KnownTables known;
  known.replace(std::array{SourceTable{.schema = "s", .name = "t", .key = {"id"}, .identity = "1"}});
  check_log([&](LogPosition from) -> NextChanges {
    const auto decoder = std::make_shared<postgres::Decoder>(postgres::Settings(), from, setup, known);
    return [decoder, messages = input]() mutable -> std::optional<ChangeSet> {
      if (messages.empty()) return std::nullopt;
      decoder->decode(postgres::Wire(messages.part()));
      return decoder->take();
    };
  });
});

}  // namespace
}  // namespace freshet::fuzz
