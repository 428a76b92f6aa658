// A view of a catalog that changes nothing in it.
#pragma once

#include <memory>

#include "iceberg/catalog.h"

namespace freshet::iceberg {

// Tables can be created, changed and dropped, but only in memory. What is `put` in a table's store stays in memory
// too, and `publish` is refused.
std::shared_ptr<Catalog> dry_run_catalog(std::shared_ptr<Catalog> catalog);

}  // namespace freshet::iceberg
