// The event store: backends put events and reads in queues in shared memory, and a background worker moves them to
// files.
#pragma once

#include "events/event.hpp"

namespace copilot_guard::events {

// Defines the store's settings, shared memory and worker. Call it while the library is being preloaded.
void install_store();

// These queue a line, or count it as lost and return false. They take no lock and need no transaction.
bool store(const Event& event) noexcept;
// For a JSON object. An empty text stands for a read that could not be described.
bool store_read(std::string_view object) noexcept;

}  // namespace copilot_guard::events
