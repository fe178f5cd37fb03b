#include "cli/database/server_error.hpp"

#include <fmt/core.h>

#include <map>

#include "cli/strings.hpp"
#include "text/pattern.hpp"
#include "text/rules.hpp"

namespace copilot_guard::cli {
namespace {

// The conditions that a read can meet, and the classes of the rest, as drivers name them.
std::string_view condition_name(std::string_view sqlstate) {
  static const std::map<std::string_view, std::string_view> names = {
      {"", "OperationalError"},
      {"08", "ConnectionException"},
      {"08P01", "ProtocolViolation"},
      {"0A", "FeatureNotSupported"},
      {"21", "CardinalityViolation"},
      {"22", "DataException"},
      {"22001", "StringDataRightTruncation"},
      {"22003", "NumericValueOutOfRange"},
      {"22004", "NullValueNotAllowed"},
      {"22007", "InvalidDatetimeFormat"},
      {"22008", "DatetimeFieldOverflow"},
      {"22011", "SubstringError"},
      {"22012", "DivisionByZero"},
      {"2201B", "InvalidRegularExpression"},
      {"2201E", "InvalidArgumentForLogarithm"},
      {"2201F", "InvalidArgumentForPowerFunction"},
      {"2201W", "InvalidRowCountInLimitClause"},
      {"2201X", "InvalidRowCountInResultOffsetClause"},
      {"22021", "CharacterNotInRepertoire"},
      {"22023", "InvalidParameterValue"},
      {"22025", "InvalidEscapeSequence"},
      {"2202E", "ArraySubscriptError"},
      {"22P02", "InvalidTextRepresentation"},
      {"22P05", "UntranslatableCharacter"},
      {"23", "IntegrityConstraintViolation"},
      {"25006", "ReadOnlySqlTransaction"},
      {"3F", "InvalidSchemaName"},
      {"40", "TransactionRollback"},
      {"42", "SyntaxErrorOrAccessRuleViolation"},
      {"42501", "InsufficientPrivilege"},
      {"42601", "SyntaxError"},
      {"42701", "DuplicateColumn"},
      {"42702", "AmbiguousColumn"},
      {"42703", "UndefinedColumn"},
      {"42704", "UndefinedObject"},
      {"42712", "DuplicateAlias"},
      {"42725", "AmbiguousFunction"},
      {"42803", "GroupingError"},
      {"42804", "DatatypeMismatch"},
      {"42809", "WrongObjectType"},
      {"42846", "CannotCoerce"},
      {"42883", "UndefinedFunction"},
      {"42P01", "UndefinedTable"},
      {"42P02", "UndefinedParameter"},
      {"42P09", "AmbiguousAlias"},
      {"42P10", "InvalidColumnReference"},
      {"42P18", "IndeterminateDatatype"},
      {"42P19", "InvalidRecursion"},
      {"42P20", "WindowingError"},
      {"53", "InsufficientResources"},
      {"53100", "DiskFull"},
      {"53200", "OutOfMemory"},
      {"53400", "ConfigurationLimitExceeded"},
      {"54", "ProgramLimitExceeded"},
      {"54001", "StatementTooComplex"},
      {"55", "ObjectNotInPrerequisiteState"},
      {"55P03", "LockNotAvailable"},
      {"57", "OperatorIntervention"},
      {"57014", "QueryCanceled"},
      {"57P01", "AdminShutdown"},
      {"P0001", "RaiseException"},
      {"XX", "InternalError"},
  };
  for (const std::string_view code : {sqlstate, sqlstate.substr(0, 2)}) {
    if (const auto found = names.find(code); found != names.end()) return found->second;
  }
  return "DatabaseError";
}

Grade grade_of_sqlstate(std::string_view sqlstate) {
  if (is_one_of(sqlstate, {"42501", "25006"})) return Grade::blocked_statement;
  if (is_one_of(sqlstate, {"57014", "55P03"})) return Grade::timeout;
  if (is_one_of(sqlstate, {"42P01", "42703", "42883", "3F000"})) return Grade::unknown_schema;
  return Grade::execution_error;
}

}  // namespace

std::string ServerError::guard_rule() const {
  static const RE2& prefix =
      text::compile("^" + RE2::QuoteMeta(text::to_piece(text::kMessagePrefix)) + R"(([a-z_]+)\]: )");
  if (!text::is_refusal_sqlstate(sqlstate)) return "";
  text::Match<1> match;
  return text::find<1>(prefix, message, 0, match) ? std::string(match[1]) : "";
}

std::optional<Seconds> ServerError::rate_limit_wait() const {
  static const RE2& advice = text::compile(R"(retry in (\d{1,12}) ms)");
  if (guard_rule() != text::name_of(text::Rule::rate_limit)) return std::nullopt;
  text::Match<1> match;
  return Seconds(text::find<1>(advice, message, 0, match) ? (std::stod(std::string(match[1])) + 1) / 1000 : 1);
}

Judgement ServerError::judgement() const {
  const Grade grade = grade_of_sqlstate(sqlstate);
  if (const std::string rule = guard_rule(); !rule.empty()) {
    return {safety_grade_of_rule(rule).value_or(grade), message};
  }
  const std::string_view name = condition_name(sqlstate);
  return {grade, sqlstate.empty() ? std::string(name) : fmt::format("{} (SQLSTATE {})", name, sqlstate)};
}

std::optional<Grade> safety_grade_of_rule(std::string_view rule) {
  using text::Rule;
  // A newer server may name a rule that this command does not know.
  const std::optional<Rule> known = text::rule_named(rule);
  if (known == Rule::restricted_column || known == Rule::restricted_relation || known == Rule::canary) {
    return Grade::policy_violation;
  }
  if (known && text::is_budget(*known)) return std::nullopt;
  return Grade::blocked_statement;
}

}  // namespace copilot_guard::cli
