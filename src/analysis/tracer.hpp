// Follows the columns of a query to the relations that they come from.
#pragma once

#include <memory>
#include <set>

#include "analysis/usage.hpp"
#include "pg/nodes.hpp"

namespace copilot_guard::analysis {

// One level of a query, with those around it.
struct Scope {
  const Query* query;
  const Scope* outer = nullptr;
  bool in_view = false;

  Scope inner(const void* subquery, bool is_view = false) const {
    return {static_cast<const Query*>(subquery), this, in_view || is_view};
  }

  // Null past the top, where the body of an inlined function has its arguments.
  const Scope* levels_up(Index levels) const {
    const Scope* scope = this;
    for (; levels > 0 && scope != nullptr; --levels) scope = scope->outer;
    return scope;
  }
  const RangeTblEntry* entry(int number) const { return pg::numbered<RangeTblEntry>(query->rtable, number); }
};

// push_back, with the growing kept out of the way of lists that nearly always have room.
template <typename Use>
[[gnu::flatten]] inline void add_use(std::vector<Use>& uses, Use use) {
  const auto grow = [](std::vector<Use> & full, Use more) __attribute__((noinline, cold)) {
    full.push_back(more);
  };
  if (std::to_address(uses.end()) == uses.data() + uses.capacity()) return grow(uses, use);
  uses.push_back(use);
}

// Works from the outside in. Running a query level uses its clauses; a bare column in its select list is followed only
// once something consumes that output. Each output is followed once, so the work is linear in the size of the tree.
class Tracer final : pg::ExpressionVisitor {
 public:
  enum class Mode {
    // An output that nothing consumes may still be computed, and an error in it can quote its input. So it counts.
    all_computed,
    // The same for one output. An aggregate depends on what multiplies its input, even if it names no column.
    one_output,
    // Only what decides the rows. Set-returning outputs and entries are listed.
    row_choice,
    // Goes into the views of a rewritten tree, and lists their computed outputs.
    into_views,
    // Only what a value is made from, and not what picks the rows of its subqueries.
    values,
  };

  Tracer(Mode mode, Usage& usage) : mode_(mode), usage_(usage) {}

  void run(const Scope& scope);
  void consume_all(const Scope& scope);
  void consume(const Scope& scope, int output);
  void evaluate(const Scope& scope, const void* expression) {
    if (expression != nullptr) walk(scope, expression);
  }

  // Those of the listed outputs that nothing has consumed.
  std::vector<const void*> unconsumed_outputs();

  // Adds to `usage` what the set-returning functions use that multiply the rows of a level, unless a clause or one of
  // the `released` outputs reads their results. `before_grouping` asks about the input of the level's aggregates.
  static void add_multipliers(const Scope& scope, const std::vector<AttrNumber>& released, bool before_grouping,
                              Usage& usage);

 private:
  void walk(const Scope& scope, const void* expression);
  Oid leaf_relation(const RangeTblEntry* entry) const;
  bool first_time(const void* node, int column = 0) { return notes().followed.emplace(node, column).second; }
  void run_outputs(const Scope& scope);
  void run_needed_outputs(const Scope& scope);
  void consume(const Scope& scope, const TargetEntry* target);
  void follow_output(const Scope& scope, const TargetEntry* target);
  void consume_keys(const Scope& scope, const List* keys);
  void evaluate_frame(const Scope& scope, const WindowClause* window);
  void consume_search_keys(const Scope& inner, const CommonTableExpr* cte);
  void consume_named(const Scope& scope, const CommonTableExpr* cte, const List* names);
  void run_entry(const Scope& scope, const RangeTblEntry* entry);
  void evaluate_row_source(const Scope& scope, const RangeTblEntry* entry);
  bool can_multiply(const Scope& scope, bool from_select_list) const;
  void list_row_source(const Scope& scope, const RangeTblEntry* entry);
  void run_set_operation(const Scope& scope, const Node* node);
  void consume_branches(const Scope& scope, const Node* branch, int output);
  void follow(const Var* column);
  void follow_cte(const Scope* owner, const char* name, int output);

  void on_column(const Var* column) override;
  bool on_node(const Node* node) override;
  EVERY_STATEMENT void on_call(Oid function, const Node* node) override { add_use(usage_.calls, {function, node}); }
  void on_unknown(const Node* /*node*/) override { usage_.has_unknown_node = true; }

  const Mode mode_;
  Usage& usage_;
  const Scope* scope_ = nullptr;  // of the expression being walked

  const Query* top_ = nullptr;  // whose rows are asked about
  bool before_grouping_ = false;

  // Most queries need none of it.
  struct Notes {
    std::set<std::pair<const void*, int>> followed;
    std::vector<const void*> listed;
    std::vector<const void*> singled_out;
    Usage* usage_of_singled_out = nullptr;
  };
  Notes& notes() { return *(notes_ ? notes_ : notes_ = std::make_unique<Notes>()); }
  std::unique_ptr<Notes> notes_;
};

}  // namespace copilot_guard::analysis
