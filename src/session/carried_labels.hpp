// The labels that a migration leaves behind it. They are set whatever the session's rights, and each leaves an event.
#pragma once

#include "analysis/descent.hpp"
#include "policy/labels.hpp"

namespace copilot_guard::session {

// A null label is a removal.
void store_label(const ObjectAddress& object, const char* label);

// An object that is already restricted by a label of its own keeps that one.
void give_name_its_label(const ObjectAddress& holder, const std::string& label);

// Each labels what has become less restricted than it was.
void keep_table_restricted(Oid table, const analysis::Restrictions& before);
void keep_view_restricted(Oid materialized_view, const std::map<int, analysis::Source>& before);

}  // namespace copilot_guard::session
