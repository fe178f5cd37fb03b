// Conversion by the server's own tables, which know every database encoding and give back exactly what they were given.
#pragma once

#include <string>
#include <string_view>

namespace copilot_guard::pg {

// The first conversion does this itself. Afterwards none needs a transaction or raises a server error.
void load_conversions();

// A character with no counterpart becomes "?". SQL_ASCII text passes unchanged.
std::string transcode_to_utf8(std::string_view text);
std::string transcode_from_utf8(std::string_view utf8);

// False in UTF8 and SQL_ASCII databases.
bool encoding_lacks_characters();

}  // namespace copilot_guard::pg
