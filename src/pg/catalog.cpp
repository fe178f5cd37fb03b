#include "pg/catalog.hpp"

#include <algorithm>

extern "C" {
#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_type.h"
#include "commands/proclang.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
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

// Null for a plain default, which cannot name a column.
const char* generation_text(const CatalogRow& row) {
  const char* text = row.text(Anum_pg_attrdef_adbin);
  return text != nullptr && strstr(text, "{VAR ") != nullptr ? text : nullptr;
}

}  // namespace

bool is_built_in(Oid object) {
  return object < FirstNormalObjectId;
}

std::optional<RelationFacts> relation_facts(Oid relation) {
  const ScratchMemory scratch;
  const auto* form = cached_form<Form_pg_class>(RELOID, relation);
  if (form == nullptr) return std::nullopt;
  RelationFacts facts{form->relnamespace,
                      schema_name(form->relnamespace),
                      NameStr(form->relname),
                      form->relkind,
                      form->relhassubclass,
                      form->relrowsecurity,
                      {}};
  facts.columns.resize(form->relnatts);
  for (AttrNumber number = 1; number <= form->relnatts; ++number) {
    const auto* column = cached_form<Form_pg_attribute>(ATTNUM, relation, Int16GetDatum(number));
    if (column != nullptr && !column->attisdropped) {
      facts.columns[number - 1] = {NameStr(column->attname), column->atttypid,          column->atttypmod,
                                   column->attcollation,     column->attgenerated != 0, column->attgenerated == 'v'};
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
  facts.schema_oid = form->pronamespace;
  facts.schema = schema_name(form->pronamespace);
  facts.name = NameStr(form->proname);
  facts.language = form->prolang;
  facts.is_compiled = form->prolang == ClanguageId || form->prolang == INTERNALlanguageId;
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

std::vector<Oid> relations_with_several_parents() {
  std::vector<Oid> relations;
  scan_catalog(InheritsRelationId, InvalidOid, {{Anum_pg_inherits_inhseqno, F_INT4GT, Int32GetDatum(1)}},
               [&](const CatalogRow& row) { relations.push_back(row.form<Form_pg_inherits>()->inhrelid); });
  return relations;
}

std::vector<Oid> relations_with_generated_columns() {
  std::vector<Oid> relations;
  scan_catalog(AttrDefaultRelationId, InvalidOid, {}, [&](const CatalogRow& row) {
    if (generation_text(row) != nullptr) relations.push_back(row.form<Form_pg_attrdef>()->adrelid);
  });
  return relations;
}

std::vector<Oid> relations_in_schema(Oid schema) {
  std::vector<Oid> relations;
  scan_catalog(DependRelationId, DependReferenceIndexId,
               {{Anum_pg_depend_refclassid, F_OIDEQ, NamespaceRelationId}, {Anum_pg_depend_refobjid, F_OIDEQ, schema}},
               [&](const CatalogRow& row) {
                 if (row.form<Form_pg_depend>()->classid == RelationRelationId)
                   relations.push_back(row.form<Form_pg_depend>()->objid);
               });
  return relations;
}

std::string generation_digest(Oid table) {
  std::string digest;
  scan_catalog(AttrDefaultRelationId, AttrDefaultIndexId, {{Anum_pg_attrdef_adrelid, F_OIDEQ, table}},
               [&](const CatalogRow& row) {
                 const char* text = generation_text(row);
                 if (text != nullptr) digest += std::to_string(row.form<Form_pg_attrdef>()->adnum) + text;
               });
  return digest;
}

Oid relation_named(const std::string& schema, const std::string& name) {
  if (schema.size() >= NAMEDATALEN || name.size() >= NAMEDATALEN) return InvalidOid;
  return call([&] { return get_relname_relid(name.c_str(), get_namespace_oid(schema.c_str(), true)); });
}

std::uint32_t function_hash(Oid function) {
  return call([&] { return GetSysCacheHashValue1(PROCOID, function); });
}

std::uint32_t schema_hash(Oid schema) {
  return call([&] { return GetSysCacheHashValue1(NAMESPACEOID, schema); });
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

std::vector<const Node*> domain_checks(Oid domain) {
  const auto* type = cached_form<Form_pg_type>(TYPEOID, domain);
  if (type == nullptr || type->typtype != TYPTYPE_DOMAIN) return {};
  std::vector<const Node*> checks = domain_checks(type->typbasetype);
  scan_catalog(ConstraintRelationId, ConstraintTypidIndexId, {{Anum_pg_constraint_contypid, F_OIDEQ, domain}},
               [&](const CatalogRow& row) { checks.push_back(tree_from(row.text(Anum_pg_constraint_conbin))); });
  return checks;
}

bool is_sql_or_plpgsql(Oid language) {
  return language == SQLlanguageId || language == call([] { return get_language_oid("plpgsql", true); });
}

std::string function_source(Oid function) {
  const char* source = cached_text(PROCOID, cached_row(PROCOID, function), Anum_pg_proc_prosrc);
  return source != nullptr ? source : "";
}

std::vector<Oid> user_relations_named(const std::string& name) {
  std::vector<Oid> relations;
  scan_catalog(RelationRelationId, ClassNameNspIndexId,
               {{Anum_pg_class_relname, F_NAMEEQ, CStringGetDatum(name.c_str())}}, [&](const CatalogRow& row) {
                 const auto* form = row.form<Form_pg_class>();
                 if (!is_built_in(form->oid) && form->relkind != RELKIND_COMPOSITE_TYPE) relations.push_back(form->oid);
               });
  return relations;
}

std::vector<Oid> user_functions_named(const std::string& name) {
  std::vector<Oid> functions;
  for (const int cache : {PROCNAMEARGSNSP, OPERNAMENSP}) {
    // After an error, the rollback releases the list.
    CatCList* rows = call([&] { return SearchSysCacheList1(cache, CStringGetDatum(name.c_str())); });
    for (int index = 0; index < rows->n_members; ++index) {
      const void* form = GETSTRUCT(&rows->members[index]->tuple);
      const Oid function = cache == OPERNAMENSP ? static_cast<const FormData_pg_operator*>(form)->oprcode
                                                : static_cast<const FormData_pg_proc*>(form)->oid;
      if (!is_built_in(function)) functions.push_back(function);
    }
    call([&] { ReleaseCatCacheList(rows); });
  }
  return functions;
}

std::vector<Oid> user_cast_functions() {
  std::vector<Oid> functions;
  scan_catalog(CastRelationId, InvalidOid, {},
               [&](const CatalogRow& row) { functions.push_back(row.form<Form_pg_cast>()->castfunc); });
  std::erase_if(functions, is_built_in);
  return functions;
}

bool may_use_schema(Oid role, Oid schema) {
  return call([&] {
    // It gives NULL for a schema that is gone, which DirectFunctionCall takes for a fault.
    auto* arguments = static_cast<FunctionCallInfo>(palloc0(SizeForFunctionCallInfo(3)));
    arguments->nargs = 3;
    NullableDatum* values = arguments->args;
    values[0].value = ObjectIdGetDatum(role);
    values[1].value = ObjectIdGetDatum(schema);
    values[2].value = CStringGetTextDatum("USAGE");
    return DatumGetBool(has_schema_privilege_id_id(arguments)) && !arguments->isnull;
  });
}

Oid base_type_of(Oid type) {
  const auto* form = cached_form<Form_pg_type>(TYPEOID, type);
  return form != nullptr && form->typtype == TYPTYPE_DOMAIN ? base_type_of(form->typbasetype) : type;
}

// Before 15 the one-byte "char" counts as a string.
bool is_string_type(Oid type) {
  const auto* form = cached_form<Form_pg_type>(TYPEOID, type);
  return form != nullptr && form->typcategory == TYPCATEGORY_STRING && !form->typbyval;
}

bool is_text_or_enum(Oid type) {
  const auto* form = cached_form<Form_pg_type>(TYPEOID, type);
  return form != nullptr && (form->typcategory == TYPCATEGORY_STRING || form->typcategory == TYPCATEGORY_ENUM);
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
