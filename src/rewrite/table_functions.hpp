// Inlines SQL functions in FROM ahead of the planner, with the planner's own code. So the body that the rules see is
// the very tree that is planned, whatever is replaced or renamed meanwhile.
#pragma once

#include <functional>

#include "pg/server.hpp"

extern "C" {
#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"
}

namespace copilot_guard::rewrite {

class TableFunctionInliner {
 public:
  // `parameters` are those that the planner will get, or null.
  explicit TableFunctionInliner(ParamListInfo parameters) : parameters_(parameters) {}

  // The call that an entry of a range table consists of, or null.
  static const FuncExpr* lone_call(const Node* node);

  // Puts the body in the entry's place if the server would, and `accept` agrees. `accept` may edit the body.
  void try_inlining(const Query* whole, RangeTblEntry* entry, const std::function<bool(Query* body)>& accept);

  // The planner would have made these of the calls that are gone.
  int adjusted(int cursor_options) const {
    return was_parallel_unsafe_ ? cursor_options & ~CURSOR_OPT_PARALLEL_OK : cursor_options;
  }
  void add_dependencies(PlannedStmt* plan) const {
    if (planner_ != nullptr) copy_dependencies(plan);
  }

 private:
  void copy_dependencies(PlannedStmt* plan) const;

  ParamListInfo parameters_;
  PlannerInfo* planner_ = nullptr;
  bool was_parallel_unsafe_ = false;
};

}  // namespace copilot_guard::rewrite
