#pragma once

#include <functional>

#include "events/store/stored_event.hpp"
#include "events/store/zones.hpp"

namespace copilot_guard::events {

// Visits the events of a span, oldest first; the default span also has those without a time.
// Returns how many of the lines that it met were not JSON.
std::size_t read_events(const Span& span, const std::function<void(const StoredEvent&)>& visit);

}  // namespace copilot_guard::events
