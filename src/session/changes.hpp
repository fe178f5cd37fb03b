// How a change of policy or schema reaches every backend's caches.
#pragma once

#include <string_view>

#include "policy/difference.hpp"
#include "session/state.hpp"

extern "C" {
#include "catalog/objectaddress.h"
#include "utils/inval.h"
}

namespace copilot_guard::session {

void listen_for_changes();

// Reaches every backend, in every database and on standbys, when the transaction commits.
void outdate_all_verdicts();

// The same, and it leaves an event then. The values are UTF-8.
void change_policy(std::string_view object, std::string_view change, const policy::Difference& values = {});
// The same for an object that is about to get this label. A null label is a removal.
void change_label(const ObjectAddress& object, const char* label);

// The server reads invalidations when a transaction starts or takes a new lock, which a later statement may not do.
inline void notice_changes() {
  if (IsTransactionBlock() && IsTransactionState()) AcceptInvalidationMessages();
}

}  // namespace copilot_guard::session
