#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace copilot_guard::cli {

using Json = nlohmann::json;

// Gives a discarded value for text that is not JSON, or is nested too deeply to walk safely.
// The NaN and Infinity that Python writes are read as null.
Json parse_json(std::string_view text);

// One line with sorted keys and a space after each comma and colon: the spelling of a recording and of its key.
std::string spaced_json(const Json& value);

// The member, or null if there is none or this is no object.
const Json& member(const Json& object, const char* key);

// The member if it is a string, and else nothing.
std::string text_member(const Json& object, const char* key);

// False for null, false, zero and whatever is empty.
bool is_truthy(const Json& value);

}  // namespace copilot_guard::cli
