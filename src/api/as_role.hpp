// For functions that answer a question about a role other than the caller.
#pragma once

#include "pg/boundary.hpp"

namespace copilot_guard::api {

// Throws unless the caller is the role or may become it. A guarded session can become no other role.
void require_right_to_become(Oid role);

// While this lives, names resolve and privileges are checked as for the role, and nothing can change the role again.
class AsRole {
 public:
  explicit AsRole(Oid role);
  ~AsRole();
  AsRole(const AsRole&) = delete;
  AsRole& operator=(const AsRole&) = delete;

 private:
  Oid caller_ = InvalidOid;
  int security_context_ = 0;
};

}  // namespace copilot_guard::api
