#include "rewrite/replacements.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "pg/datum.hpp"
#include "pg/nodes.hpp"
#include "pg/transcode.hpp"

extern "C" {
#include "access/sysattr.h"
#include "catalog/heap.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace copilot_guard::rewrite {
namespace {

using analysis::Replacement;
using policy::Treatment;

constexpr int bit_of(int column) {
  return column - FirstLowInvalidHeapAttributeNumber;
}

// No length is applied and no domain is checked, so the query above keeps its types and the value stays whole.
Expr* as_type(Expr* value, Oid type, int32 modifier, Oid collation) {
  return reinterpret_cast<Expr*>(
      applyRelabelType(reinterpret_cast<Node*>(value), type, modifier, collation, COERCE_IMPLICIT_CAST, -1, false));
}

Expr* call_of(Oid function, Oid type, Oid collation, Expr* value, const Datum* text) {
  List* arguments = lappend(NIL, value);
  if (text != nullptr)
    arguments = lappend(arguments, makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, *text, false, false));
  return &makeFuncExpr(function, type, arguments, collation, collation, COERCE_EXPLICIT_CALL)->xpr;
}

Expr* placeholder_for(const Replacement& replacement) {
  Const* value = makeNullConst(replacement.base_type, -1, replacement.column.collation);
  if (replacement.is_string) {
    Oid input = InvalidOid;
    Oid input_argument = InvalidOid;
    getTypeInputInfo(replacement.base_type, &input, &input_argument);
    value->constvalue = OidInputFunctionCall(input, pstrdup("[restricted]"), input_argument, -1);
    value->constisnull = false;
  }
  return &value->xpr;
}

Expr* output_for(AttrNumber number, const Replacement& replacement, bool is_used) {
  const pg::ColumnFacts& column = replacement.column;
  if (column.name.empty()) return pg::call([] { return &makeNullConst(INT4OID, -1, InvalidOid)->xpr; });
  Var* real = pg::call([&] { return makeVar(1, number, column.type, column.type_modifier, column.collation, 0); });
  if (replacement.treatment == Treatment::open) return &real->xpr;
  Expr* value = nullptr;
  if (is_used && replacement.treatment == Treatment::pseudonym) {
    value = token_of(real, replacement);
  } else if (is_used && replacement.treatment == Treatment::mask) {
    const Datum mask = pg::text_datum(pg::transcode_from_utf8(replacement.mask));
    value = pg::call([&] {
      Expr* base = as_type(&real->xpr, replacement.base_type, -1, column.collation);
      return call_of(replacement.function, replacement.base_type, column.collation, base, &mask);
    });
  } else {
    value = pg::call([&] { return placeholder_for(replacement); });
  }
  return pg::call([&] { return as_type(value, column.type, column.type_modifier, column.collation); });
}

// The entry moves into a subquery that has no outputs yet, and takes its policies and privileges along.
Query* wrap(Query* level, int number, RangeTblEntry* entry) {
  return pg::call([&] {
    RangeTblEntry* inner = makeNode(RangeTblEntry);
    *inner = std::exchange(*entry, RangeTblEntry{});
    Query* wrapper = makeNode(Query);
    entry->type = T_RangeTblEntry;
    entry->rtekind = RTE_SUBQUERY;
    entry->subquery = wrapper;
    entry->eref = static_cast<Alias*>(copyObjectImpl(inner->eref));
    entry->inFromCl = inner->inFromCl;
    entry->lateral = std::exchange(inner->lateral, false);
    ChangeVarNodes(reinterpret_cast<Node*>(inner->securityQuals), number, 1, 0);
    IncrementVarSublevelsUp(reinterpret_cast<Node*>(inner->tablesample), 1, 0);

    RangeTblRef* source = makeNode(RangeTblRef);
    source->rtindex = 1;
    wrapper->commandType = CMD_SELECT;
    wrapper->rtable = lappend(NIL, inner);
    wrapper->jointree = makeFromExpr(lappend(NIL, source), nullptr);
    wrapper->hasSubLinks = level->hasSubLinks;
    wrapper->hasRowSecurity = level->hasRowSecurity;
    pg::move_permissions(level, wrapper, inner);
    return wrapper;
  });
}

void add_output(Query* wrapper, Expr* value, const char* name) {
  pg::call([&] {
    const auto number = static_cast<AttrNumber>(list_length(wrapper->targetList) + 1);
    wrapper->targetList = lappend(wrapper->targetList, makeTargetEntry(value, number, pstrdup(name), false));
  });
}

// A subquery has no system columns, so those that are named become further outputs.
void pass_system_columns(Query* level, int number, RangeTblEntry* entry) {
  const List* columns = pg::call([&] { return pull_vars_of_level(reinterpret_cast<Node*>(level), 0); });
  std::map<AttrNumber, AttrNumber> moved;
  for (auto* column : pg::each<Var>(columns)) {
    if (std::cmp_not_equal(column->varno, number) || column->varattno > 0) continue;
    if (column->varattno == 0) {
      throw pg::Error(ERRCODE_FEATURE_NOT_SUPPORTED,
                      "copilot_guard: a whole row with replaced columns cannot be used together with a system column; "
                      "list the columns instead");
    }
    if (!moved.contains(column->varattno)) {
      const char* name = NameStr(SystemAttributeDefinition(column->varattno)->attname);
      add_output(entry->subquery,
                 pg::call([&] { return &makeVar(1, column->varattno, column->vartype, -1, InvalidOid, 0)->xpr; }),
                 name);
      pg::call([&] { entry->eref->colnames = lappend(entry->eref->colnames, makeString(pstrdup(name))); });
      moved[column->varattno] = static_cast<AttrNumber>(list_length(entry->subquery->targetList));
    }
    column->varattno = column->varattnosyn = moved[column->varattno];
  }
}

void replace_in_entry(analysis::Facts& facts, Query* level, int number, const rules::Replacements* used) {
  auto* entry = const_cast<RangeTblEntry*>(pg::numbered<RangeTblEntry>(level->rtable, number));
  const Oid relation = pg::relation_of(entry);
  if (!OidIsValid(relation) || !facts.relation(relation).traits.has_replacements) return;
  const std::vector<Replacement>& replacements = analysis::replacements_of(facts, relation);
  // The server's own record of the columns that the query names.
  Bitmapset*& named = pg::selected_columns(level, entry);
  const bool whole_row = bms_is_member(bit_of(0), named);
  const auto is_named = [&](int column) { return whole_row || bms_is_member(bit_of(column), named); };
  const auto is_used = [&](AttrNumber column) { return used != nullptr && used->has(relation, column); };
  bool names_restricted = false;
  for (int column = 1; column <= std::ssize(replacements); ++column) {
    names_restricted = names_restricted || (replacements[column - 1].treatment != Treatment::open && is_named(column));
  }
  if (!names_restricted) return;
  if (std::ssize(replacements) != list_length(entry->eref->colnames))
    throw std::logic_error("a relation changed under its lock");

  const bool names_system_column = bms_next_member(named, -1) < bit_of(0);
  Bitmapset* needs_grant = nullptr;
  for (int column = FirstLowInvalidHeapAttributeNumber + 1; column <= std::ssize(replacements); ++column) {
    const Replacement* replacement = column > 0 ? &replacements[column - 1] : nullptr;
    const bool is_read = replacement != nullptr ? is_named(column) && !replacement->column.name.empty() &&
                                                      replacement->treatment != Treatment::hide
                                                : column < 0 && bms_is_member(bit_of(column), named);
    if (is_read) needs_grant = pg::call([&] { return bms_add_member(needs_grant, bit_of(column)); });
  }
  named = needs_grant;

  Query* wrapper = wrap(level, number, entry);
  for (AttrNumber column = 1; const Replacement& replacement : replacements) {
    add_output(wrapper, output_for(column, replacement, is_used(column)), replacement.column.name.c_str());
    ++column;
  }
  if (names_system_column) pass_system_columns(level, number, entry);
}

}  // namespace

Expr* token_of(Var* column, const Replacement& replacement) {
  const Datum class_name = pg::text_datum(pg::transcode_from_utf8(replacement.class_name));
  const Oid collation = replacement.column.collation;
  return pg::call([&] {
    Expr* value = replacement.base_type == BPCHAROID ? call_of(F_TEXT_BPCHAR, TEXTOID, collation,
                                                               as_type(&column->xpr, BPCHAROID, -1, collation), nullptr)
                                                     : as_type(&column->xpr, TEXTOID, -1, collation);
    return call_of(replacement.function, TEXTOID, collation, value, &class_name);
  });
}

bool must_not_be_parallel(Query* replaced) {
  bool gathers_array = false;
  pg::walk_tree(replaced, [&](Node* node, bool) {
    const auto* aggregate = NODE_AS(Aggref, node);
    gathers_array = gathers_array || (aggregate != nullptr && aggregate->aggfnoid == F_ARRAY_AGG_ANYNONARRAY);
    return !gathers_array;
  });
  return gathers_array;
}

void replace_columns(analysis::Facts& facts, Query* rewritten, const rules::Replacements* used) {
  std::vector<Query*> levels;
  std::set<const void*> views;
  pg::walk_tree(rewritten, [&](Node* node, bool in_policy) {
    if (in_policy || views.contains(node)) return false;
    if (IsA(node, Query)) levels.push_back(reinterpret_cast<Query*>(node));
    if (const auto* entry = NODE_AS(RangeTblEntry, node); entry != nullptr && OidIsValid(pg::relation_of(entry)))
      views.insert(entry->subquery);
    return true;
  });
  for (Query* level : levels) {
    for (int number = 1; number <= list_length(level->rtable); ++number) replace_in_entry(facts, level, number, used);
  }
}

}  // namespace copilot_guard::rewrite
