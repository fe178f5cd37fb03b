#include "cli/policy/effects.hpp"

#include <fmt/core.h>

#include "cli/policy/differences.hpp"
#include "cli/policy/keys.hpp"

namespace copilot_guard::cli {
namespace {

constexpr const char* labels_in_1 = "ARRAY(SELECT jsonb_array_elements_text($1))";

// $2 is the role. Before and after have a policy each, and say whether it is enforced.
constexpr const char* effects_sql = R"(
    SELECT * FROM (
        SELECT format('%s.%I', relation, after.column_name) COLLATE "C" AS name,
               CASE WHEN $4::boolean THEN before.treatment ELSE 'open' END AS was,
               CASE WHEN $6::boolean THEN after.treatment ELSE 'open' END AS becomes,
               before.detail IS DISTINCT FROM after.detail OR after.mask_is_free > before.mask_is_free AS is_new,
               before.mask_is_free <> after.mask_is_free AS has_other_use, after.granted
        FROM copilot_guard._treatments_under(CASE WHEN $4::boolean THEN $2::regrole END, $3::jsonb, NULL) before
        RIGHT JOIN copilot_guard._treatments_under($2::regrole, $5::jsonb, {}) after USING (relation, column_number)
    ) AS compared
    WHERE (granted OR was <> 'open') AND (was <> becomes OR becomes <> 'open' AND (is_new OR has_other_use))
    ORDER BY name)";

// The default policy refuses every class, so it finds what is labelled. $2 has the roles' policies.
constexpr const char* unreviewed_sql = R"(
    WITH open AS MATERIALIZED (
        SELECT relation::oid, column_name
        FROM jsonb_array_elements('[{{}}]' || $2::jsonb) WITH ORDINALITY AS stated (policy, number),
             copilot_guard._treatments_under(0, policy, {})
        WHERE treatment = 'open' GROUP BY 1, 2 HAVING min(number) = 1 AND (max(number) > 1 OR $2::jsonb = '[]'))
    SELECT format('%s.%I', s.relation::regclass, s.column_name) COLLATE "C", s.reason
    FROM copilot_guard.suggest_restrictions() s
    JOIN open ON (open.relation, open.column_name) = (s.relation::regclass::oid, s.column_name) ORDER BY 1)";

std::string supposed_labels(const PolicyState& wanted) {
  Json texts = Json::array();
  for (const auto& [object, state] : wanted.labels) {
    if (state.is_remembered()) continue;
    texts.insert(texts.end(), state.address.begin(), state.address.end());
    texts.push_back(state.label.text());
  }
  return texts.dump();
}

bool is_enforced(const RoleState& role) {
  return role.is_guarded && role.policy.at("mode") == "enforce";
}

bool differ_in_more_than_limits(const RoleState& from, const RoleState& to) {
  return from.is_guarded != to.is_guarded || std::ranges::any_of(policy_keys, [&](const PolicyKey& key) {
           return key.kind != KeyKind::limit && from.policy.at(key.name) != to.policy.at(key.name);
         });
}

}  // namespace

std::vector<Effect> effects_of(const Ask& ask, const PolicyState& stored, const PolicyState& wanted,
                               bool labels_differ) {
  const std::string labels = supposed_labels(wanted);
  std::vector<Effect> effects;
  for (const auto& [name, from] : stored.roles) {
    const RoleState& to = wanted.roles.at(name);
    if (to.belongs_elsewhere || !(labels_differ || differ_in_more_than_limits(from, to))) continue;
    const bool once_enforced = to.is_guarded && !is_enforced(to) && !is_enforced(from);
    const auto binds = [&](const RoleState& side) {
      return (once_enforced ? side.is_guarded : is_enforced(side)) ? "true" : "false";
    };
    for (const Row& row :
         ask("work out the effect", fmt::format(effects_sql, labels_in_1),
             {labels, from.quoted_name, from.policy.dump(), binds(from), to.policy.dump(), binds(to)})) {
      const std::string was = row[1].value_or("");
      const std::string becomes = row[2].value_or("");
      const bool gains = was == becomes ? row[3] == "t" : shows_more(was, becomes);
      effects.push_back({name, row[0].value_or(""), was, becomes, gains, once_enforced, row[5] == "t"});
    }
  }
  return effects;
}

std::vector<Unreviewed> unreviewed_columns(const Ask& ask, const PolicyState& wanted) {
  Json policies = Json::array();
  for (const auto& [name, role] : wanted.roles) {
    if (role.is_guarded && !role.belongs_elsewhere) policies.push_back(role.policy);
  }
  std::vector<Unreviewed> columns;
  for (const Row& row : ask("look for columns to review, which takes a superuser",
                            fmt::format(unreviewed_sql, labels_in_1), {supposed_labels(wanted), policies.dump()})) {
    const std::string name = row[0].value_or("");
    if (wanted.reviewed.contains(name) || wanted.labels.contains({"column", name})) continue;
    columns.push_back({name, row[1].value_or("")});
  }
  return columns;
}

}  // namespace copilot_guard::cli
