// Restrictions outlive migrations. While a command changes the catalogs, it leaves notes of how things stood. When it
// ends, and so before anybody else can see what it did, whatever has lost a restriction is given a label.
#pragma once

#include <cstddef>

#include "policy/names.hpp"

namespace copilot_guard::session {

// Call these while the catalogs still show the state before the change.

// The object is new, or is about to be altered, perhaps in its name. That goes for all inside it, too.
void note_created(const ObjectAddress& object);
void note_altered(const ObjectAddress& object);
void note_dropped(const ObjectAddress& object);
// The table's rows, and those below it, may be about to lose a tie to what restricts them.
void note_rows_of(Oid table);
// So may the rows that were stored from this relation or function.
void note_readers_of(Oid catalog, Oid object);
// The extension and its table of names are going, or have come.
void note_extension_dropped();
void note_extension_created(Oid extension);

// A command deals with the notes taken since it began. Any that remain are dealt with before the commit.
inline std::size_t open_notes = 0;
void settle_notes_from(std::size_t first);

// Lifts the labels that were to last until now.
void finish_refresh(Oid materialized_view);

// Gives the label to what has the name, or else remembers it.
void restrict_name(const policy::NamedLabel& entry);

}  // namespace copilot_guard::session
