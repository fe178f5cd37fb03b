#include "pg/catalog.hpp"

#include <algorithm>

extern "C" {
#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/indexing.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_language.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_type.h"
#include "commands/proclang.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

#include "pg/catalog_scan.hpp"
#include "pg/nodes.hpp"

namespace copilot_guard::pg {
namespace {

// A copy of a cached row, which lives in the current memory context and so needs no release.
HeapTuple cached_row(int cache, Datum first, Datum second = 0) {
  return call([&] { return SearchSysCacheCopy(cache, first, second, 0, 0); });
}

template <typename Form>
Form cached_form(int cache, Datum first, Datum second = 0) {
  HeapTuple row = cached_row(cache, first, second);
  return row != nullptr ? reinterpret_cast<Form>(GETSTRUCT(row)) : nullptr;
}

const char* cached_text(int cache, HeapTuple row, AttrNumber column) {
  if (row == nullptr) return nullptr;
  return call([&]() -> const char* {
    bool is_null = false;
    const Datum value = SysCacheGetAttr(cache, row, column, &is_null);
    return is_null ? nullptr : TextDatumGetCString(value);
  });
}

const Node* tree_from(const char* text) {
  return text != nullptr ? static_cast<Node*>(call([&] { return stringToNode(text); })) : nullptr;
}

std::string schema_name(Oid schema) {
  const char* name = call([&] { return get_namespace_name(schema); });
  return name != nullptr ? name : "";
}

std::vector<Oid> aggregate_steps(Oid aggregate) {
  const auto* form = cached_form<Form_pg_aggregate>(AGGFNOID, aggregate);
  if (form == nullptr) return {};
  std::vector<Oid> steps{form->aggtransfn,    form->aggfinalfn,  form->aggcombinefn,   form->aggserialfn,
                         form->aggdeserialfn, form->aggmtransfn, form->aggminvtransfn, form->aggmfinalfn};
  std::erase(steps, InvalidOid);
  return steps;
}

}  // namespace

bool is_built_in(Oid object) {
  return object < FirstNormalObjectId;
}

std::optional<RelationFacts> relation_facts(Oid relation) {
  const ScratchMemory scratch;
  const auto* form = cached_form<Form_pg_class>(RELOID, relation);
  if (form == nullptr) return std::nullopt;
  RelationFacts facts{form->relnamespace, schema_name(form->relnamespace), NameStr(form->relname), form->relkind, {}};
  facts.columns.resize(form->relnatts);
  for (AttrNumber number = 1; number <= form->relnatts; ++number) {
    const auto* column = cached_form<Form_pg_attribute>(ATTNUM, relation, Int16GetDatum(number));
    if (column != nullptr && !column->attisdropped) {
      facts.columns[number - 1] = {NameStr(column->attname), column->attgenerated != 0};
    }
  }
  return facts;
}

std::optional<FunctionFacts> function_facts(Oid function) {
  const ScratchMemory scratch;
  const auto* form = cached_form<Form_pg_proc>(PROCOID, function);
  if (form == nullptr) return std::nullopt;
  const auto* language = cached_form<Form_pg_language>(LANGOID, form->prolang);
  FunctionFacts facts;
  facts.schema = schema_name(form->pronamespace);
  facts.name = NameStr(form->proname);
  facts.language = form->prolang;
  facts.trusted_language = language != nullptr && language->lanpltrusted;
  facts.is_volatile = form->provolatile == PROVOLATILE_VOLATILE;
  facts.is_immutable = form->provolatile == PROVOLATILE_IMMUTABLE;
  facts.security_definer = form->prosecdef;
  facts.returns_set = form->proretset;
  facts.result_type = form->prorettype;
  facts.takes_internal =
      std::count(form->proargtypes.values, form->proargtypes.values + form->pronargs, INTERNALOID) > 0;
  if (is_built_in(function)) return facts;
  if (form->prokind == PROKIND_AGGREGATE) {
    facts.aggregate_steps = aggregate_steps(function);
  } else if (form->prolang == INTERNALlanguageId) {
    facts.alias_of = fmgr_internal_function(function_source(function).c_str());
  }
  return facts;
}

std::vector<Oid> parents_of(Oid relation) {
  std::vector<Oid> parents;
  scan_catalog(InheritsRelationId, InheritsRelidSeqnoIndexId, {{Anum_pg_inherits_inhrelid, F_OIDEQ, relation}},
               [&](const CatalogRow& row) { parents.push_back(row.form<Form_pg_inherits>()->inhparent); });
  return parents;
}

std::vector<Oid> children_of(Oid relation) {
  std::vector<Oid> children;
  scan_catalog(InheritsRelationId, InheritsParentIndexId, {{Anum_pg_inherits_inhparent, F_OIDEQ, relation}},
               [&](const CatalogRow& row) { children.push_back(row.form<Form_pg_inherits>()->inhrelid); });
  return children;
}

const Query* view_definition(Oid relation) {
  HeapTuple rule = cached_row(RULERELNAME, relation, CStringGetDatum("_RETURN"));
  const auto* actions = NODE_AS(List, tree_from(cached_text(RULERELNAME, rule, Anum_pg_rewrite_ev_action)));
  return list_length(actions) == 1 ? NODE_AS(Query, linitial(actions)) : nullptr;
}

const Node* generation_expression(Oid relation, AttrNumber column) {
  const Node* expression = nullptr;
  scan_catalog(AttrDefaultRelationId, AttrDefaultIndexId,
               {{Anum_pg_attrdef_adrelid, F_OIDEQ, relation}, {Anum_pg_attrdef_adnum, F_INT2EQ, Int16GetDatum(column)}},
               [&](const CatalogRow& row) { expression = tree_from(row.text(Anum_pg_attrdef_adbin)); });
  return expression;
}

const Node* function_tree(Oid function) {
  return tree_from(cached_text(PROCOID, cached_row(PROCOID, function), Anum_pg_proc_prosqlbody));
}

const Node* argument_defaults(Oid function) {
  return tree_from(cached_text(PROCOID, cached_row(PROCOID, function), Anum_pg_proc_proargdefaults));
}

bool is_sql_or_plpgsql(Oid language) {
  return language == SQLlanguageId || language == call([] { return get_language_oid("plpgsql", true); });
}

std::string function_source(Oid function) {
  const char* source = cached_text(PROCOID, cached_row(PROCOID, function), Anum_pg_proc_prosrc);
  return source != nullptr ? source : "";
}

bool user_relation_is_named(const std::string& name) {
  bool found = false;
  scan_catalog(RelationRelationId, ClassNameNspIndexId,
               {{Anum_pg_class_relname, F_NAMEEQ, CStringGetDatum(name.c_str())}}, [&](const CatalogRow& row) {
                 const auto* form = row.form<Form_pg_class>();
                 found = found || (!is_built_in(form->oid) && form->relkind != RELKIND_COMPOSITE_TYPE);
               });
  return found;
}

std::vector<Oid> user_functions_named(const std::string& name) {
  std::vector<Oid> functions;
  scan_catalog(ProcedureRelationId, ProcedureNameArgsNspIndexId,
               {{Anum_pg_proc_proname, F_NAMEEQ, CStringGetDatum(name.c_str())}},
               [&](const CatalogRow& row) { functions.push_back(row.form<Form_pg_proc>()->oid); });
  scan_catalog(OperatorRelationId, OperatorNameNspIndexId,
               {{Anum_pg_operator_oprname, F_NAMEEQ, CStringGetDatum(name.c_str())}},
               [&](const CatalogRow& row) { functions.push_back(row.form<Form_pg_operator>()->oprcode); });
  std::erase_if(functions, is_built_in);
  return functions;
}

std::vector<Oid> user_cast_functions() {
  std::vector<Oid> functions;
  scan_catalog(CastRelationId, InvalidOid, {},
               [&](const CatalogRow& row) { functions.push_back(row.form<Form_pg_cast>()->castfunc); });
  std::erase_if(functions, is_built_in);
  return functions;
}

bool may_set_role(Oid member, Oid role) {
#if PG_VERSION_NUM >= 160000
  return call([&] { return member_can_set_role(member, role); });
#else
  return call([&] { return is_member_of_role(member, role); });
#endif
}

std::string quoted_identifier(const std::string& name) {
  return call([&] { return quote_identifier(name.c_str()); });
}

ScratchMemory::ScratchMemory()
    : outer_(CurrentMemoryContext), scratch_(call([] {
        return AllocSetContextCreateInternal(CurrentMemoryContext, "copilot_guard scratch", ALLOCSET_SMALL_SIZES);
      })) {
  MemoryContextSwitchTo(scratch_);
}

ScratchMemory::~ScratchMemory() {
  MemoryContextSwitchTo(outer_);
  MemoryContextDelete(scratch_);
}

}  // namespace copilot_guard::pg
