// Whether a function's body would let it be declared STABLE. In doubt it would not, as the app calls it too.
#include <cstring>

#include "analysis/function_body.hpp"
#include "api/as_role.hpp"
#include "pg/datum.hpp"

extern "C" {
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/guc.h"
}

namespace copilot_guard::api {
namespace {

bool is_stable(const Query* statement) {
  if (statement->commandType != CMD_SELECT || statement->hasModifyingCTE) return false;
  return pg::call([&] {
    // Views and row security can call functions and lock rows too, at any depth.
    auto* copy = static_cast<Query*>(copyObjectImpl(statement));
    AcquireRewriteLocks(copy, true, false);
    auto* rewritten = reinterpret_cast<Node*>(QueryRewrite(copy));
    return !contain_volatile_functions(rewritten) && std::strstr(nodeToString(rewritten), "{ROWMARKCLAUSE") == nullptr;
  });
}

bool only_reads(Oid function, Oid role, const char* search_path) {
  bool stable = true;
  const ErrorData* error = pg::attempt([&] {
    // Reading a constant can run a domain's check, which must not get the auditor's rights.
    const AsRole as_role(role);
    pg::call([&] {
      set_config_option("search_path", search_path, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
    });
    analysis::read_function_body(function, nullptr,
                                 {[&](const Query* statement) { stable = stable && is_stable(statement); },
                                  [&](const std::string& /*reason*/) { stable = false; }});
  });
  return error == nullptr && stable;
}

}  // namespace
}  // namespace copilot_guard::api

COPILOT_GUARD_FUNCTION(copilot_guard_only_reads) {
  using namespace copilot_guard;
  return BoolGetDatum(api::only_reads(PG_GETARG_OID(0), PG_GETARG_OID(1), pg::text_of(PG_GETARG_DATUM(2))));
}
