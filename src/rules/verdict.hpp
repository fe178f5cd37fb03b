// What the rules say about one query.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "analysis/reading.hpp"
#include "pg/server.hpp"
#include "policy/policy.hpp"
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
  // The role wrote it, and its result goes to the client.
  bool may_replace = false;
};

// What the query may run only with. Each is a bit of Verdict::conditions.
enum Condition : std::uint16_t {
  // Before it is planned
  kBlankUnreadOutputs = 1U << 0U,
  kFilterCatalogs = 1U << 1U,
  kJudgeTableFunctions = 1U << 2U,
  kLookAtRowSecurity = 1U << 3U,
  kReplaceColumns = 1U << 8U,
  kFindOwnersHelpers = 1U << 9U,
  // Each time it runs
  kClaimPins = 1U << 4U,
  kWithholdMessages = 1U << 5U,   // an owner's expression handles restricted values
  kWithholdEstimates = 1U << 6U,  // they would count the rows that row security removes
  kKeepRemoteReadOnly = 1U << 7U,
  kRequirePins = 1U << 10U,
  kPinByKey = 1U << 11U,
  kRecordRead = 1U << 14U,
};

// The replaced columns that a query uses.
struct Replacements {
  struct Column {
    Oid relation;
    AttrNumber number;
    std::string name;  // schema.table.column
    policy::Treatment treatment;
    policy::Restriction by;
    bool operator==(const Column&) const = default;
  };
  struct Token {
    std::string column;
    std::string class_name;  // UTF-8
    int parameter = 0;
    bool operator==(const Token&) const = default;
  };

  std::vector<Column> columns;
  std::vector<Token> token_parameters;  // to be checked at each execution
  std::vector<AttrNumber> outputs;
  std::vector<Oid> mask_calls = {};  // the plan holds a mask as text, so the server does not know of these

  bool has(Oid relation, AttrNumber number) const {
    return std::ranges::any_of(columns,
                               [&](const Column& one) { return one.relation == relation && one.number == number; });
  }
  bool operator==(const Replacements&) const = default;
};

struct Verdict {
  QueryKind kind = QueryKind::bookkeeping;
  unsigned conditions = 0;
  // In a plan that runs, those that were let through: in observe mode, or inside an owner's function.
  Violations violations;
  // The user functions that only row security policies call. Sorted.
  std::vector<Oid> policy_helpers;
  std::shared_ptr<const Replacements> replacements = nullptr;
  // Under `readable` or `record_reads`, those that only views and policies call. Sorted.
  std::vector<Oid> owners_helpers = {};
  analysis::ReadingPtr reading = nullptr;  // with kRecordRead

  bool needs(unsigned any_of) const { return (conditions & any_of) != 0; }
  bool replaces_as(const Verdict& other) const {
    return replacements && other.replacements ? *replacements == *other.replacements
                                              : replacements == other.replacements;
  }
  [[gnu::noinline]] bool has_details_of(const Verdict& other) const {
    return violations == other.violations && policy_helpers == other.policy_helpers &&
           owners_helpers == other.owners_helpers && replaces_as(other) && analysis::are_alike(reading, other.reading);
  }
  bool operator==(const Verdict& other) const {
    // Without conditions there are no helpers, replacements or reading.
    return kind == other.kind && conditions == other.conditions &&
           ((conditions == 0 && violations.empty() && other.violations.empty()) || has_details_of(other));
  }
};

}  // namespace copilot_guard::rules
