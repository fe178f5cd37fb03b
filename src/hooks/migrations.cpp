// The server reports each object that it creates, alters or drops, whichever command or cascade is the cause. It does
// so before the change becomes visible, so the catalogs still tell what is about to be lost.
#include "session/migrations.hpp"

#include "analysis/descent.hpp"
#include "hooks/steps.hpp"
#include "pg/dependents.hpp"
#include "policy/label_index.hpp"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_class.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
}

namespace copilot_guard::hooks {
namespace {

bool has_children(Oid relation) {
  return pg::call([&] { return has_subclass(relation); });
}

void before_relation_is_dropped(const ObjectAddress& object) {
  const Oid id = object.objectId;
  session::note_dropped(object);
  if (!pg::may_have_parents(id)) return;
  if (object.objectSubId != 0) {
    // A child keeps a column that it has also declared itself.
    if (has_children(id) && analysis::is_under_labels(id)) session::note_rows_of(id);
  } else if (pg::call([&] { return has_superclass(id); })) {
    if (analysis::is_under_labels(id)) session::note_readers_of(RelationRelationId, id);
  } else if (id == policy::own_table("_remembered")) {
    session::note_extension_dropped();
  }
}

// The command has the table open, and its cache entry answers for less than the catalogs would.
void before_column_is_altered(const ObjectAddress& column) {
  const Oid id = column.objectId;
  const auto table = policy::name_of_open(id);
  if (table && (policy::has_labels(RelationRelationId, id) || policy::has_remembered_names(*table)))
    session::note_altered(column);
  const bool generates = pg::call([&] {
    Relation entry = RelationIdGetRelation(id);
    if (entry == nullptr) return false;
    const TupleConstr* constraints = RelationGetDescr(entry)->constr;
    const bool has_expressions = constraints != nullptr && constraints->has_generated_stored;
    RelationClose(entry);
    return has_expressions;
  });
  if (generates && pg::is_generated(id, column.objectSubId)) session::note_rows_of(id);
}

void on_named_object(ObjectAccessType access, const ObjectAddress& object) {
  if (access == OAT_POST_CREATE) return session::note_created(object);
  if (access == OAT_DROP)
    return object.classId == RelationRelationId ? before_relation_is_dropped(object) : session::note_dropped(object);
  object.objectSubId != 0 ? before_column_is_altered(object) : session::note_altered(object);
}

// A replaced definition is reported as a new one, but the catalogs already have its row.
void on_definition(ObjectAccessType access, Oid catalog, Oid object) {
  if (catalog == ProcedureRelationId && access == OAT_POST_CREATE) {
    if (pg::call([&] { return SearchSysCacheExists1(PROCOID, object); })) session::note_readers_of(catalog, object);
  } else if (catalog == RewriteRelationId && access == OAT_POST_CREATE) {
    if (const Oid view = pg::view_defined_by(object)) session::note_readers_of(RelationRelationId, view);
  } else if (catalog == AttrDefaultRelationId && access == OAT_DROP && pg::has_set_expression) {
    if (const Oid table = pg::table_generated_by(object)) session::note_rows_of(table);
  }
}

void on_change(ObjectAccessType access, const ObjectAddress& object) {
  const Oid id = object.objectId;
  if (object.classId == RelationRelationId || object.classId == NamespaceRelationId) {
    on_named_object(access, object);
  } else if (object.classId == InheritsRelationId) {
    // A new parent is reported in the same way, and takes nothing away.
    if ((has_children(id) || analysis::is_under_labels(id)) && !pg::parents_of(id).empty()) session::note_rows_of(id);
  } else if (object.classId == ExtensionRelationId) {
    if (access == OAT_POST_CREATE) session::note_extension_created(id);
  } else {
    on_definition(access, object.classId, id);
  }
}

}  // namespace

void note_catalog_change(ObjectAccessType access, Oid catalog, Oid object, int column) {
  // pg_upgrade repeats the old cluster's catalogs, labels included, and brings the table of names afterwards.
  if (IsBinaryUpgrade) return;
  pg::enter([&] { on_change(access, {catalog, object, column}); });
}

void finish_command(std::size_t first_note, const RefreshMatViewStmt* refresh) {
  pg::enter([&] {
    if (session::open_notes > first_note) session::settle_notes_from(first_note);
    if (refresh == nullptr) return;
    session::finish_refresh(pg::call([&] { return RangeVarGetRelid(refresh->relation, NoLock, true); }));
  });
}

}  // namespace copilot_guard::hooks
