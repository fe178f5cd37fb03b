#include "api/column_access.hpp"

#include "rules/queries.hpp"

extern "C" {
#include "utils/acl.h"
}

namespace copilot_guard::api {
namespace {

const analysis::Replacement* replacement_in(analysis::Facts& facts, Oid relation, AttrNumber column) {
  if (!facts.relation(relation).traits.has_replacements) return nullptr;
  const std::vector<analysis::Replacement>& all = analysis::replacements_of(facts, relation);
  const std::size_t index = column - 1;
  return index < all.size() && all[index].replaces() ? &all[index] : nullptr;
}

}  // namespace

bool is_granted(Oid role, Oid relation, AttrNumber column) {
  return pg::call([&] {
    bool is_missing = false;
    return pg_class_aclcheck_ext(relation, role, ACL_SELECT, &is_missing) == ACLCHECK_OK ||
           pg_attribute_aclcheck_ext(relation, column, role, ACL_SELECT, &is_missing) == ACLCHECK_OK;
  });
}

policy::Treatment ColumnReading::treatment() const {
  if (!is_allowed) return policy::Treatment::refuse;
  return replacement != nullptr ? replacement->treatment : policy::Treatment::open;
}

ColumnReading read_column(analysis::Facts& facts, Oid relation, AttrNumber column) {
  analysis::Usage usage;
  usage.relations = {relation};
  usage.columns = {{relation, column}};
  Query select{};
  select.type = T_Query;
  select.commandType = CMD_SELECT;
  ColumnReading reading{true, replacement_in(facts, relation, column)};
  for (const rules::Violation& violation : rules::judge_query(facts, &select, usage, {}, "").violations) {
    const bool is_settled =
        reading.replacement != nullptr && violation.rule == rules::Rule::restricted_column &&
        violation.object == facts.relation(relation).qualified_name + "." + reading.replacement->column.name;
    reading.is_allowed = reading.is_allowed && is_settled;
    analysis::merge_into(reading.restricted_by,
                         violation.sources.empty() ? analysis::Names{violation.object} : violation.sources);
  }
  return reading;
}

}  // namespace copilot_guard::api
