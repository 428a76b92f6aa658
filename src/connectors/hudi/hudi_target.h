// A Hudi table as the target of one job, or of one-off statements.
#pragma once

#include <memory>

#include "connectors/hudi/hudi_table.h"
#include "connectors/lake/place.h"
#include "connectors/target.h"

namespace freshet::connectors {

// Every pending write says whose it is, so that it can be fenced and discarded.
constexpr std::string_view kHudiJobKey = "freshet.job";

// As it is now. A job with a `match_key` mirrors a source that has that key.
std::shared_ptr<const HudiTable> load_hudi(const Place& place);

// These do what the calls of a Target do.
TargetState hudi_state(const Place& place, const HudiTable& table);
Evolution evolve_hudi(const Place& place, const Shape& shape);
Mark fence_hudi(const Place& place);
void discard_hudi_run(const Place& place, const RunId& run);

// Refuses a table that Freshet cannot write, or for which no lock has been named.
void require_writable(const HudiTable& table);

// Commits the fields among `columns`, at any depth, that the table lacks. `layout`, if given, says which keys feed
// them.
void add_hudi_columns(const HudiTable& table, const Fields& columns, const Layout* layout = nullptr);

}  // namespace freshet::connectors
