#include "analysis/replaced_uses.hpp"

#include <algorithm>

#include "analysis/use_checker.hpp"

extern "C" {
#include "nodes/nodeFuncs.h"
}

namespace copilot_guard::analysis {
namespace {

using pg::each;
using pg::numbered;
using Value = UseChecker::Value;
using Row = UseChecker::Row;

std::size_t position_of(const SortGroupClause* key, const List* targets) {
  std::size_t position = 0;
  for (const auto* target : each<TargetEntry>(targets)) {
    if (target->ressortgroupref == key->tleSortGroupRef) return position;
    ++position;
  }
  pg::throw_missing_entry();
}

bool has_key(const List* keys, const SortGroupClause* wanted) {
  for (const auto* key : each<SortGroupClause>(keys)) {
    if (key->tleSortGroupRef == wanted->tleSortGroupRef) return true;
  }
  return false;
}

const CommonTableExpr* cte_named(const Scope& owner, const char* name) {
  for (const auto* cte : each<CommonTableExpr>(owner.query->cteList)) {
    if (strcmp(cte->ctename, name) == 0) return cte;
  }
  pg::throw_missing_entry();
}

const Scope& scope_above(const Scope& scope, Index levels) {
  const Scope* above = scope.levels_up(levels);
  if (above == nullptr) pg::throw_missing_entry();
  return *above;
}

bool is_same(const Value& one, const Value& other) {
  return one.form == other.form && one.kind == other.kind && one.keeps_nulls == other.keeps_nulls &&
         one.columns.size() == other.columns.size() && one.literals.size() == other.literals.size();
}

}  // namespace

void UseChecker::need_real(const Value& value, const std::string& use) {
  if (!value.is_replaced()) return;
  for (const Value::Column& column : value.columns) {
    if (Value::of_column(column).is_replaced()) uses_.wrong.emplace(std::pair(column.relation, column.number), use);
  }
}

void UseChecker::need_equality(const Value& value, const std::string& use) {
  if (value.form != Form::token) return need_real(value, use);
  const auto column =
      std::ranges::find_if(value.columns, [](const auto& one) { return Value::of_column(one).is_replaced(); });
  for (const Node* literal : value.literals) uses_.tokens.push_back({literal, *column});
}

void UseChecker::check_statement(const Query* query) {
  const Row& outputs = outputs_of({query});
  Value all;
  for (AttrNumber number = 1; const Value& output : outputs) {
    all.take_in(output);
    if (std::ranges::any_of(output.columns, [](const auto& column) { return column.replacement->replaces(); })) {
      uses_.replaced_outputs.push_back(number);
    }
    ++number;
  }
  all.drop_repeats();
  std::map<const RangeTblEntry*, std::ptrdiff_t> shown;
  for (const Value::Column& column : all.columns) ++shown[column.entry];
  // A model takes NULL for "none on record", unless it has asked for everything.
  for (const Value::Column& column : all.columns) {
    if (column.replacement->treatment != policy::Treatment::hide || column.replacement->is_string) continue;
    const auto exists = [](const ColumnLineage& other) { return !other.name.empty(); };
    if (shown[column.entry] < std::ranges::count_if(facts_.relation(column.relation).columns, exists)) {
      need_real(Value::of_column(column), "without all the other columns of its relation");
    }
  }
}

const Row& UseChecker::outputs_of(const Scope& scope) {
  const Query* query = scope.query;
  if (const auto known = known_.find(query); known != known_.end()) return known->second;
  pg::check_interrupts_and_stack();
  check_sources(scope);
  Row targets;
  if (query->setOperations != nullptr) {
    targets = outputs_of_set_operation(scope, query->setOperations, NIL);
  } else {
    for (const auto* target : each<TargetEntry>(query->targetList)) targets.push_back(value_of(scope, target->expr));
  }
  for (Value& target : targets) target.drop_repeats();
  check_keys(scope, targets);
  while (!targets.empty() && numbered<TargetEntry>(query->targetList, std::ssize(targets))->resjunk) targets.pop_back();
  known_in_order_.push_back(query);
  return known_[query] = std::move(targets);
}

void UseChecker::check_sources(const Scope& scope) {
  const Query* query = scope.query;
  for (const auto* cte : each<CommonTableExpr>(query->cteList)) outputs_of_cte(scope, cte);
  for (const auto* entry : each<RangeTblEntry>(query->rtable)) {
    if (entry->rtekind == RTE_SUBQUERY && !OidIsValid(pg::relation_of(entry))) outputs_of(scope.inner(entry->subquery));
    if (entry->rtekind == RTE_VALUES) values_of(scope, entry);
    for (const void* arguments :
         std::initializer_list<const void*>{entry->functions, entry->tablefunc, entry->tablesample}) {
      need_real(value_of(scope, arguments), "as an argument in FROM");
    }
  }
  for (const void* clause :
       std::initializer_list<const void*>{query->jointree, query->havingQual, query->limitOffset, query->limitCount}) {
    need_real(value_of(scope, clause), "in a condition");
  }
}

void UseChecker::check_keys(const Scope& scope, const Row& targets) {
  const Query* query = scope.query;
  const auto value_for = [&](const SortGroupClause* key) -> const Value& {
    return targets.at(position_of(key, query->targetList));
  };
  for (const auto* key : each<SortGroupClause>(query->groupClause)) {
    // Grouping by a primary key lets a query show the other columns, which differ once a mask merges groups.
    if (value_for(key).form != Form::masked || query->constraintDeps != NIL)
      need_equality(value_for(key), "in GROUP BY");
  }
  for (const auto* key : each<SortGroupClause>(query->distinctClause)) need_equality(value_for(key), "in DISTINCT");
  for (const auto* window : each<WindowClause>(query->windowClause)) {
    for (const auto* key : each<SortGroupClause>(window->partitionClause))
      need_equality(value_for(key), "in PARTITION BY");
    // Even among ties, the order decides the numbers that a window gives.
    for (const auto* key : each<SortGroupClause>(window->orderClause))
      need_real(value_for(key), "as a window's sort key");
    for (const Node* offset : {window->startOffset, window->endOffset})
      need_real(value_of(scope, offset), "in a window's frame");
  }
  check_order(query->sortClause, query->targetList, targets, query);
}

// `query` is null for the order of an aggregate's input.
void UseChecker::check_order(const List* keys, const List* targets, const Row& values, const Query* query) {
  const bool picks_rows = query != nullptr && (query->limitCount != nullptr || query->limitOffset != nullptr);
  bool only_breaks_ties = false;
  bool groups_are_ordered = false;
  for (const auto* key : each<SortGroupClause>(keys)) {
    const Value& value = values.at(position_of(key, targets));
    // The keys of DISTINCT ON order the groups. Those after them pick the row of each.
    const bool names_group = query != nullptr && query->hasDistinctOn && has_key(query->distinctClause, key);
    if (value.form == Form::real) (names_group ? groups_are_ordered : only_breaks_ties) = true;
    const bool is_right = value.form == Form::token
                              ? (names_group ? groups_are_ordered || !picks_rows : only_breaks_ties)
                              : value.form == Form::masked && query != nullptr && !picks_rows &&
                                    !query->hasDistinctOn && has_key(query->groupClause, key);
    if (!is_right) need_real(value, "as a sort key");
  }
}

Row UseChecker::outputs_of_set_operation(const Scope& scope, const Node* node, const List* types) {
  pg::check_interrupts_and_stack();
  const auto* operation = NODE_AS(SetOperationStmt, node);
  const Query* leaf = operation == nullptr ? scope.entry(NODE_AS(RangeTblRef, node)->rtindex)->subquery : nullptr;
  Row row = leaf != nullptr ? outputs_of(scope.inner(leaf))
                            : outputs_of_set_operation(scope, operation->larg, operation->colTypes);
  const Row right = leaf != nullptr ? Row{} : outputs_of_set_operation(scope, operation->rarg, operation->colTypes);
  for (int index = 0; index < std::ssize(row); ++index) {
    Value& value = row[index];
    if (leaf == nullptr) {
      value.or_else(right.at(index));
      if (operation->op != SETOP_UNION || !operation->all)
        need_equality(value, "in a set operation that compares rows");
    }
    if (types == NIL) continue;
    const Oid own_type = leaf == nullptr ? list_nth_oid(operation->colTypes, index) : pg::call([&] {
      return exprType(reinterpret_cast<const Node*>(numbered<TargetEntry>(leaf->targetList, index + 1)->expr));
    });
    value = relabelled(std::move(value), own_type, list_nth_oid(types, index));
  }
  return row;
}

// A recursive one is worked out again until its outputs stay as they are.
const Row& UseChecker::outputs_of_cte(const Scope& owner, const CommonTableExpr* cte) {
  if (const auto known = known_.find(cte); known != known_.end()) return known->second;
  if (const auto guess = recursing_.find(cte); guess != recursing_.end()) return guess->second;
  const Scope inner = owner.inner(cte->ctequery);
  Row& row = recursing_[cte] = Row(list_length(cte->ctecolnames), Value::null());
  for (bool settled = false; !settled;) {
    const std::size_t known_before = known_in_order_.size();
    Row next = outputs_of(inner);
    for (std::size_t index = 0; index < next.size(); ++index) {
      next[index].or_else(row.at(index));
      next[index].drop_repeats();
    }
    settled = !cte->cterecursive || std::ranges::equal(next, row, is_same);
    row = std::move(next);
    for (; !settled && known_in_order_.size() > known_before; known_in_order_.pop_back())
      known_.erase(known_in_order_.back());
  }
  for (std::size_t index = 0; const auto* name : each<Node>(cte->ctecolnames)) {
    const Value& value = row.at(index++);
    const auto is_in = [&](const List* names) { return pg::call([&] { return list_member(names, name); }); };
    // Both add a column that is made from the values.
    if (cte->search_clause != nullptr && is_in(cte->search_clause->search_col_list)) need_real(value, "in SEARCH");
    if (cte->cycle_clause != nullptr && is_in(cte->cycle_clause->cycle_col_list)) need_real(value, "in CYCLE");
  }
  known_in_order_.push_back(cte);
  return known_[cte] = std::move(recursing_.extract(cte).mapped());
}

// Empty but for VALUES. What a function in FROM gives is real, as its arguments must be.
const Row& UseChecker::values_of(const Scope& scope, const RangeTblEntry* entry) {
  if (const auto known = known_.find(entry); known != known_.end()) return known->second;
  Row row;
  for (const auto* values : each<List>(entry->values_lists)) {
    row.resize(list_length(values), Value::null());
    for (int number = 1; Value & column : row) column.or_else(value_of(scope, numbered<Node>(values, number++)));
  }
  known_in_order_.push_back(entry);
  return known_[entry] = std::move(row);
}

// Number 0 is the whole row.
Value UseChecker::column_of(const Scope& scope, int entry_number, AttrNumber number) {
  const RangeTblEntry* entry = scope.entry(entry_number);
  const auto pick = [&](std::size_t count, const auto& value_at) {
    if (number != 0) return number > 0 && static_cast<std::size_t>(number) <= count ? value_at(number) : Value{};
    Value whole;
    for (std::size_t part = 1; part <= count; ++part) whole.take_in(value_at(static_cast<AttrNumber>(part)));
    whole.keeps_nulls = true;
    return whole;
  };
  const auto pick_from = [&](const Row& row) {
    return pick(row.size(), [&](AttrNumber part) { return row[part - 1]; });
  };
  const List* renamed = NIL;
  if (const Oid relation = pg::relation_of(entry); OidIsValid(relation)) {
    const std::vector<Replacement>& replacements = replacements_of(facts_, relation);
    return pick(replacements.size(), [&](AttrNumber part) {
      const Replacement& replacement = replacements[part - 1];
      return replacement.column.name.empty() ? Value{} : Value::of_column({entry, relation, part, &replacement});
    });
  }
  if (entry->rtekind == RTE_SUBQUERY) return pick_from(outputs_of(scope.inner(entry->subquery)));
  if (entry->rtekind == RTE_CTE) {
    const Scope& owner = scope_above(scope, entry->ctelevelsup);
    return pick_from(outputs_of_cte(owner, cte_named(owner, entry->ctename)));
  }
  if (pg::renames_expressions(entry, &renamed)) {
    return pick(list_length(renamed), [&](AttrNumber part) { return value_of(scope, numbered<Node>(renamed, part)); });
  }
  return pick_from(values_of(scope, entry));
}

ReplacedUses uses_of_replacements(Facts& facts, const Query* query) {
  ReplacedUses uses;
  UseChecker(facts, uses).check_statement(query);
  return uses;
}

}  // namespace copilot_guard::analysis
