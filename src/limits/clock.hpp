#pragma once

#include <ctime>

#include "session/state.hpp"

namespace copilot_guard::limits {

using session::Instant;

// Setting the machine's clock does not move it, and all backends share it. Safe in a signal handler.
inline Instant monotonic_now() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000 + now.tv_nsec / 1000;
}

}  // namespace copilot_guard::limits
