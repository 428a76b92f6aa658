// Cuts JSON text into records without parsing them. The cuts do not depend on how the text is split among calls.
// One thread at a time may use a framer.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "formats/json/bracket_scanner.h"
#include "formats/json/record_bounds.h"
#include "formats/text_window.h"

namespace freshet::json {

struct Frame {
  std::string_view text;  // Only the start, if the record is too large.
  Flaw flaw = Flaw::none;
};

class Framer {
 public:
  explicit Framer(bool split_root_array) : split_root_array_(split_root_array) {}

  // Adds the records that lie wholly in the window, and returns how many of its bytes are done with. The next call
  // must see the text from there on. Throws `user` if the input is cut off.
  size_t frame(const TextWindow& window, std::vector<Frame>& frames);

 private:
  // A record that is too large to hold, and is being passed over.
  struct Oversized {
    BracketScanner scanner;
    bool is_junk;
    bool is_one_line;
    bool is_indented;
    int64_t line;
  };

  // Each of these moves `at` on, or returns false if it needs more text.
  bool skip_separators(const TextWindow& window, size_t& at);
  bool skip_oversized(const TextWindow& window, size_t& at);
  bool frame_value(const TextWindow& window, size_t& at, std::vector<Frame>& frames);
  // Returns whether it has found any.
  bool frame_lines(std::string_view text, size_t& at, std::vector<Frame>& frames);

  bool split_root_array_;
  Surroundings around_;
  std::optional<Oversized> oversized_;
};

}  // namespace freshet::json
