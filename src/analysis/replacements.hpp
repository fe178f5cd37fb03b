// What a role reads in the place of each restricted column.
#pragma once

#include <string>
#include <vector>

#include "analysis/facts.hpp"

namespace copilot_guard::analysis {

inline constexpr const char* kTokenFunction = "_token";
inline constexpr const char* kMaskFunction = "_mask";

struct Replacement {
  // The one that applies. It is `hide` where the stated one cannot work, and `problem` then says why.
  policy::Treatment treatment = policy::Treatment::open;
  policy::Treatment stated = policy::Treatment::open;
  std::string problem;
  std::string class_name;  // UTF-8, as is the mask
  std::string mask;
  bool mask_is_free = false;
  std::vector<Oid> mask_calls;

  pg::ColumnFacts column;
  Oid base_type = InvalidOid;
  bool is_string = false;
  Oid function = InvalidOid;  // that makes the token or applies the mask

  bool replaces() const { return treatment > policy::Treatment::refuse; }
};

// By column number, less one. It may start a subtransaction, so it is not for a statement inside another.
const std::vector<Replacement>& replacements_of(Facts& facts, Oid relation);

}  // namespace copilot_guard::analysis
