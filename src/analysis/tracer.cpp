#include "analysis/tracer.hpp"

#include <algorithm>

extern "C" {
#include "catalog/pg_class.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/fmgroids.h"
}

namespace copilot_guard::analysis {
namespace {

using pg::each;
using pg::numbered;

bool is_bare_reference(const TargetEntry* target) {
  return IsA(target->expr, Var) || IsA(pg::without_relabeling(target->expr), Var);
}

bool returns_set(const Query* query, const TargetEntry* target) {
  return query->hasTargetSRFs &&
         pg::call([&] { return expression_returns_set(reinterpret_cast<Node*>(target->expr)); });
}

bool is_row_source(const RangeTblEntry* entry) {
  return entry->rtekind == RTE_FUNCTION || entry->rtekind == RTE_TABLEFUNC || entry->rtekind == RTE_VALUES;
}

bool makes_rows(const RangeTblEntry* entry) {
  return entry->rtekind == RTE_TABLEFUNC ||
         pg::call([&] { return expression_returns_set(reinterpret_cast<Node*>(entry->functions)); });
}

const Query* leaf(const Scope& scope, const Node* branch) {
  return scope.entry(reinterpret_cast<const RangeTblRef*>(branch)->rtindex)->subquery;
}

bool needs_cast(const Scope& scope, const Node* branch, int output, Oid result_type) {
  const auto* operation = NODE_AS(SetOperationStmt, branch);
  const auto* target = operation != nullptr ? nullptr : numbered<TargetEntry>(leaf(scope, branch)->targetList, output);
  return pg::call([&] {
    const Oid type = target != nullptr ? exprType(reinterpret_cast<const Node*>(target->expr))
                                       : list_nth_oid(operation->colTypes, output - 1);
    return type != result_type && !IsBinaryCoercible(type, result_type);
  });
}

// A column, or the one that a full join merges from two.
bool is_column_of_join(const Node* field) {
  const auto* merged = NODE_AS(CoalesceExpr, field);
  if (merged == nullptr) return IsA(pg::without_relabeling(field), Var);
  for (const auto* side : each<Node>(merged->args)) {
    if (!is_column_of_join(side)) return false;
  }
  return true;
}

// A row counts unless an outer join has left it out, whatever its values. A function in FROM is traced in any case.
bool is_whole_row(const void* argument) {
  const auto* target = NODE_AS(TargetEntry, argument);
  const void* value = target != nullptr ? target->expr : argument;
  if (const auto* column = NODE_AS(Var, value)) return column->varattno == 0;
  // From 18 on, the parser spells out the row of a join in a query that groups.
  const auto* row = NODE_AS(RowExpr, value);
  if (row == nullptr || row->row_format != COERCE_IMPLICIT_CAST) return false;
  for (const auto* field : each<Node>(row->args)) {
    if (!is_column_of_join(field)) return false;
  }
  return true;
}

}  // namespace

EVERY_STATEMENT void Tracer::run(const Scope& scope) {
  if (scope.outer != nullptr) pg::check_interrupts_and_stack();
  const Query* query = scope.query;
  if (query->commandType != CMD_SELECT || query->hasModifyingCTE) usage_.writes = true;
  if (query->rowMarks != NIL) usage_.locks_rows = true;
  for (const auto* cte : each<CommonTableExpr>(query->cteList)) {
    const Scope inner = scope.inner(cte->ctequery);
    run(inner);
    consume_search_keys(inner, cte);
  }
  for (const auto* entry : each<RangeTblEntry>(query->rtable)) run_entry(scope, entry);
  if (const FromExpr* from = query->jointree) {
    for (const auto* item : each<Node>(from->fromlist)) {
      if (!IsA(item, RangeTblRef)) evaluate(scope, item);
    }
    evaluate(scope, from->quals);
  }
  evaluate(scope, query->havingQual);
  evaluate(scope, query->limitOffset);
  evaluate(scope, query->limitCount);
  if (query->commandType != CMD_SELECT) evaluate(scope, query->returningList);
  if (query->setOperations != nullptr) run_set_operation(scope, query->setOperations);
  if (mode_ == Mode::row_choice || scope.in_view) return run_needed_outputs(scope);
  run_outputs(scope);
}

[[gnu::always_inline]] inline void Tracer::run_outputs(const Scope& scope) {
  for (const auto* window : each<WindowClause>(scope.query->windowClause)) evaluate_frame(scope, window);
  for (const auto* target : each<TargetEntry>(scope.query->targetList)) {
    if (target->ressortgroupref == 0 && is_bare_reference(target)) continue;
    usage_.computes = true;
    consume(scope, target);
  }
}

// A window counts only once its function is consumed.
void Tracer::run_needed_outputs(const Scope& scope) {
  const Query* query = scope.query;
  for (const List* keys : {query->groupClause, query->distinctClause, query->sortClause}) consume_keys(scope, keys);
  for (const auto* target : each<TargetEntry>(query->targetList)) {
    if (mode_ == Mode::into_views && returns_set(query, target)) {
      consume(scope, target);
    } else if (mode_ == Mode::into_views ? !is_bare_reference(target)
                                         : can_multiply(scope, true) && returns_set(query, target)) {
      notes().listed.push_back(target);
    }
    if (std::ranges::find(notes().singled_out, target) != notes().singled_out.end()) {
      Tracer(Mode::all_computed, *notes().usage_of_singled_out).consume(scope, target);
    }
  }
}

std::vector<const void*> Tracer::unconsumed_outputs() {
  std::vector<const void*> outputs = notes().listed;
  std::erase_if(outputs, [&](const void* target) { return notes().followed.contains({target, 0}); });
  return outputs;
}

void Tracer::add_multipliers(const Scope& scope, const std::vector<AttrNumber>& released, bool before_grouping,
                             Usage& usage) {
  Usage unwanted;
  Tracer finder(Mode::row_choice, unwanted);
  // An output can be traced only from within the levels around it, so they are run once more.
  Tracer follower(Mode::row_choice, unwanted);
  finder.top_ = follower.top_ = scope.query;
  finder.before_grouping_ = follower.before_grouping_ = before_grouping;
  finder.run(scope);
  for (const AttrNumber output : released) finder.consume(scope, output);
  follower.notes().singled_out = finder.unconsumed_outputs();
  follower.notes().usage_of_singled_out = &usage;
  if (!follower.notes().singled_out.empty()) follower.run(scope);
}

// Not inside a condition's subquery, nor where grouping or DISTINCT folds the rows again.
bool Tracer::can_multiply(const Scope& scope, bool from_select_list) const {
  if (top_ == nullptr || scope_ != nullptr) return false;
  for (const Scope* level = &scope;; level = level->outer, from_select_list = false) {
    const Query* query = level->query;
    if (query == top_ && before_grouping_) return !from_select_list;
    if (query->distinctClause != NIL && !query->hasWindowFuncs) return false;
    if (!from_select_list && (query->hasAggs || query->groupClause != NIL)) return false;
    if (query == top_) return true;
  }
}

EVERY_STATEMENT void Tracer::consume_all(const Scope& scope) {
  for (const auto* target : each<TargetEntry>(scope.query->targetList)) {
    if (!target->resjunk) consume(scope, target);
  }
}

void Tracer::consume(const Scope& scope, int output) {
  const List* targets = scope.query->targetList;
  // 0 is the whole row. A number past the end is an output of a write.
  if (output >= 1 && output <= list_length(targets)) return consume(scope, numbered<TargetEntry>(targets, output));
  usage_.transforms = true;
  consume_all(scope);
}

[[gnu::always_inline]] inline void Tracer::consume(const Scope& scope, const TargetEntry* target) {
  // A plain column of a table ends the trail at once, so it is not worth remembering.
  if (const auto* column = NODE_AS(Var, target->expr); column != nullptr && column->varlevelsup == 0) {
    const RangeTblEntry* entry = scope.entry(column->varno);
    if (entry->rtekind == RTE_RELATION) return add_use(usage_.columns, {entry->relid, column->varattno, entry});
  }
  follow_output(scope, target);
}

void Tracer::follow_output(const Scope& scope, const TargetEntry* target) {
  if (!first_time(target)) return;
  if (scope.query->setOperations == nullptr) return evaluate(scope, target->expr);
  consume_branches(scope, scope.query->setOperations, target->resno);
}

void Tracer::walk(const Scope& scope, const void* expression) {
  const Scope* const interrupted = std::exchange(scope_, &scope);
  pg::walk_expression(expression, *this);
  scope_ = interrupted;
}

[[gnu::always_inline]] inline Oid Tracer::leaf_relation(const RangeTblEntry* entry) const {
  if (entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_RELATION) return entry->relid;
  return mode_ == Mode::into_views && entry->rtekind == RTE_SUBQUERY ? InvalidOid : pg::relation_of(entry);
}

void Tracer::consume_keys(const Scope& scope, const List* keys) {
  for (const auto* key : each<SortGroupClause>(keys)) {
    for (const auto* target : each<TargetEntry>(scope.query->targetList)) {
      if (target->ressortgroupref == key->tleSortGroupRef) consume(scope, target);
    }
  }
}

void Tracer::evaluate_frame(const Scope& scope, const WindowClause* window) {
  if (!first_time(window)) return;
  consume_keys(scope, window->partitionClause);
  consume_keys(scope, window->orderClause);
  evaluate(scope, window->startOffset);
  evaluate(scope, window->endOffset);
}

// SEARCH and CYCLE compare these columns, and add columns that are made from them.
void Tracer::consume_search_keys(const Scope& inner, const CommonTableExpr* cte) {
  if (cte->search_clause != nullptr) consume_named(inner, cte, cte->search_clause->search_col_list);
  if (cte->cycle_clause != nullptr) consume_named(inner, cte, cte->cycle_clause->cycle_col_list);
}

void Tracer::consume_named(const Scope& scope, const CommonTableExpr* cte, const List* names) {
  int output = 0;
  for (const auto* name : each<Node>(cte->ctecolnames)) {
    ++output;
    if (pg::call([&] { return list_member(names, name); })) consume(scope, output);
  }
}

[[gnu::always_inline]] inline void Tracer::run_entry(const Scope& scope, const RangeTblEntry* entry) {
  const List* renamed = NIL;
  if (const Oid relation = leaf_relation(entry); OidIsValid(relation)) {
    add_use(usage_.relations, relation);
    if (entry->tablesample != nullptr) usage_.calls.push_back({entry->tablesample->tsmhandler, nullptr});
    evaluate(scope, entry->tablesample);
  } else if (entry->rtekind == RTE_SUBQUERY) {
    run(scope.inner(entry->subquery, OidIsValid(pg::relation_of(entry))));
  } else if (is_row_source(entry)) {
    const bool multiplies = mode_ == Mode::row_choice && can_multiply(scope, false) && makes_rows(entry);
    multiplies ? list_row_source(scope, entry) : evaluate_row_source(scope, entry);
  } else if (entry->rtekind != RTE_RELATION && entry->rtekind != RTE_CTE && entry->rtekind != RTE_RESULT &&
             !pg::renames_expressions(entry, &renamed)) {
    usage_.has_unknown_node = true;
  }
}

// Another tracer follows its arguments, so that it does not count as consumed here.
void Tracer::list_row_source(const Scope& scope, const RangeTblEntry* entry) {
  notes().listed.push_back(entry);
  const bool is_singled_out = std::ranges::find(notes().singled_out, entry) != notes().singled_out.end();
  Tracer(Mode::all_computed, is_singled_out ? *notes().usage_of_singled_out : usage_).evaluate_row_source(scope, entry);
}

void Tracer::evaluate_row_source(const Scope& scope, const RangeTblEntry* entry) {
  if (!first_time(entry)) return;
  usage_.transforms = true;
  evaluate(scope, entry->functions);
  evaluate(scope, entry->tablefunc);
  evaluate(scope, entry->values_lists);
}

// All but UNION ALL compare whole rows, and a column whose type changes on the way passes through a cast.
void Tracer::run_set_operation(const Scope& scope, const Node* node) {
  const auto* operation = NODE_AS(SetOperationStmt, node);
  if (operation == nullptr) return;
  pg::check_interrupts_and_stack();
  const bool compares = operation->op != SETOP_UNION || !operation->all;
  for (const Node* branch : {operation->larg, operation->rarg}) {
    run_set_operation(scope, branch);
    for (int output = 1; output <= list_length(operation->colTypes); ++output) {
      if (compares || needs_cast(scope, branch, output, list_nth_oid(operation->colTypes, output - 1))) {
        consume_branches(scope, branch, output);
      }
    }
  }
}

void Tracer::consume_branches(const Scope& scope, const Node* branch, int output) {
  pg::check_interrupts_and_stack();
  const auto* operation = NODE_AS(SetOperationStmt, branch);
  if (operation == nullptr) return consume(scope.inner(leaf(scope, branch)), output);
  if (!first_time(operation, output)) return;
  consume_branches(scope, operation->larg, output);
  consume_branches(scope, operation->rarg, output);
}

EVERY_STATEMENT void Tracer::on_column(const Var* column) {
  const RangeTblEntry* entry = column->varlevelsup == 0 ? scope_->entry(static_cast<int>(column->varno)) : nullptr;
  if (entry == nullptr || entry->rtekind != RTE_RELATION) return follow(column);
  add_use(usage_.columns, {entry->relid, column->varattno, entry});
}

[[gnu::noinline]] void Tracer::follow(const Var* column) {
  const Scope* scope = scope_->levels_up(column->varlevelsup);
  if (scope == nullptr) return;
  const RangeTblEntry* entry = scope->entry(static_cast<int>(column->varno));
  if (const Oid relation = leaf_relation(entry); OidIsValid(relation)) {
    return usage_.columns.push_back({relation, column->varattno, entry});
  }
  pg::check_interrupts_and_stack();
  const List* renamed = NIL;
  if (entry->rtekind == RTE_SUBQUERY) {
    consume(scope->inner(entry->subquery, OidIsValid(pg::relation_of(entry))), column->varattno);
  } else if (entry->rtekind == RTE_CTE) {
    follow_cte(scope->levels_up(entry->ctelevelsup), entry->ctename, column->varattno);
  } else if (pg::renames_expressions(entry, &renamed)) {
    if (!first_time(entry, column->varattno)) return;
    evaluate(*scope,
             column->varattno > 0 ? static_cast<const void*>(numbered<Node>(renamed, column->varattno)) : renamed);
  } else if (is_row_source(entry)) {
    evaluate_row_source(*scope, entry);
  } else {
    usage_.has_unknown_node = true;
  }
}

void Tracer::follow_cte(const Scope* owner, const char* name, int output) {
  for (const auto* cte : each<CommonTableExpr>(owner != nullptr ? owner->query->cteList : NIL)) {
    if (strcmp(cte->ctename, name) != 0) continue;
    const Scope inner = owner->inner(cte->ctequery);
    const bool is_added = output > list_length(cte->ctecolnames);
    usage_.transforms = usage_.transforms || is_added;
    return is_added ? consume_search_keys(inner, cte) : consume(inner, output);
  }
  usage_.has_unknown_node = true;
}

bool Tracer::on_node(const Node* node) {
  if (!IsA(node, RelabelType)) usage_.transforms = true;
  if (const auto* link = NODE_AS(SubLink, node)) {
    const Scope inner = scope_->inner(link->subselect);
    if (mode_ != Mode::values) run(inner);
    if (link->subLinkType != EXISTS_SUBLINK) consume_all(inner);
  } else if (const auto* aggregate = NODE_AS(Aggref, node)) {
    const Scope* level = mode_ == Mode::one_output ? scope_->levels_up(aggregate->agglevelsup) : nullptr;
    if (level != nullptr && first_time(level->query)) add_multipliers(*level, {}, true, usage_);
    if (aggregate->aggfnoid != F_COUNT_ANY || aggregate->aggdistinct != NIL || aggregate->aggorder != NIL ||
        !is_whole_row(linitial(aggregate->args))) {
      return true;
    }
    evaluate(*scope_, aggregate->aggfilter);
    return false;
  } else if (const auto* function = NODE_AS(WindowFunc, node)) {
    for (const auto* window : each<WindowClause>(scope_->query->windowClause)) {
      if (window->winref == function->winref) evaluate_frame(*scope_, window);
    }
    if (function->winfnoid != F_COUNT_ANY || !is_whole_row(linitial(function->args))) return true;
    evaluate(*scope_, function->aggfilter);
    return false;
  }
  return true;
}

// Here, so that the tracer is inlined into it.
EVERY_STATEMENT void trace_statement(const Query* query, Usage& usage) {
  usage.relations.clear();
  usage.columns.clear();
  usage.calls.clear();
  usage.computes = usage.writes = usage.locks_rows = usage.has_unknown_node = false;
  Tracer tracer(Tracer::Mode::all_computed, usage);
  const Scope top{query};
  tracer.run(top);
  tracer.consume_all(top);
}

}  // namespace copilot_guard::analysis
