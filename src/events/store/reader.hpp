#pragma once

#include <functional>

#include "events/store/state.hpp"

namespace copilot_guard::events {

// Visits the lines of a span, oldest first; the default span also has those without a time.
// Returns how many of the lines that it met were not JSON.
std::size_t read_lines(const Stream& stream, const Span& span, const std::function<void(const StoredEvent&)>& visit);

}  // namespace copilot_guard::events
