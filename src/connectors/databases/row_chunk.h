// A block of a database's rows as the records of a task.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "connectors/databases/rows.h"
#include "connectors/system_columns.h"
#include "formats/reader.h"
#include "formats/typed_values.h"

namespace freshet::connectors {

// How the rows of one version of a table become records.
struct RowFormat {
  std::vector<std::string> keys;  // For each column, the key that it has in a record. Empty to leave it out.
  std::vector<size_t> key_columns;
  std::string database;
  bool parses_json = false;
  bool states_types = false;  // The target, or the job's function, must learn the columns from the records.
  // Keys under which a record also has these system values. May be empty.
  std::string operation_key;
  std::string is_delete_key;
};

// What one row of a block is to do.
struct RowUse {
  enum class Action : uint8_t { store, delete_key, pass_over };
  uint32_t row = 0;
  Operation operation = Operation::read;
  Action action = Action::store;
  bool is_delete = false;
};

// Equal for two rows of a table exactly when their keys are.
std::string key_bytes(const RowBlock& block, size_t row, std::span<const size_t> key_columns);

class RowChunk final : public Chunk {
 public:
  // Stores every row.
  RowChunk(const std::shared_ptr<const RowBlock>& block, std::shared_ptr<const RowFormat> format, int64_t first_row,
           std::atomic<int64_t>& substituted);
  RowChunk(std::shared_ptr<const RowBlock> block, std::shared_ptr<const RowFormat> format, std::vector<RowUse> uses,
           int64_t first_row, std::atomic<int64_t>& substituted);

  int64_t record_count() const override { return std::ssize(uses_); }
  void decode(Records& scratch, const std::function<void()>& consume) override;

  // The rest take a record's number in its input.
  bool deletes_key(int64_t number) const { return use_of(number).action == RowUse::Action::delete_key; }
  bool is_deletion(int64_t number) const {
    return deletes_key(number) || use_of(number).is_delete || use_of(number).operation == Operation::truncate;
  }
  // Only rows from a log have times of their own.
  bool has_times() const { return !block_->changes.empty(); }
  Timestamp time(int64_t number) const { return block_->changes[use_of(number).row].time; }
  // Of one of `change_columns`. Its text lasts as long as the chunk.
  Token value(SystemColumn column, int64_t number) const;

 private:
  const RowUse& use_of(int64_t number) const { return uses_[number - first_row_]; }
  Problem add_record(Tape& tape, const RowUse& use, int64_t& substituted);
  Problem add_json(Tape& tape, std::string_view key, std::string_view text);
  std::optional<std::string> primary_key(size_t row) const;
  std::string raw_text(size_t row) const;

  std::shared_ptr<const RowBlock> block_;
  std::shared_ptr<const RowFormat> format_;
  std::vector<RowUse> uses_;
  int64_t first_row_;
  std::atomic<int64_t>& substituted_;
  std::string full_name_;
  mutable Tape kept_;  // Parsed JSON, and the text of system values.
};

}  // namespace freshet::connectors
