// Conversion by the server's own tables. Unlike pg/encoding it knows every database encoding and gives back exactly
// what it was given, but it needs a transaction.
#pragma once

#include <string>
#include <string_view>

namespace copilot_guard::pg {

// A character with no counterpart becomes "?". SQL_ASCII text passes unchanged.
std::string transcode_to_utf8(std::string_view text);
std::string transcode_from_utf8(std::string_view utf8);

// False in UTF8 and SQL_ASCII databases.
bool encoding_lacks_characters();

}  // namespace copilot_guard::pg
