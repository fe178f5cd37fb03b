#include "session/carried_labels.hpp"

#include "pg/dependents.hpp"
#include "session/changes.hpp"

extern "C" {
#include "catalog/pg_class.h"
#include "commands/seclabel.h"
#include "utils/lsyscache.h"
}

namespace copilot_guard::session {
namespace {

policy::DataLabel own_label(const ObjectAddress& object) {
  const char* text = pg::call([&] { return GetSecurityLabel(&object, policy::kProvider); });
  return text != nullptr ? policy::stored_data_label(text) : policy::DataLabel{};
}

void carry_label(const ObjectAddress& object, const std::string& label, const char* reason) {
  store_label(object, label.c_str());
  pg::call([&] {
    ereport(NOTICE, errmsg("copilot_guard: %s stays restricted, %s", getObjectIdentity(&object, false), reason));
  });
}

// Adds a restriction to the label that the object has.
void carry_restriction(const ObjectAddress& object, const policy::Restriction& restriction, const char* reason) {
  const policy::DataLabel own = own_label(object);
  std::optional<policy::Restriction> both = restriction;
  if (own.word == policy::Label::restricted) policy::tighten(both, own.restriction);
  if (own.word == policy::Label::restricted && both == own.restriction) return;
  carry_label(object, policy::label_for(both.value()), both.value().ends_at_refresh ? "until it is refreshed" : reason);
}

bool still_exists(Oid relation, int column) {
  return pg::call([&] {
    return column == 0 ? get_rel_relkind(relation) != 0 : OidIsValid(get_atttype(relation, static_cast<int16>(column)));
  });
}

bool is_as_restricted(const analysis::Restrictions& now, int number, const policy::Restriction& before) {
  if (!now.contains(number)) return false;
  std::optional<policy::Restriction> both = before;
  policy::tighten(both, now.at(number));
  return both == now.at(number);
}

}  // namespace

void store_label(const ObjectAddress& object, const char* label) {
  change_label(object, label);
  pg::call([&] {
    SetSecurityLabel(&object, policy::kProvider, label);
    CommandCounterIncrement();
  });
}

void give_name_its_label(const ObjectAddress& holder, const std::string& label) {
  const policy::DataLabel own = own_label(holder);
  const policy::DataLabel named = policy::stored_data_label(label.c_str());
  // Its own class may be open to a role for which that of the name is not.
  if (own.word == policy::Label::restricted)
    return carry_restriction(holder, named.restriction, "as both it and its name were, and keeps what they shared");
  carry_label(holder, named.word == policy::Label::restricted ? label : "restricted", "as its name was");
}

void keep_table_restricted(Oid table, const analysis::Restrictions& before) {
  // A generated column comes last, as a label on its input is enough.
  for (const bool generated : {false, true}) {
    const analysis::Restrictions now = analysis::restrictions_on_rows(table);
    for (const auto& [number, restriction] : before) {
      if (still_exists(table, number) && pg::is_generated(table, number) == generated &&
          !is_as_restricted(now, number, restriction))
        carry_restriction({RelationRelationId, table, number}, restriction, "as its rows were");
    }
  }
  // No restore would accept this label on a column that is no longer generated, nor the table's others with it.
  if (!pg::may_have_parents(table)) return;
  for (const auto& [number, text] : policy::stored_labels(RelationRelationId, table)) {
    if (text == "allowed" && !pg::is_generated(table, number))
      store_label({RelationRelationId, table, number}, nullptr);
  }
}

void keep_view_restricted(Oid materialized_view, const std::map<int, analysis::Source>& before) {
  if (!still_exists(materialized_view, 0)) return;
  std::map<int, analysis::Source> now = analysis::sources_of_stored_view(materialized_view);
  for (const auto& [number, source] : before) {
    const analysis::Source& present = now[number];
    if (std::ranges::includes(present.restricted_by, source.restricted_by) &&
        is_as_restricted({{number, present.restriction}}, number, source.restriction))
      continue;
    policy::Restriction restriction = source.restriction;
    restriction.ends_at_refresh = true;
    carry_restriction({RelationRelationId, materialized_view, number}, restriction, "as its rows were");
  }
}

}  // namespace copilot_guard::session
