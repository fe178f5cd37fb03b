#include "pg/dependents.hpp"

#include <set>

#include "pg/catalog_scan.hpp"

extern "C" {
#include "catalog/dependency.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace copilot_guard::pg {
namespace {

// The relation that the row stands for, if any. Before 15 a generated column itself depends on what it calls.
Oid relation_behind(const FormData_pg_depend& dependent) {
  if (dependent.classid == RewriteRelationId) return view_defined_by(dependent.objid);
  if (dependent.refclassid != ProcedureRelationId) return InvalidOid;
  if (dependent.classid == AttrDefaultRelationId) return table_generated_by(dependent.objid);
  const bool is_column = dependent.classid == RelationRelationId && is_generated(dependent.objid, dependent.objsubid);
  return is_column ? dependent.objid : InvalidOid;
}

}  // namespace

Dependents dependents_of(Oid catalog, Oid object) {
  Dependents dependents;
  // A view has a row for each column that it reads, and a rule one for the view that it belongs to.
  std::set<std::pair<Oid, Oid>> seen;
  scan_catalog(DependRelationId, DependReferenceIndexId,
               {{Anum_pg_depend_refclassid, F_OIDEQ, catalog}, {Anum_pg_depend_refobjid, F_OIDEQ, object}},
               [&](const CatalogRow& row) {
                 const auto* form = row.form<Form_pg_depend>();
                 if (form->deptype != DEPENDENCY_NORMAL && catalog != ProcedureRelationId) return;
                 if (form->classid == RewriteRelationId && !seen.emplace(form->classid, form->objid).second) return;
                 if (form->classid == ProcedureRelationId) return dependents.functions.push_back(form->objid);
                 // Before 16 a view's rule also reads the view itself.
                 const Oid relation = relation_behind(*form);
                 if (OidIsValid(relation) && relation != object) dependents.relations.push_back(relation);
               });
  return dependents;
}

Oid view_defined_by(Oid rule) {
  Oid view = InvalidOid;
  scan_catalog(RewriteRelationId, RewriteOidIndexId, {{Anum_pg_rewrite_oid, F_OIDEQ, rule}},
               [&](const CatalogRow& row) {
                 const auto* form = row.form<Form_pg_rewrite>();
                 if (form->ev_type - '0' == CMD_SELECT) view = form->ev_class;
               });
  return view;
}

Oid table_generated_by(Oid column_default) {
  Oid table = InvalidOid;
  scan_catalog(AttrDefaultRelationId, AttrDefaultOidIndexId, {{Anum_pg_attrdef_oid, F_OIDEQ, column_default}},
               [&](const CatalogRow& row) {
                 const auto* form = row.form<Form_pg_attrdef>();
                 if (is_generated(form->adrelid, form->adnum)) table = form->adrelid;
               });
  return table;
}

bool is_generated(Oid relation, int column) {
  const auto number = static_cast<AttrNumber>(column);
  return number > 0 &&
         call([&] { return OidIsValid(get_atttype(relation, number)) && get_attgenerated(relation, number) != 0; });
}

bool stores_rows(Oid relation) {
  return call([&] {
    HeapTuple row = SearchSysCache1(RELOID, relation);
    if (row == nullptr) return false;
    const auto* form = reinterpret_cast<Form_pg_class>(GETSTRUCT(row));
    const bool stores = form->relkind != RELKIND_VIEW && form->relispopulated;
    ReleaseSysCache(row);
    return stores;
  });
}

bool may_have_parents(Oid relation) {
  const char kind = call([&] { return get_rel_relkind(relation); });
  return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE || kind == RELKIND_FOREIGN_TABLE;
}

}  // namespace copilot_guard::pg
