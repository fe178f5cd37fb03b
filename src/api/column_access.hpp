// What a role gets when it selects one column.
#pragma once

#include "analysis/replacements.hpp"

namespace copilot_guard::api {

// Whether its privileges on the relation or the column allow it. Those on the schema are another matter.
bool is_granted(Oid role, Oid relation, AttrNumber column);

struct ColumnReading {
  bool is_allowed = false;
  const analysis::Replacement* replacement = nullptr;  // null if the column is open or refused
  analysis::Names restricted_by = {};

  policy::Treatment treatment() const;
};

// The verdict on SELECT column FROM relation, but for what a replacement settles.
ColumnReading read_column(analysis::Facts& facts, Oid relation, AttrNumber column);

}  // namespace copilot_guard::api
