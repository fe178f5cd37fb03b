// Reading the server's parse trees from C++, the same way on every version.
#pragma once

#include <functional>
#include <iterator>
#include <stdexcept>

#include "pg/boundary.hpp"

extern "C" {
#include "nodes/params.h"
}

// A callback for the server's tree walkers, which have no prototype for it before 16.
#if PG_VERSION_NUM >= 160000
#define WALKER(function) (function)
#else
#define WALKER(function) reinterpret_cast<bool (*)()>(reinterpret_cast<void (*)()>(function))
#endif

namespace copilot_guard::pg {

// A List of pointers as a range: for (const TargetEntry* entry : pg::each<TargetEntry>(list)).
template <typename Element>
class each {
 public:
  struct Iterator {
    const ListCell* cell;
    int left;
    Element* operator*() const { return static_cast<Element*>(cell->ptr_value); }
    void operator++() { ++cell, --left; }
    bool operator==(std::default_sentinel_t /*end*/) const { return left == 0; }
  };

  explicit each(const List* list) : list_(list) {}
  Iterator begin() const { return list_ != nullptr ? Iterator{list_->elements, list_->length} : Iterator{}; }
  std::default_sentinel_t end() const { return {}; }

 private:
  const List* list_;
};

// The node as the given type, or null if it is something else.
#define NODE_AS(type, node) (copilot_guard::pg::node_with_tag<type>(node, T_##type))
template <typename Type>
const Type* node_with_tag(const void* node, NodeTag tag) {
  return node != nullptr && nodeTag(node) == tag ? static_cast<const Type*>(node) : nullptr;
}

[[noreturn, gnu::cold]] void throw_missing_entry();

// The element at a position counted from 1, as range table indexes and column numbers are.
template <typename Element>
[[gnu::always_inline]] inline const Element* numbered(const List* list, int number) {
  if (number < 1 || number > list_length(list)) throw_missing_entry();
  return static_cast<const Element*>(list_nth(list, number - 1));
}

// The expression under any casts that change nothing at run time.
const Node* without_relabeling(const void* expression);

class ExpressionVisitor {
 public:
  virtual void on_column(const Var* column) = 0;
  // For any other node. Returns whether to go on to the node's operands.
  virtual bool on_node(const Node* node) = 0;
  virtual void on_call(Oid function, const Node* node) = 0;
  virtual void on_unknown(const Node* node) = 0;

 protected:
  ~ExpressionVisitor() = default;
};

// Shows the visitor the columns, subqueries and window functions of an expression, and every function it calls.
// Subqueries are not entered.
void walk_expression(const void* expression, ExpressionVisitor& visitor);

// Shows `visit` every node of a rewritten query, each before those below it, so that it may replace them. `in_policy`
// says that the node belongs to a row security policy. `visit` returns whether to go below the node.
void walk_tree(const Query* query, const std::function<bool(Node* node, bool in_policy)>& visit);

// What stands directly below an expression, but for a subquery.
void for_each_operand(const Node* node, const std::function<void(const Node* operand)>& visit);

// The functions that this one node calls.
void for_each_call_of(const Node* node, const std::function<void(Oid function)>& visit);

// The table or view that an entry reads, also when the rewriter has replaced a view with its query. Else InvalidOid.
Oid relation_of(const RangeTblEntry* entry);

// The columns of the entry's table or view on which the server will check privileges.
Bitmapset*& selected_columns(const Query* query, RangeTblEntry* entry);

// For an entry that moves to another query's range table. Plain C.
void move_permissions(const Query* from, Query* to, RangeTblEntry* entry);

// For an entry that only renames expressions of its own query level (a join, a grouping step): those expressions.
bool renames_expressions(const RangeTblEntry* entry, const List** expressions);

// Whether a raw statement is INSERT, UPDATE, DELETE or MERGE.
bool is_data_change(const Node* statement);

// Parse analysis of a raw statement, which is left as it is. The $n parameters have the types named, or those that
// their use implies.
const Query* analyze(const Node* statement, const char* source, const List* type_names = NIL);

// The same, with names and parameters resolved by `setup`.
const Query* analyze(const RawStmt* statement, const char* source, ParserSetupHook setup, void* setup_argument);

}  // namespace copilot_guard::pg
