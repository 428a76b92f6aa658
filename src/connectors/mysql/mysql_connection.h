// MYSQL connections.
#pragma once

#include "connectors/connection_kind.h"

namespace freshet::connectors {

ConnectionKind mysql_connection_kind();

}  // namespace freshet::connectors
