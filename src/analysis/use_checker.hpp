// Works out each value of a query from the inside out, and notes each use that needs more than the value can give.
// replaced_uses.cpp has the clauses, and replaced_expressions.cpp the expressions.
#pragma once

#include <map>

#include "analysis/replaced_uses.hpp"
#include "analysis/tracer.hpp"

namespace copilot_guard::analysis {

class UseChecker {
 public:
  using Value = ReplacedValue;
  using Form = Value::Form;
  using Row = std::vector<Value>;

  UseChecker(Facts& facts, ReplacedUses& uses) : facts_(facts), uses_(uses) {}
  void check_statement(const Query* query);

 private:
  // Clauses
  const Row& outputs_of(const Scope& scope);
  const Row& outputs_of_cte(const Scope& owner, const CommonTableExpr* cte);
  Row outputs_of_set_operation(const Scope& scope, const Node* node, const List* types);
  Value column_of(const Scope& scope, int entry_number, AttrNumber number);
  const Row& values_of(const Scope& scope, const RangeTblEntry* entry);
  void check_sources(const Scope& scope);
  void check_keys(const Scope& scope, const Row& targets);
  void check_order(const List* keys, const List* targets, const Row& values, const Query* query);

  // Expressions
  Value value_of(const Scope& scope, const void* expression);
  Value value_of_call(const Scope& scope, Oid function, const List* arguments);
  Value value_of_aggregate(const Scope& scope, const Aggref* aggregate);
  Value value_of_subquery(const Scope& scope, const SubLink* link);
  Value value_of_choice(const Scope& scope, const Node* choice);
  Value relabelled(Value value, Oid from, Oid to);
  Value elements_of(const Scope& scope, const Node* array);
  Value compare(Oid function, Value left, const Value& right);

  // What a use needs
  void need_real(const Value& value, const std::string& use);
  void need_equality(const Value& value, const std::string& use);

  Facts& facts_;
  ReplacedUses& uses_;
  std::map<const void*, Row> known_;  // by Query, CommonTableExpr or entry
  std::vector<const void*> known_in_order_;
  std::map<const CommonTableExpr*, Row> recursing_;
  const Row* subquery_outputs_ = nullptr;  // for the parameters of an IN or a row comparison
};

}  // namespace copilot_guard::analysis
