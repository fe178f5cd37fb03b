// What the rules say about one query.
#pragma once

#include <cstdint>
#include <vector>

#include "pg/server.hpp"
#include "rules/violation.hpp"

namespace copilot_guard::rules {

// Decides which budgets apply. A query has the last kind that fits it.
enum class QueryKind : std::uint8_t {
  bookkeeping,  // one row from no table, such as a ping or set_config
  computed,     // rows from no table
  catalog,
  data,  // reads a user relation or calls a user function
};

struct QueryPlace {
  bool top_level = true;
  // An owner wrote the SQL, not the role, so it may read settings.
  bool in_function_body = false;
  // The guard ends with the transaction, and the session goes back to the app.
  bool role_is_local = false;
};

// What the query may run only with. Each is a bit of Verdict::conditions.
enum Condition : std::uint8_t {
  // Before it is planned
  kBlankUnreadOutputs = 1U << 0U,
  kFilterCatalogs = 1U << 1U,
  kJudgeTableFunctions = 1U << 2U,
  kLookAtRowSecurity = 1U << 3U,
  // Each time it runs
  kClaimPins = 1U << 4U,
  kWithholdMessages = 1U << 5U,   // an owner's expression handles restricted values
  kWithholdEstimates = 1U << 6U,  // they would count the rows that row security removes
  kKeepRemoteReadOnly = 1U << 7U,
};

struct Verdict {
  QueryKind kind = QueryKind::bookkeeping;
  unsigned conditions = 0;
  // In a plan that runs, those that were let through: in observe mode, or inside an owner's function.
  Violations violations;
  // The user functions that only row security policies call. Sorted.
  std::vector<Oid> policy_helpers;

  bool needs(unsigned any_of) const { return (conditions & any_of) != 0; }
  bool operator==(const Verdict&) const = default;
};

}  // namespace copilot_guard::rules
