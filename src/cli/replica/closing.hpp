// The two kinds of restriction that a replica adds to the policy file's. Both are ordinary labels, told from the
// owner's by their class.
#pragma once

#include "cli/policy/label.hpp"
#include "cli/replica/state.hpp"

namespace copilot_guard::cli::replica {

// On what `sync` has brought and the file has yet to list.
inline const Label unlisted_label{"restricted", "replica_unlisted"};

// The labels that restrict a relation or a column.
std::map<Place, Label> read_restrictions(Session& target);
void set_label(Session& target, const Place& place, const Label& label);

std::set<Place> unlisted_places(Session& target);

// A table is closed while its rows are not all there. Its own label waits in the state, which the caller saves.
std::set<Place> tables_closed_for_copy(Session& target);
void close_for_copy(Session& target, const std::set<Place>& tables, State& state);
void open_copied_tables(Session& target, State& state);

}  // namespace copilot_guard::cli::replica
