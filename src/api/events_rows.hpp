// Stored lines as the rows of a function.
#pragma once

#include "events/store/reader.hpp"
#include "pg/boundary.hpp"

namespace copilot_guard::api {

// Each column that the function is declared with gets the member of its name, so older definitions work too.
void return_lines(FunctionCallInfo fcinfo, const events::Stream& stream);

// A bound for the store's times from a timestamptz argument, which may be null or absent.
std::int64_t time_argument(FunctionCallInfo fcinfo, int argument, std::int64_t unbounded);

// As events::read_lines, with a warning about those that are not JSON.
void visit_lines(const events::Stream& stream, const events::Span& span,
                 const std::function<void(const events::StoredEvent&)>& visit);

}  // namespace copilot_guard::api
