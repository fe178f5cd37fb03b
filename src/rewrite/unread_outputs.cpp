#include "rewrite/unread_outputs.hpp"

#include "analysis/usage.hpp"

extern "C" {
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
}

namespace copilot_guard::rewrite {

void blank_unread_view_outputs(Query* rewritten) {
  for (const TargetEntry* target : analysis::unread_view_outputs(rewritten)) {
    pg::call([&] {
      const auto* value = reinterpret_cast<const Node*>(target->expr);
      const_cast<TargetEntry*>(target)->expr =
          reinterpret_cast<Expr*>(makeNullConst(exprType(value), exprTypmod(value), exprCollation(value)));
    });
  }
}

}  // namespace copilot_guard::rewrite
