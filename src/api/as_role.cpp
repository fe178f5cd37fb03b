#include "api/as_role.hpp"

#include "pg/catalog.hpp"
#include "session/guard.hpp"

extern "C" {
#include "utils/lsyscache.h"
}

namespace copilot_guard::api {

void require_right_to_become(Oid role) {
  const char* name = pg::call([&] { return GetUserNameFromId(role, false); });
  if (role == GetUserId()) return;
  const session::Guard* guard = session::active_guard();
  if (guard ? role == guard->role : pg::may_set_role(GetUserId(), role)) return;
  throw pg::Error(ERRCODE_INSUFFICIENT_PRIVILEGE,
                  "copilot_guard: permission denied to ask about role " + rules::in_quotes(name),
                  "Asking about another role needs the right to SET ROLE to it.");
}

AsRole::AsRole(Oid role) {
  require_right_to_become(role);
  GetUserIdAndSecContext(&caller_, &security_context_);
  SetUserIdAndSecContext(role, security_context_ | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
}

AsRole::~AsRole() {
  SetUserIdAndSecContext(caller_, security_context_);
}

}  // namespace copilot_guard::api
