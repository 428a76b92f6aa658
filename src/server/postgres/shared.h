// What all the connections of a server share. Thread-safe.
#pragma once

#include "server/backend.h"
#include "server/postgres/catalog.h"

namespace freshet::server::postgres {

struct Shared {
  Backend& backend;
  Catalog catalog;
};

}  // namespace freshet::server::postgres
