// Applies the write, function, setting and column rules to a query. Enforcing, observing and the dry run all ask here.
#pragma once

#include <memory>

#include "policy/changes.hpp"
#include "rules/functions.hpp"
#include "rules/lineage.hpp"
#include "rules/usage.hpp"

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

struct Verdict {
  Violations violations;
  QueryKind kind = QueryKind::bookkeeping;
  bool sets_pin = false;
  bool needs_view_outputs_blanked = false;
};

// Inside a trusted function these two rules do not apply.
bool is_lifted_by_trust(const Violation& violation);

class Judge {
 public:
  explicit Judge(std::shared_ptr<const policy::Policy> policy);
  Judge(const Judge&) = delete;
  Judge& operator=(const Judge&) = delete;

  // The judge for a policy, with caches as fresh as the last invalidation. Asking again may drop those caches, so hold
  // nothing from functions() or lineage() across anything that can run SQL.
  static Judge& of(const std::shared_ptr<const policy::Policy>& policy) {
    Judge* const fresh = if_fresh(policy);
    return fresh != nullptr ? *fresh : renew(policy);
  }

  // The same, but null rather than dropping caches that a caller further up may be using.
  static Judge* if_fresh(const std::shared_ptr<const policy::Policy>& policy) {
    const bool fresh = latest_ && latest_->policy_ == policy && latest_->schema_version_ == policy::schema_version;
    return fresh ? latest_.get() : nullptr;
  }

  Verdict judge(const Query* query, QueryPlace place) {
    trace_statement(query, latest_usage_);
    return judge(query, latest_usage_, place);
  }
  Verdict judge(const Query* query, const Usage& usage, QueryPlace place);

  FunctionRules& functions() { return functions_; }
  Lineage& lineage() { return lineage_; }

 private:
  static Judge& renew(const std::shared_ptr<const policy::Policy>& policy);
  void judge_call(const Query* query, const Call& call, QueryPlace place, Verdict& verdict);
  void judge_calls_of_view(const RelationLineage& view, const Origins& origins, Verdict& verdict);
  void judge_relation(const RelationLineage& relation, Verdict& verdict);
  static void refuse_column(const RelationLineage& relation, const ColumnLineage& column, Verdict& verdict);

  static std::unique_ptr<Judge> latest_;

  const std::shared_ptr<const policy::Policy> policy_;
  FunctionRules functions_;
  Lineage lineage_;
  Usage latest_usage_;
  const std::uint64_t schema_version_ = policy::schema_version;
};

}  // namespace copilot_guard::rules
