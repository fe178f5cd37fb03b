// Arguments and results of SQL-callable functions.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pg/boundary.hpp"

#if PG_VERSION_NUM >= 160000
extern "C" {
#include "varatt.h"
}
#endif

namespace copilot_guard::pg {

// Text in the database's encoding, zero-terminated, in the current memory context.
const char* text_of(Datum value);
Datum text_datum(std::string_view text);
Datum name_datum(const std::string& name);
Datum text_array_datum(const std::vector<std::string>& texts);

// A value of any type as text or, for an array, its elements that are not null.
std::vector<std::string_view> strings_in(Datum value, Oid type);

// jsonb from JSON text in UTF-8, and back.
Datum jsonb_datum(const std::string& json);
std::string json_of(Datum jsonb);

}  // namespace copilot_guard::pg
