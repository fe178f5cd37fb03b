#include "rules/columns.hpp"

#include <algorithm>
#include <set>

#include "pg/catalog.hpp"

namespace copilot_guard::rules {
namespace {

using analysis::ColumnLineage;
using analysis::RelationLineage;

// What is left of an error's 1 KiB for lists of names.
constexpr std::size_t kRoomForNames = 780;

struct Group {
  const RelationLineage* relation;
  std::vector<std::string> names;
};

std::string advice_on(const RelationLineage& relation, std::size_t room) {
  std::vector<std::string> usable;
  relation.for_columns(0, [&](const ColumnLineage& column) {
    if (!column.restricted()) usable.push_back(pg::quoted_identifier(column.name));
  });
  return usable.empty() ? "answer without this relation"
                        : "select only " + listing(usable, std::min<std::size_t>(room, 600));
}

std::string message_for(const std::vector<Group>& groups, std::size_t columns) {
  std::string message;
  for (const Group& group : groups) {
    message += std::string(message.empty() ? "" : " and ") + (group.names.size() > 1 ? "columns " : "column ") +
               listing(group.names, kRoomForNames / groups.size()) + " of " + in_quotes(group.relation->name);
  }
  const std::size_t room = (kRoomForNames - std::min(kRoomForNames, message.size())) / groups.size();
  message += columns > 1 ? " are restricted" : " is restricted";
  for (const Group& group : groups) {
    message += "; " + (groups.size() > 1 ? "for " + in_quotes(group.relation->name) + ", " : "") +
               advice_on(*group.relation, room);
  }
  return message;
}

}  // namespace

Violations refuse_columns(const std::vector<RefusedColumn>& columns) {
  Violations violations;
  std::vector<Group> groups;
  std::set<const ColumnLineage*> seen;
  for (const auto& [relation, column] : columns) {
    pg::check_interrupts_and_stack();
    if (!seen.insert(column).second) continue;
    auto group = std::ranges::find(groups, relation, &Group::relation);
    if (group == groups.end()) group = groups.insert(group, {relation, {}});
    group->names.push_back(in_quotes(column->name));
    violations.push_back(
        {Rule::restricted_column, relation->qualified_name + "." + column->name, "", column->origins.restricted_by});
  }
  const std::string message = message_for(groups, violations.size());
  for (Violation& violation : violations) violation.message = message;
  return violations;
}

}  // namespace copilot_guard::rules
