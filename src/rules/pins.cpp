#include "rules/pins.hpp"

#include "analysis/statement_parts.hpp"
#include "pg/encoding.hpp"
#include "rules/settings.hpp"

namespace copilot_guard::rules {
namespace {

Violation refused_pin(const std::string& reason) {
  return {Rule::setting_not_allowed, "copilot_guard.pin",
          "pin " + reason + ". Only the app calls it; send the query without it"};
}

}  // namespace

Violation pin_required(const std::string& setting) {
  return {Rule::pin_required, setting,
          "the app has not pinned " + in_quotes(setting) +
              ", and SQL cannot; send one SELECT query, without COMMIT or ROLLBACK, and if that fails too, give up"};
}

Violation pin_is_not_alone() {
  return refused_pin("must be sent alone, as SELECT copilot_guard.pin(key, values)");
}

std::optional<Violation> judge_pin_call(const PinCall& call) {
  if (!call.has_right_key) return refused_pin("was not given this role's key");
  if (!call.is_first) return refused_pin("has been called in this transaction already");
  if (!call.in_explicit_transaction) return refused_pin("lasts for one transaction, so it must follow BEGIN");
  return std::nullopt;
}

std::optional<Violation> judge_pinned_name(const policy::Policy& policy, const std::string& setting) {
  if (is_pinned_setting(policy, setting)) return std::nullopt;
  return refused_pin("cannot set " + in_quotes(pg::clip(setting, NAMEDATALEN * 2)) +
                     ", which is not among the role's pinned_settings");
}

std::optional<Violation> judge_prepare_beside_key(const PrepareStmt* prepare) {
  if (!analysis::takes_parameters(prepare)) return std::nullopt;
  return Violation{Rule::statement_not_allowed, "PREPARE",
                   "this role cannot PREPARE a statement with parameters; send a SELECT query that holds the values"};
}

}  // namespace copilot_guard::rules
