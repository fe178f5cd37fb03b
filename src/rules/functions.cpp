#include "rules/functions.hpp"

namespace copilot_guard::rules {
namespace {

using analysis::Objection;

const char* reason_for(Objection objection) {
  switch (objection) {
    case Objection::denied:
      return "the policy denies it";
    case Objection::unnamed_data:
      return "it reaches data or state that the query does not name";
    case Objection::untrusted_language:
      return "it is written in an untrusted language";
    case Objection::owners_rights:
      return "it runs with its owner's rights";
    default:
      return "it can have side effects";
  }
}

}  // namespace

std::optional<Violation> judge_function(const analysis::FunctionProfile& function) {
  if (function.objection == Objection::none) return std::nullopt;
  if (function.objection == Objection::dropped) {
    return Violation{Rule::function_not_allowed, "", "a function of the query was just dropped; send the query again"};
  }
  std::string message = "function " + in_quotes(function.culprit) + " is not allowed, because " +
                        reason_for(function.objection) + "; rewrite the query without it";
  if (function.objection == Objection::declared_volatile) {
    message += ". If it only reads, its owner can declare it STABLE, or a superuser can allow it";
  }
  return Violation{
      Rule::function_not_allowed, function.culprit_in_schema, message, {}, function.objects_to_declaration()};
}

}  // namespace copilot_guard::rules
