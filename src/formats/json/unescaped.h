// A short cut for the JSON that most data is: a sound object with no backslash in it.
//
// Its strings need no copy, so one pass can write the tokens, where simdjson first indexes the text.
#pragma once

#include <string_view>

#include "formats/tape.h"

namespace freshet::json {

// Adds the object's members. For any other text it returns false, and the caller truncates the tape and asks a full
// parser. `kTextPadding` readable bytes must follow the text.
bool add_unescaped_members(std::string_view text, Tape& tape);

}  // namespace freshet::json
