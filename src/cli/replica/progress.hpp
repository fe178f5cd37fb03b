// Watches the subscription at work. A worker that meets an error only logs it and exits, so a stall shows as time in
// which no worker lasts and nothing gets done.
#pragma once

#include "cli/process.hpp"
#include "cli/replica/state.hpp"

namespace copilot_guard::cli::replica {

enum class Progress { done, behind, stalled };

// The end of what the source has committed so far.
std::string current_lsn(Session& source);

// Until the target has applied that much, or for as long as the limit.
Progress await_lsn(Session& target, const State& state, const std::string& lsn, std::optional<Seconds> limit = {});

// Until every table's copy is done, with a line now and then on how far it is.
Progress await_copies(Session& target, const State& state);

}  // namespace copilot_guard::cli::replica
