// The Iceberg tables of an AWS Glue Data Catalog. Its other tables are left out of listings, and refused by name.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "aws/settings.h"
#include "base/error.h"
#include "iceberg/catalog.h"

namespace freshet::iceberg {

struct GlueCatalogOptions {
  aws::Settings aws;       // For Glue alone: files are reached through `stores`.
  std::string catalog_id;  // Empty for the catalog of the caller's account.
  std::string warehouse;   // The URL under which tables go unless they have a location.
  StoreResolver stores;
  // Picks the entries of other formats that are listed too. May be empty.
  std::function<bool(const nlohmann::json& entry)> is_foreign;
  bool read_only = false;  // Neither the catalog nor its tables' files can be changed.
};

// How a table of another format is refused.
struct ForeignEntry : Error {
  ForeignEntry(const std::string& message, std::shared_ptr<const nlohmann::json> found)
      : Error(ErrorKind::user, message), entry(std::move(found)) {}

  std::shared_ptr<const nlohmann::json> entry;
};

// The stores of its tables, which cannot be changed if the catalog cannot.
StoreResolver glue_stores(const GlueCatalogOptions& options);

// Contacts nothing.
std::shared_ptr<Catalog> open_glue_catalog(GlueCatalogOptions options);

}  // namespace freshet::iceberg
