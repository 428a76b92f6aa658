// Turns what a Python function has returned into records.
#pragma once

#include <unordered_map>

#include "formats/arrow_tape.h"
#include "formats/schema/layout.h"

namespace freshet::jobs {

// A column has one type, so it may hold a source's value only roughly, or in a sibling. A key whose columns all came
// back as they went therefore keeps the source's own values.
class FunctionResult {
 public:
  // The function got columns of this layout. The batch has `$row` last, and must outlive the records.
  FunctionResult(const Layout& given, const Batch& batch);

  // Adds the row as a record. If that fails it adds nothing, and says why.
  std::string append(Tape& tape, int64_t row, const Token& source);
  void append_prototype(Tape& tape, const Token& source);

 private:
  // Each is the place of a member of the source among the result's columns.
  using Placed = std::pair<size_t, const Token*>;

  template <class AddColumn>
  std::string append_record(Tape& tape, const Token& source, const AddColumn& add_column);
  std::optional<size_t> place_of(std::string_view key);

  Batch batch_;
  std::vector<ArrowValues> columns_;
  std::vector<bool> is_from_source_;
  std::unordered_map<std::string, std::optional<size_t>> places_;  // By key in lower case. Nothing if it is replaced.
  std::optional<size_t> place_of_others_;                          // Those that had no column, such as empty lists.
  std::vector<Placed> placed_;
};

}  // namespace freshet::jobs
