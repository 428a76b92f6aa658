// What the decoders of databases' logs promise alike.
#pragma once

#include <functional>

#include "connectors/databases/rows.h"

namespace freshet::fuzz {

// Decodes the next message of a log, and gives its changes. Nothing at the end.
using NextChanges = std::function<std::optional<connectors::ChangeSet>()>;

// Reads a log up to its first bad message, and gives the rows their types. Then reads it again as after a crash, from
// the middle, which must give exactly the later changes.
void check_log(const std::function<NextChanges(connectors::LogPosition from)>& open);

}  // namespace freshet::fuzz
