// What one run puts into an Iceberg table, and takes out of it.
#pragma once

#include <memory>

#include "connectors/lake/place.h"
#include "connectors/target.h"

namespace freshet::connectors {

// The place must outlive it.
std::unique_ptr<Delivery> lake_delivery(const Place& place, RunId run);

}  // namespace freshet::connectors
