// The work on a table's files that grows with its rows, and that a cluster can therefore take over.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "connectors/keys/row_set.h"
#include "connectors/lake/data_writer.h"
#include "iceberg/scan.h"

namespace freshet::connectors {

// Files whose live rows are to be copied into new ones, in order.
struct CopyOrder {
  std::vector<iceberg::PlannedFile> files;
  std::vector<int64_t> left_out;  // Sorted positions. Only for one file that has no deletes.
};

struct Copy {
  std::vector<int64_t> live_rows;  // Of each file, by its manifest and its deletes.
  std::vector<iceberg::DataFile> outputs;
};

// An upsert's search, as `Resolver::upsert` describes it.
struct KeyMatching {
  const iceberg::Table& table;
  std::span<const FieldId> key;
  FieldId sequence{};
  bool by_partition = false;
  std::span<const iceberg::PlannedFile> written;
  size_t deleting = 0;
  std::span<const iceberg::PlannedFile> candidates;
  std::span<RowSet> dropped;  // Of each written file. Those that are in it already take no part.
  TableRows& removed;
  TableRows* deleted = nullptr;
};

class FileWork {
 public:
  virtual ~FileWork() = default;

  // One for each order. The new files belong to the family.
  virtual std::vector<Copy> copy(FileFamily& family, std::span<const CopyOrder> orders) = 0;
  // Gives how many rows are stored. Nothing, with nothing done, if there are too few keys to share out.
  virtual std::optional<int64_t> match_keys(const KeyMatching& /*matching*/) { return std::nullopt; }
};

// In this process.
class OwnFileWork final : public FileWork {
 public:
  // `memory` is for the writers of all threads, where rows are left out.
  explicit OwnFileWork(size_t threads, size_t memory = 0) : threads_(threads), memory_(memory) {}

  std::vector<Copy> copy(FileFamily& family, std::span<const CopyOrder> orders) override;

 private:
  size_t threads_;
  size_t memory_;
};

}  // namespace freshet::connectors
