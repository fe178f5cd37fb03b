#include <fmt/core.h>

#include "cli/policy/differences.hpp"
#include "cli/policy/keys.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli {
namespace {

// The entries of a list or the keys of a mapping, on either side.
std::set<std::string> entries_in(const Json& one, const Json& other) {
  std::set<std::string> entries;
  for (const Json* side : {&one, &other}) {
    for (const auto& [key, value] : side->items()) entries.insert(side->is_array() ? value.get<std::string>() : key);
  }
  return entries;
}

// Of two entries of `readable`, where null opens nothing.
bool opens_more(const Json& from, const Json& to) {
  if (to.is_null() || from == "*") return false;
  return from.is_null() || to == "*" || !std::includes(from.begin(), from.end(), to.begin(), to.end());
}

// The server has checked that the name is a schema, a dot and more.
std::string schema_in(const std::string& relation) {
  bool is_quoted = false;
  const auto is_the_dot = [&](char byte) { return !(is_quoted ^= byte == '"') && byte == '.'; };
  return {relation.begin(), std::ranges::find_if(relation, is_the_dot)};
}

std::string loosely(std::string name) {
  std::erase(name, '"');
  return ascii_lower(name);
}

// A relation without an entry of its own falls to its schema's, which may be spelt in several ways.
bool readable_entry_loosens(const std::string& entry, const Json& from, const Json& to) {
  const std::string whole_schema = schema_in(entry) + ".*";
  const Json& before = member(from, from.contains(entry) ? entry.c_str() : whole_schema.c_str());
  if (to.contains(entry)) return opens_more(before, to.at(entry));
  for (const auto& [other, columns] : to.items()) {
    const bool takes_over = loosely(other) == loosely(whole_schema) || loosely(other) == loosely(entry);
    if (takes_over && opens_more(before, columns)) return true;
  }
  return false;
}

class PolicyComparison {
 public:
  PolicyComparison(const std::string& role, const Json& from, const Json& to) : role_(role), from_(from), to_(to) {}

  void compare(const PolicyKey& key, std::vector<PolicyDifference>& differences) const {
    const Json& from = from_.at(key.name);
    const Json& to = to_.at(key.name);
    if (!from.is_structured() || !to.is_structured()) {
      differences.push_back({"role", role_, key.name, "", from, to, value_loosens(key, from, to)});
      return;
    }
    for (const std::string& entry : entries_in(from, to)) {
      const auto stated_in = [&](const Json& side) {
        if (side.is_object()) return member(side, entry.c_str());
        return std::binary_search(side.begin(), side.end(), Json(entry)) ? Json(entry) : Json();
      };
      PolicyDifference one{"role", role_, key.name, entry, stated_in(from), stated_in(to)};
      if (one.from == one.to) continue;
      one.loosens = entry_loosens(key, entry, one.from.is_null());
      differences.push_back(std::move(one));
    }
  }

 private:
  static bool value_loosens(const PolicyKey& key, const Json& from, const Json& to) {
    if (key.kind == KeyKind::choice) return to.get<std::string>() != key.tighter_word;
    if (key.kind == KeyKind::safeguard) return to != true;
    if (key.kind == KeyKind::limit) return to.is_null() || (!from.is_null() && to > from);
    return !(key.kind == KeyKind::readable && from.is_null());
  }

  bool entry_loosens(const PolicyKey& key, const std::string& entry, bool is_added) const {
    switch (key.kind) {
      case KeyKind::allow_list:
        return is_added;
      case KeyKind::deny_list:
        return !is_added;
      case KeyKind::pin_list:
        // Without strict pins, the first SET LOCAL of a transaction may set what no SQL could before.
        return !is_added || (to_.at("strict_pins") != true && !includes(from_.at("allow_settings"), Json(entry)));
      case KeyKind::classes:
        return shows_more(treatment_under(from_, entry), treatment_under(to_, entry));
      case KeyKind::readable:
        return readable_entry_loosens(entry, from_.at(key.name), to_.at(key.name));
      default:
        return true;
    }
  }

  const std::string& role_;
  const Json& from_;
  const Json& to_;
};

PolicyChange change_of_role(const std::string& name, const RoleState& from, const RoleState& to) {
  const std::string role = sql_literal(from.quoted_name);
  if (!to.is_guarded) {
    return {{{"role", name, "", "", "guarded", "unguarded", true}},
            fmt::format("SELECT copilot_guard.unguard_role({});", role)};
  }
  PolicyChange change;
  Json keys = Json::object();
  for (const PolicyKey& key : policy_keys) {
    if (from.policy.at(key.name) == to.policy.at(key.name)) continue;
    keys[key.name] = to.policy.at(key.name);
    PolicyComparison(name, from.policy, to.policy).compare(key, change.differences);
  }
  change.sql = fmt::format("SELECT copilot_guard.guard_role({}, {});", role, sql_literal(spaced_json(keys)));
  if (!from.is_guarded) {
    // Any guard is tighter than none.
    change.differences = {{"role", name, "", "", "unguarded", keys, false}};
  } else if (!from.problem.empty()) {
    // Such a role is refused everything, and guard_role cannot merge into its policy.
    change = {{{"role", name, "", "", "unreadable", keys, true}},
              fmt::format("SECURITY LABEL FOR copilot_guard ON ROLE {} IS '{{}}'; {}", from.quoted_name, change.sql)};
  }
  return change;
}

}  // namespace

std::string treatment_under(const Json& policy, const std::string& class_name) {
  return policy.at("classes").value(class_name, policy.at("on_restricted").get<std::string>());
}

bool shows_more(std::string_view from, std::string_view to) {
  return from != to && from != "open" && to != "refuse" && (to != "hide" || from == "refuse");
}

std::vector<PolicyChange> role_changes(const PolicyState& stored, const PolicyState& wanted) {
  std::vector<PolicyChange> changes;
  for (const auto& [name, from] : stored.roles) {
    const RoleState& to = wanted.roles.at(name);
    if (from.is_guarded != to.is_guarded || from.policy != to.policy || from.problem != to.problem) {
      changes.push_back(change_of_role(name, from, to));
    }
  }
  return changes;
}

}  // namespace copilot_guard::cli
