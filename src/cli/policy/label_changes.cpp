#include <fmt/core.h>

#include "cli/policy/differences.hpp"

namespace copilot_guard::cli {
namespace {

int freedom_of(const Label& label) {
  return label.word == "trusted" ? 3 : label.word == "allowed" ? 2 : label.word.empty() ? 1 : 0;
}

// By the policies that will hold. A change of those is judged on its own.
bool class_loosens(const ObjectName& object, const Label& from, const Label& to, const PolicyState& wanted) {
  return std::ranges::any_of(wanted.roles, [&](const auto& role) {
    const std::string before = treatment_under(role.second.policy, from.class_name);
    const std::string after = treatment_under(role.second.policy, to.class_name);
    if (object.kind != "column") return after == "open" && before != "open";
    // Tokens of another class join with other columns.
    return shows_more(before, after) || (before == "pseudonym" && after == "pseudonym");
  });
}

bool label_loosens(const ObjectName& object, const Label& from, const Label& to, const PolicyState& wanted) {
  if (from.word != to.word) return freedom_of(to) > freedom_of(from);
  // Nobody can tell whether one expression shows less than another.
  if (!to.mask.empty() && (to.mask != from.mask || (to.mask_is_free && !from.mask_is_free))) return true;
  return from.class_name != to.class_name && class_loosens(object, from, to, wanted);
}

std::string label_sql(const ObjectName& object, const LabelState& place, const Label& label) {
  const std::string value = label.word.empty() ? "NULL" : sql_literal(label.text());
  if (!place.is_remembered()) {
    return fmt::format("SECURITY LABEL FOR copilot_guard ON {} {} IS {};", place.keyword, object.name, value);
  }
  if (label.word.empty()) return fmt::format("SELECT copilot_guard.forget_restriction({});", sql_literal(object.name));
  const auto part = [&](std::size_t index) {
    return sql_literal(index < place.address.size() ? place.address[index].get<std::string>() : "");
  };
  return fmt::format(
      "INSERT INTO copilot_guard._remembered (schema_name, relation_name, column_name, label) VALUES ({}, {}, {}, {});",
      part(0), part(1), part(2), value);
}

Json label_json(const Label& label) {
  if (label.word.empty()) return nullptr;
  if (label.until_refresh) return "restricted until refresh";
  return label.is_plain() ? Json(label.word) : Json::parse(label.text());
}

}  // namespace

std::vector<PolicyChange> label_changes(const PolicyState& stored, const PolicyState& wanted) {
  std::map<ObjectName, const LabelState*> places;
  for (const PolicyState* side : {&wanted, &stored}) {
    for (const auto& [object, state] : side->labels) places.emplace(object, &state);
  }
  std::vector<PolicyChange> changes;
  for (const auto& named : places) {
    const auto& [object, place] = named;
    const auto label_in = [&](const PolicyState& side) {
      const auto found = side.labels.find(named.first);
      return found == side.labels.end() ? Label{} : found->second.label;
    };
    const Label from = label_in(stored);
    const Label to = label_in(wanted);
    if (from == to) continue;
    changes.push_back({{{object.kind, object.name, "", "", label_json(from), label_json(to),
                         label_loosens(object, from, to, wanted), place->is_remembered()}},
                       label_sql(object, *place, to)});
  }
  return changes;
}

}  // namespace copilot_guard::cli
