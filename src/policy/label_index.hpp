// Tells a migration that an object is none of the guard's business. Each question would cost a search of a table, so a
// session that asks many reads both tables once, and keeps the answers until a label or a remembered name changes.
#pragma once

#include "policy/names.hpp"

namespace copilot_guard::policy {

// Either may say yes for what has gone since. For a relation, its columns count too.
bool has_labels(Oid catalog, Oid object);
bool has_remembered_names(const ObjectName& relation);

void outdate_label_index() noexcept;

}  // namespace copilot_guard::policy
