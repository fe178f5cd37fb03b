// The verdict on each function.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "pg/boundary.hpp"
#include "policy/policy.hpp"
#include "rules/violation.hpp"

namespace copilot_guard::rules {

struct FunctionProfile {
  enum class Role { ordinary, reads_setting, writes_setting, describes_catalog };

  std::string name;  // schema.name
  std::optional<Violation> refusal;
  Role role = Role::ordinary;
  bool is_user_function = false;
  bool is_volatile = false;
  bool trusted = false;
  // Its body is SQL or another language that can run SQL.
  bool has_body = false;
  bool is_event_trigger = false;
  // Set if one of its outputs is secret: the catalog view that offers the others.
  const char* use_instead = nullptr;
};

class FunctionRules {
 public:
  explicit FunctionRules(const policy::Policy& policy) : policy_(policy) {}

  const FunctionProfile& profile(Oid function) {
    const auto known = profiles_.find(function);
    return known != profiles_.end() ? known->second : learn(function);
  }

  // Whether the function's result may hold data that it reads from tables itself.
  bool may_read_tables(Oid function);

 private:
  const FunctionProfile& learn(Oid function);
  FunctionProfile build_profile(Oid function);

  const policy::Policy& policy_;
  std::unordered_map<Oid, FunctionProfile> profiles_;
};

}  // namespace copilot_guard::rules
