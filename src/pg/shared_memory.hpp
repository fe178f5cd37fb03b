#pragma once

#include <cstddef>

namespace copilot_guard::pg {

// Reserves a named block of shared memory. Call it while the library is being preloaded. `attach` receives the block
// whenever the server creates shared memory, so again after a crash; `fresh` says that it is zeroed and needs set-up.
void reserve_shared_memory(const char* name, std::size_t size, void (*attach)(void* block, bool fresh));

}  // namespace copilot_guard::pg
