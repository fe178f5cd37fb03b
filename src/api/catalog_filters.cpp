// What rewrite/catalog_filters puts into pg_stats and pg_sequences.
#include "session/decide.hpp"
#include "session/guard.hpp"

extern "C" {
#include "catalog/pg_class.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
}

namespace copilot_guard::api {
namespace {

void check_statistics(Oid relation, AttrNumber number) {
  const session::Guard* guard = session::active_guard();
  if (!guard) return;
  analysis::Facts facts(guard->knowledge);
  const analysis::RelationLineage& lineage = facts.relation(relation);
  // The statistics of an index are those of its expressions, which have no lineage.
  const bool is_index = pg::call([&] { return get_rel_relkind(relation); }) == RELKIND_INDEX;
  bool open = !is_index && !lineage.is_closed() && !lineage.traits.untraceable;
  lineage.for_columns(number, [&](const analysis::ColumnLineage& column) { open = open && !column.restricted(); });
  if (open) return;
  session::decide(*guard,
                  rules::Violation{rules::Rule::restricted_column, "pg_catalog.pg_stats",
                                   "the query reaches the statistics of a restricted column; filter pg_stats on "
                                   "tablename and attname, with = or IN, for columns that you may read"});
}

bool is_closed(Oid sequence) {
  const session::Guard* guard = session::active_guard();
  return guard && guard->intervenes() && session::calls.trusted == 0 &&
         analysis::Facts(guard->knowledge).relation(sequence).has_anything_restricted();
}

}  // namespace
}  // namespace copilot_guard::api

COPILOT_GUARD_FUNCTION(copilot_guard_check_statistics) {
  copilot_guard::api::check_statistics(PG_GETARG_OID(0), PG_GETARG_INT16(1));
  return BoolGetDatum(false);
}

COPILOT_GUARD_FUNCTION(copilot_guard_open_last_value) {
  if (copilot_guard::api::is_closed(PG_GETARG_OID(0))) PG_RETURN_NULL();
  return copilot_guard::pg::call([&] { return pg_sequence_last_value(fcinfo); });
}
