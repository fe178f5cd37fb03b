// What the text and prompt functions share: UTF-8 arguments of bounded size, results and events.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pg/boundary.hpp"
#include "text/sanitize.hpp"

namespace copilot_guard::api {

inline constexpr std::size_t max_text_bytes = 1 << 20;

// The size of a text or jsonb value, found without fetching or decompressing it.
std::size_t bytes_of(Datum value);

// Throws if `amount` of `unit` is past the limit.
void require_at_most(std::size_t amount, std::size_t limit, const std::string& what, const char* unit);

// Empty for NULL.
std::string text_argument(FunctionCallInfo fcinfo, int number, const char* name = "text");

// Without the NULLs. Throws if there are more than `limit`.
std::vector<Datum> array_argument(FunctionCallInfo fcinfo, int number, const char* name, std::size_t limit);

// A later form of a function is for PUBLIC, so it would get around a REVOKE on the form with these argument types.
void require_right_to_call_first_form(FunctionCallInfo fcinfo, const char* types);

Datum text_result(std::string_view utf8);
Datum text_array_result(const std::vector<std::string>& utf8);

text::Storable storable_in_database();

// `object` is in the database's encoding.
void record_suspicious_text(std::string_view object);

// Leaves no event if there are none.
void record_injections(const std::vector<std::string>& phrasings);

}  // namespace copilot_guard::api
