// Gives the target's tables, types and columns the names that they now have on the source.
#pragma once

#include "cli/replica/changes.hpp"

namespace copilot_guard::cli::replica {

void move_tables_and_types(Session& target, const Changes& changes);

// After that, with the target's inventory as it then is. A dropped column goes first, as another may take its name.
void drop_and_rename_columns(Session& target, const Changes& changes, const Inventory& here);

}  // namespace copilot_guard::cli::replica
