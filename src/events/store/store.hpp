// The event store: backends put events in a queue in shared memory, and a background worker moves them to files.
#pragma once

#include "events/event.hpp"

namespace copilot_guard::events {

// Defines the store's settings, shared memory and worker. Call it while the library is being preloaded.
void install_store();

// Queues an event, or counts it as lost. It takes no lock and needs no transaction.
void store(const Event& event) noexcept;

}  // namespace copilot_guard::events
