// How the command fails, and the exit codes that tell scripts which way it was.
#pragma once

#include <stdexcept>

namespace copilot_guard::cli {

inline constexpr int exit_passed = 0;
inline constexpr int exit_failed = 1;
inline constexpr int exit_setup_error = 2;

// Nothing could be judged: the command ends and writes no report.
struct SetupError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// One attempt got no usable answer: the run goes on.
struct ProviderError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace copilot_guard::cli
