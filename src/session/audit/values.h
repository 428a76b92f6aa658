// Stored values as the audit's tables show them.
#pragma once

#include "engine/table.h"
#include "ledger/books.h"

namespace freshet::session {

// A score is stored in millionths.
inline engine::Datum as_fraction(const ledger::Cell& score) {
  return static_cast<double>(std::get<int64_t>(score)) / 1e6;
}

}  // namespace freshet::session
