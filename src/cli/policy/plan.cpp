#include "cli/policy/plan.hpp"

#include <fmt/core.h>

#include "cli/errors.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli {
namespace {

struct ComparedStates {
  ComparedStates(const Ask& ask, const PolicyFile& file) {
    std::vector<std::string> names;
    names.reserve(file.roles.size());
    for (const PolicyFile::Role& role : file.roles) names.push_back(role.place.key);
    stored = stored_state(ask, names);
    wanted = wanted_state(ask, file, stored);
    changes = role_changes(stored, wanted);
    for (PolicyChange& change : label_changes(stored, wanted)) changes.push_back(std::move(change));
  }

  PolicyState stored;
  PolicyState wanted;
  std::vector<PolicyChange> changes;
};

bool is_about(const PolicyChange& change, const std::string& role) {
  return change.differences.front().kind != "role" || change.differences.front().name == role;
}

bool change_loosens(const PolicyChange& change) {
  return std::ranges::any_of(change.differences, &PolicyDifference::loosens);
}

// Differences are judged one by one, and the rules have the last word: a role that gains was loosened by something.
// A grant that it lacks today is no safeguard.
void account_for_gains(const std::vector<Effect>& effects, std::vector<PolicyChange>& changes) {
  std::set<std::string> gainers;
  for (const Effect& effect : effects) {
    if (effect.gains) gainers.insert(effect.role);
  }
  for (const std::string& role : gainers) {
    if (std::ranges::any_of(changes,
                            [&](const PolicyChange& one) { return is_about(one, role) && change_loosens(one); })) {
      continue;
    }
    for (PolicyChange& change : changes) {
      for (PolicyDifference& difference : change.differences) difference.loosens |= is_about(change, role);
    }
  }
}

std::vector<std::string> notes_on(const ComparedStates& compared, const PolicyFile& file) {
  std::vector<std::string> notes;
  for (const auto& [name, role] : compared.wanted.roles) {
    const RoleState& stored = compared.stored.roles.at(name);
    if (role.belongs_elsewhere) {
      notes.push_back(fmt::format("role {} can read nothing in this database, and keeps its guard", name));
    } else if (!role.other_databases.empty() &&
               (role.is_guarded != stored.is_guarded || role.policy != stored.policy)) {
      notes.push_back(fmt::format("the change to role {} also holds in the other databases where it has grants: {}",
                                  name, join(role.other_databases, ", ")));
    }
  }
  const auto remembered =
      std::ranges::count_if(compared.stored.labels, [](const auto& label) { return label.second.is_remembered(); });
  if (remembered > 0 && !file.lists_remembered) {
    notes.push_back(fmt::format("the file has no section `remembered`, so the database keeps its remembered names ({})",
                                remembered));
  }
  return notes;
}

}  // namespace

PolicyPlan plan_policy(const Ask& ask, const PolicyFile& file, bool strict) {
  ComparedStates compared(ask, file);
  std::vector<PolicyChange>& changes = compared.changes;
  const bool labels_differ = !changes.empty() && changes.back().differences.front().kind != "role";
  PolicyPlan plan;
  plan.effects = effects_of(ask, compared.stored, compared.wanted, labels_differ);
  account_for_gains(plan.effects, changes);
  std::erase_if(plan.effects, [](const Effect& effect) { return !effect.is_granted; });
  for (const PolicyChange& change : changes)
    std::ranges::copy(change.differences, std::back_inserter(plan.differences));
  std::ranges::stable_sort(changes, {}, change_loosens);
  for (const PolicyChange& change : changes) plan.statements.push_back(change.sql);
  plan.notes = notes_on(compared, file);
  if (strict) plan.unreviewed = unreviewed_columns(ask, compared.wanted);
  return plan;
}

void lock_policy(const Ask& ask) {
  if (ask("check the role", "SELECT pg_catalog.current_setting('is_superuser')", {}).at(0).at(0) != "on") {
    throw SetupError("only a superuser can apply a policy file");
  }
  ask("wait for another change of policy", "LOCK pg_catalog.pg_shseclabel IN SHARE ROW EXCLUSIVE MODE", {});
}

void apply_policy(const Ask& ask, const PolicyFile& file, const PolicyPlan& plan) {
  if (plan.statements.empty()) return;
  ask("apply the file, so nothing was changed",
      "SELECT copilot_guard._run_each(ARRAY(SELECT jsonb_array_elements_text($1)))", {Json(plan.statements).dump()});
  if (const ComparedStates after(ask, file); !after.changes.empty()) {
    const PolicyDifference& left = after.changes.front().differences.front();
    throw SetupError(
        fmt::format("the {} {} changed meanwhile, so nothing was applied; try again", left.kind, left.name));
  }
}

void impose_policy(const Database& database, const PolicyFile& file) {
  AdminSession session(database);
  session.rows("begin", "BEGIN");
  PolicyPlan plan;
  for (const PolicyChange& change : ComparedStates(session.ask(), file).changes) plan.statements.push_back(change.sql);
  apply_policy(session.ask(), file, plan);
  session.rows("commit", "COMMIT");
}

}  // namespace copilot_guard::cli
