// What several hooks do alike.
#pragma once

#include "limits/memory.hpp"
#include "session/guard.hpp"

extern "C" {
#include "catalog/objectaccess.h"
}

namespace copilot_guard::hooks {

void begin_statement_in_block(const session::Guard& guard);

// Call it when a hook first sees a statement that the client sent.
inline void begin_statement(const session::Guard& guard) {
  limits::restore_memory_limit();
  if (IsTransactionBlock()) begin_statement_in_block(guard);
}

// Refuses if the role was just taken in a way that a rollback would silently undo.
void check_role_was_taken_for_good(const session::Guard& guard);

// Judges the settings that another extension has changed in order to plan the statement in progress.
void judge_neighbours_settings();

// These two keep restrictions through a migration. They raise the server's errors, not exceptions.
void note_catalog_change(ObjectAccessType access, Oid catalog, Oid object, int column);
void finish_command(std::size_t first_note, const RefreshMatViewStmt* refresh);

}  // namespace copilot_guard::hooks
