#pragma once

#include <functional>
#include <string>

#include "events/store/files.hpp"

namespace copilot_guard::events {

struct Verification {
  std::uint64_t events = 0;
  std::string head;     // the last line's hash
  std::string problem;  // empty if the chain is whole
};

// Checks every line. The writer may be at work meanwhile, so `ends` is asked again whenever lines seem to be missing.
Verification verify_chain(const Folder& folder, const std::function<Ends()>& ends);

}  // namespace copilot_guard::events
