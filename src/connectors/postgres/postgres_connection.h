// POSTGRES connections.
#pragma once

#include "connectors/connection_kind.h"

namespace freshet::connectors {

ConnectionKind postgres_connection_kind();

}  // namespace freshet::connectors
