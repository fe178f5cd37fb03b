#include "rules/usage.hpp"

#include <set>

#include "pg/nodes.hpp"

extern "C" {
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
}

namespace copilot_guard::rules {
namespace {

using pg::each;
using pg::numbered;

struct Scope {
  const Query* query;
  const Scope* outer;
  bool in_view = false;

  Scope inner(const void* subquery, bool is_view = false) const {
    return {static_cast<const Query*>(subquery), this, in_view || is_view};
  }

  const Scope& levels_up(Index levels) const {
    const Scope* scope = this;
    for (; levels > 0 && scope != nullptr; --levels) scope = scope->outer;
    if (scope == nullptr) throw std::out_of_range("a parse tree refers to a missing query level");
    return *scope;
  }
  const RangeTblEntry* entry(int number) const { return numbered<RangeTblEntry>(query->rtable, number); }
};

bool is_bare_reference(const TargetEntry* target) {
  return IsA(pg::without_relabeling(target->expr), Var);
}

bool affects_other_outputs(const TargetEntry* target) {
  auto* expression = reinterpret_cast<Node*>(target->expr);
  return target->ressortgroupref != 0 || target->resjunk ||
         pg::call([&] { return expression_returns_set(expression) || contain_volatile_functions(expression); });
}

// Works from the outside in. Running a query level uses its clauses; a bare column in its select list is followed only
// once something consumes that output. Each output is followed once, so the work is linear in the size of the tree.
class Tracer final : pg::ExpressionVisitor {
 public:
  // An output that nothing consumes may still be computed, and an error in it can quote its input.
  // The last mode goes into the views of a rewritten tree, and lists those of their outputs that need not be computed.
  enum class UnconsumedOutputs { count, ignore, list_in_views };

  Tracer(UnconsumedOutputs unconsumed, Usage& usage) : unconsumed_(unconsumed), usage_(usage) {}

  void run(const Scope& scope) {
    if (scope.outer != nullptr) pg::check_interrupts_and_stack();
    const Query* query = scope.query;
    if (query->commandType != CMD_SELECT || query->hasModifyingCTE) usage_.writes = true;
    if (query->rowMarks != NIL) usage_.locks_rows = true;
    for (const auto* cte : each<CommonTableExpr>(query->cteList)) run_cte(scope, cte);
    for (const auto* entry : each<RangeTblEntry>(query->rtable)) run_entry(scope, entry);
    const FromExpr* from = query->jointree;
    if (from != nullptr) {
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
    if (unconsumed_ == UnconsumedOutputs::ignore) return run_row_order(scope);
    for (const auto* window : each<WindowClause>(query->windowClause)) evaluate_frame(scope, window);
    for (const auto* target : each<TargetEntry>(query->targetList)) {
      if (target->ressortgroupref == 0 && is_bare_reference(target)) continue;
      usage_.computes = true;
      if (scope.in_view && !affects_other_outputs(target)) {
        optional_outputs_.push_back(target);
      } else {
        consume(scope, target);
      }
    }
  }

  void consume_all(const Scope& scope) {
    for (const auto* target : each<TargetEntry>(scope.query->targetList)) {
      if (!target->resjunk) consume(scope, target);
    }
  }

  void consume(const Scope& scope, int output) {
    const List* targets = scope.query->targetList;
    // 0 is the whole row. A number past the end is an output of a write.
    if (output < 1 || output > list_length(targets)) return consume_all(scope);
    consume(scope, numbered<TargetEntry>(targets, output));
  }

  void evaluate(const Scope& scope, const void* expression) {
    if (expression == nullptr) return;
    const Scope* const interrupted = std::exchange(scope_, &scope);
    pg::walk_expression(expression, *this);
    scope_ = interrupted;
  }

  std::vector<const TargetEntry*> unconsumed_view_outputs() {
    std::erase_if(optional_outputs_, [&](const TargetEntry* target) { return followed_.contains({target, 0}); });
    return std::move(optional_outputs_);
  }

 private:
  Oid leaf_relation(const RangeTblEntry* entry) const {
    const bool enters = unconsumed_ == UnconsumedOutputs::list_in_views && entry->rtekind == RTE_SUBQUERY;
    return enters ? InvalidOid : pg::relation_of(entry);
  }

  bool first_time(const void* node, int column = 0) { return followed_.emplace(node, column).second; }

  void consume(const Scope& scope, const TargetEntry* target) {
    // A plain column of a table ends the trail at once, so it is not worth remembering.
    const auto* column = NODE_AS(Var, target->expr);
    const bool ends_here =
        column != nullptr && column->varlevelsup == 0 && scope.entry(column->varno)->rtekind == RTE_RELATION;
    if (!ends_here && !first_time(target)) return;
    if (scope.query->setOperations == nullptr) return evaluate(scope, target->expr);
    consume_branches(scope, scope.query->setOperations, target->resno);
  }

  void consume_keys(const Scope& scope, const List* keys) {
    for (const auto* key : each<SortGroupClause>(keys)) {
      for (const auto* target : each<TargetEntry>(scope.query->targetList)) {
        if (target->ressortgroupref == key->tleSortGroupRef) consume(scope, target);
      }
    }
  }

  void run_row_order(const Scope& scope) {
    for (const List* keys : {scope.query->groupClause, scope.query->distinctClause, scope.query->sortClause}) {
      consume_keys(scope, keys);
    }
  }

  void evaluate_frame(const Scope& scope, const WindowClause* window) {
    if (!first_time(window)) return;
    consume_keys(scope, window->partitionClause);
    consume_keys(scope, window->orderClause);
    evaluate(scope, window->startOffset);
    evaluate(scope, window->endOffset);
  }

  void run_cte(const Scope& scope, const CommonTableExpr* cte) {
    const Scope inner = scope.inner(cte->ctequery);
    run(inner);
    consume_search_keys(inner, cte);
  }

  // SEARCH and CYCLE compare these columns, and add columns that are made from them.
  void consume_search_keys(const Scope& inner, const CommonTableExpr* cte) {
    if (cte->search_clause != nullptr) consume_named(inner, cte, cte->search_clause->search_col_list);
    if (cte->cycle_clause != nullptr) consume_named(inner, cte, cte->cycle_clause->cycle_col_list);
  }

  void consume_named(const Scope& scope, const CommonTableExpr* cte, const List* names) {
    int output = 0;
    for (const auto* name : each<Node>(cte->ctecolnames)) {
      ++output;
      if (pg::call([&] { return list_member(names, name); })) consume(scope, output);
    }
  }

  void run_entry(const Scope& scope, const RangeTblEntry* entry) {
    const List* renamed = NIL;
    if (const Oid relation = leaf_relation(entry); OidIsValid(relation)) {
      usage_.relations.push_back(relation);
      if (entry->tablesample != nullptr) usage_.calls.push_back({entry->tablesample->tsmhandler, nullptr});
      evaluate(scope, entry->tablesample);
    } else if (entry->rtekind == RTE_SUBQUERY) {
      run(scope.inner(entry->subquery, OidIsValid(pg::relation_of(entry))));
    } else if (entry->rtekind == RTE_FUNCTION || entry->rtekind == RTE_TABLEFUNC || entry->rtekind == RTE_VALUES) {
      evaluate_row_source(scope, entry);
    } else if (entry->rtekind != RTE_RELATION && entry->rtekind != RTE_CTE && entry->rtekind != RTE_RESULT &&
               !pg::renames_expressions(entry, &renamed)) {
      usage_.has_unknown_node = true;
    }
  }

  void evaluate_row_source(const Scope& scope, const RangeTblEntry* entry) {
    if (!first_time(entry)) return;
    evaluate(scope, entry->functions);
    evaluate(scope, entry->tablefunc);
    evaluate(scope, entry->values_lists);
  }

  // All but UNION ALL compare whole rows, and a column whose type changes on the way passes through a cast.
  void run_set_operation(const Scope& scope, const Node* node) {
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

  static bool needs_cast(const Scope& scope, const Node* branch, int output, Oid result_type) {
    const auto* operation = NODE_AS(SetOperationStmt, branch);
    const auto* target =
        operation != nullptr ? nullptr : numbered<TargetEntry>(leaf(scope, branch)->targetList, output);
    return pg::call([&] {
      const Oid type = target != nullptr ? exprType(reinterpret_cast<const Node*>(target->expr))
                                         : list_nth_oid(operation->colTypes, output - 1);
      return type != result_type && !IsBinaryCoercible(type, result_type);
    });
  }

  static const Query* leaf(const Scope& scope, const Node* branch) {
    return scope.entry(reinterpret_cast<const RangeTblRef*>(branch)->rtindex)->subquery;
  }

  void consume_branches(const Scope& scope, const Node* branch, int output) {
    pg::check_interrupts_and_stack();
    const auto* operation = NODE_AS(SetOperationStmt, branch);
    if (operation == nullptr) return consume(scope.inner(leaf(scope, branch)), output);
    if (!first_time(operation, output)) return;
    consume_branches(scope, operation->larg, output);
    consume_branches(scope, operation->rarg, output);
  }

  void follow(const Var* column) {
    const Scope& scope = scope_->levels_up(column->varlevelsup);
    const RangeTblEntry* entry = scope.entry(static_cast<int>(column->varno));
    if (const Oid relation = leaf_relation(entry); OidIsValid(relation)) {
      usage_.columns.push_back({relation, column->varattno});
      return;
    }
    pg::check_interrupts_and_stack();
    const List* renamed = NIL;
    if (entry->rtekind == RTE_SUBQUERY) {
      consume(scope.inner(entry->subquery, OidIsValid(pg::relation_of(entry))), column->varattno);
    } else if (entry->rtekind == RTE_CTE) {
      follow_cte(scope.levels_up(entry->ctelevelsup), entry->ctename, column->varattno);
    } else if (pg::renames_expressions(entry, &renamed)) {
      if (!first_time(entry, column->varattno)) return;
      evaluate(scope,
               column->varattno > 0 ? static_cast<const void*>(numbered<Node>(renamed, column->varattno)) : renamed);
    } else if (entry->rtekind == RTE_FUNCTION || entry->rtekind == RTE_TABLEFUNC || entry->rtekind == RTE_VALUES) {
      evaluate_row_source(scope, entry);
    } else {
      usage_.has_unknown_node = true;
    }
  }

  void follow_cte(const Scope& owner, const char* name, int output) {
    for (const auto* cte : each<CommonTableExpr>(owner.query->cteList)) {
      if (strcmp(cte->ctename, name) != 0) continue;
      const Scope inner = owner.inner(cte->ctequery);
      const bool is_added = output > list_length(cte->ctecolnames);
      return is_added ? consume_search_keys(inner, cte) : consume(inner, output);
    }
    usage_.has_unknown_node = true;
  }

  void on_node(const Node* node) override {
    if (const auto* column = NODE_AS(Var, node)) {
      follow(column);
    } else if (const auto* link = NODE_AS(SubLink, node)) {
      const Scope inner = scope_->inner(link->subselect);
      run(inner);
      if (link->subLinkType != EXISTS_SUBLINK) consume_all(inner);
    } else if (const auto* function = NODE_AS(WindowFunc, node)) {
      for (const auto* window : each<WindowClause>(scope_->query->windowClause)) {
        if (window->winref == function->winref) evaluate_frame(*scope_, window);
      }
    }
  }

  void on_call(Oid function, const Node* node) override { usage_.calls.push_back({function, node}); }
  void on_unknown(const Node* /*node*/) override { usage_.has_unknown_node = true; }

  const UnconsumedOutputs unconsumed_;
  Usage& usage_;
  const Scope* scope_ = nullptr;
  std::vector<const TargetEntry*> optional_outputs_;
  std::set<std::pair<const void*, int>> followed_;
};

}  // namespace

void trace_statement(const Query* query, Usage& usage) {
  usage.relations.clear();
  usage.columns.clear();
  usage.calls.clear();
  usage.computes = usage.writes = usage.locks_rows = usage.has_unknown_node = false;
  Tracer tracer(Tracer::UnconsumedOutputs::count, usage);
  const Scope top{query, nullptr};
  tracer.run(top);
  tracer.consume_all(top);
}

Usage usage_of_statement(const Query* query) {
  Usage usage;
  trace_statement(query, usage);
  return usage;
}

Usage usage_of_output(const Query* query, AttrNumber output) {
  Usage usage;
  Tracer(Tracer::UnconsumedOutputs::count, usage).consume({query, nullptr}, output);
  return usage;
}

Usage usage_of_row_choice(const Query* query) {
  Usage usage;
  Tracer(Tracer::UnconsumedOutputs::ignore, usage).run({query, nullptr});
  return usage;
}

void blank_unread_view_outputs(Query* rewritten) {
  Usage usage;
  Tracer tracer(Tracer::UnconsumedOutputs::list_in_views, usage);
  const Scope top{rewritten, nullptr};
  tracer.run(top);
  tracer.consume_all(top);
  for (const TargetEntry* target : tracer.unconsumed_view_outputs()) {
    pg::call([&] {
      const auto* value = reinterpret_cast<const Node*>(target->expr);
      const_cast<TargetEntry*>(target)->expr =
          reinterpret_cast<Expr*>(makeNullConst(exprType(value), exprTypmod(value), exprCollation(value)));
    });
  }
}

Usage usage_of_expression(const Node* expression, Oid table) {
  RangeTblEntry entry{};
  entry.rtekind = RTE_RELATION;
  entry.relid = table;
  Query query{};
  query.rtable = pg::call([&] { return lappend(NIL, &entry); });
  Usage usage;
  Tracer(Tracer::UnconsumedOutputs::count, usage).evaluate({&query, nullptr}, expression);
  return usage;
}

}  // namespace copilot_guard::rules
