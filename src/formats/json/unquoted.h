// JSON's scalars other than strings, with those that simdjson refuses or rounds away.
#pragma once

#include <string_view>

#include "formats/tape.h"

namespace freshet::json {

// Sets the token's kind and value, if the whole text is a number, `true`, `false`, `null`, `NaN` or an infinity.
bool read_unquoted(std::string_view text, Token& token);

}  // namespace freshet::json
