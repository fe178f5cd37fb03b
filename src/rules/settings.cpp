#include "rules/settings.hpp"

#include <algorithm>

#include "analysis/built_ins.hpp"
#include "pg/datum.hpp"
#include "pg/encoding.hpp"
#include "pg/nodes.hpp"
#include "policy/labels.hpp"

extern "C" {
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
}

namespace copilot_guard::rules {
namespace {

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

Violation refusal(const std::string& name, const std::string& rest) {
  const std::string shown(pg::clip(name, NAMEDATALEN * 2));
  return {Rule::setting_not_allowed, shown, "setting " + in_quotes(shown) + " " + rest};
}

const Const* constant_argument(const Node* call, int number) {
  const auto* function = NODE_AS(FuncExpr, call);
  if (function == nullptr || list_length(function->args) < number) return nullptr;
  const auto* constant = NODE_AS(Const, pg::without_relabeling(pg::numbered<Node>(function->args, number)));
  return constant != nullptr && !constant->constisnull ? constant : nullptr;
}

// For SELECT f(name, ...) FROM ... WHERE name = 'constant', in which only rows that pass the filter reach the call.
const Const* constant_equal_to_name(const Node* call, const Query* query) {
  const auto* filter = NODE_AS(OpExpr, query->jointree != nullptr ? query->jointree->quals : nullptr);
  if (filter == nullptr || filter->opfuncid != F_TEXTEQ || list_length(query->targetList) != 1 ||
      !IsA(call, FuncExpr) || static_cast<const void*>(pg::numbered<TargetEntry>(query->targetList, 1)->expr) != call ||
      (filter->inputcollid != DEFAULT_COLLATION_OID && filter->inputcollid != C_COLLATION_OID)) {
    return nullptr;
  }
  const auto* name = NODE_AS(Var, linitial(NODE_AS(FuncExpr, call)->args));
  const auto* constant = NODE_AS(Const, lsecond(filter->args));
  const bool is_equated = name != nullptr && pg::call([&] { return equal(name, linitial(filter->args)); });
  return is_equated && constant != nullptr && !constant->constisnull ? constant : nullptr;
}

}  // namespace

bool is_pinned_setting(const policy::Policy& policy, const std::string& name) {
  return name == policy::kEndUserSetting || contains(policy.pinned_settings, name);
}

std::optional<Violation> judge_setting_change(const policy::Policy& policy, const std::string& name, bool may_pin) {
  if (is_pinned_setting(policy, name)) {
    if (policy.strict_pins)
      return refusal(name, "is pinned, and no SQL can set it; send the query without changing it");
    if (may_pin) return std::nullopt;
    return refusal(name, "is pinned, and only the app sets it, with SET LOCAL; send the query without changing it");
  }
  if (analysis::built_in::is_harmless_setting(name) || contains(policy.allow_settings, name)) return std::nullopt;
  return refusal(name, "cannot be changed by this role; send the query without changing it");
}

std::optional<Violation> judge_pin(const std::string& name, bool already_pinned, bool in_explicit_transaction) {
  if (already_pinned) return refusal(name, "is already pinned; send the query without changing it");
  if (in_explicit_transaction) return std::nullopt;
  return refusal(name, "can only be pinned after BEGIN, or in the connection's options");
}

std::vector<std::string> pins_set_by(const policy::Policy& policy, const List* targets) {
  std::vector<std::string> names;
  for (const auto* target : pg::each<TargetEntry>(targets)) {
    std::string name = setting_named_by(reinterpret_cast<const Node*>(target->expr)).value();
    if (is_pinned_setting(policy, name)) names.push_back(std::move(name));
  }
  return names;
}

std::optional<Violation> judge_setting_read(const policy::Policy& policy, const std::string& name) {
  if (!analysis::built_in::is_secret_setting(name) || is_pinned_setting(policy, name) ||
      contains(policy.allow_settings, name)) {
    return std::nullopt;
  }
  return refusal(name, "cannot be read by this role; send the query without it");
}

std::optional<std::string> setting_named_by(const Node* call, const Query* query) {
  const Const* name = constant_argument(call, 1);
  if (name == nullptr && query != nullptr && call != nullptr) name = constant_equal_to_name(call, query);
  if (name == nullptr || (name->consttype != TEXTOID && name->consttype != VARCHAROID)) return std::nullopt;
  return policy::ascii_lower(pg::text_of(name->constvalue));
}

bool sets_plain_value(const Node* call) {
  const Node* value = pg::without_relabeling(pg::numbered<Node>(NODE_AS(FuncExpr, call)->args, 2));
  return IsA(value, Const) || IsA(value, Param);
}

bool is_local_set_config(const Node* call) {
  const Const* is_local = constant_argument(call, 3);
  return is_local != nullptr && NODE_AS(FuncExpr, call)->funcid == F_SET_CONFIG && DatumGetBool(is_local->constvalue);
}

}  // namespace copilot_guard::rules
