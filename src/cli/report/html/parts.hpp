// The parts of the page that are worked out from a survey, as its template takes them.
#pragma once

#include <cstdint>
#include <string>

#include "cli/json.hpp"

namespace copilot_guard::cli {

// What needs attention, worst first.
Json attention_of(const Json& survey);

// A drawing for each restricted column or relation.
Json drawings_of(const Json& survey);

// The reads, and the refusals, over time.
Json charts_of(const Json& usage);

std::string render_page(Json survey);

// As in 1,234,567.
std::string with_commas(std::int64_t number);

}  // namespace copilot_guard::cli
