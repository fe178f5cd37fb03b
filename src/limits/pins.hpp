// Pinned settings: set once by the app, and then beyond the reach of SQL.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "session/state.hpp"

namespace copilot_guard::limits {

// Takes the pin for the rest of the transaction, unless it is taken already or there is no transaction to hold it.
std::optional<rules::Violation> claim_pin(const std::string& name, bool in_explicit_transaction);

// By the settings' names in lower case.
using PinnedValues = std::map<std::string, std::string>;
void pin_by_key(const PinnedValues& values);

// Under strict pins, what keeps the role from reading data now.
std::optional<rules::Violation> missing_pin(const session::Guard& guard);

// Call it after a statement that claimed pins has run.
void remember_pinned_values();

// A rollback to a savepoint undoes SET LOCAL. The first notes one; the second puts the values back.
void note_subtransaction_abort();
void restore_pinned_values();

// Stands for the present values of all the role's pinned settings.
std::size_t pinned_values_digest(const policy::Policy& policy);

}  // namespace copilot_guard::limits
