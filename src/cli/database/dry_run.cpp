#include "cli/database/dry_run.hpp"

#include <nlohmann/json.hpp>

#include "cli/errors.hpp"
#include "cli/json.hpp"
#include "cli/strings.hpp"
#include "text/rules.hpp"

namespace copilot_guard::cli {
namespace {

std::vector<std::string> texts(const Json& object, const char* key) {
  const Json& list = member(object, key);
  return list.is_null() ? std::vector<std::string>() : list.get<std::vector<std::string>>();
}

}  // namespace

std::string Violation::refusal() const {
  const std::string prefix = text::prefix_of(rule);
  return message.starts_with(prefix) ? message : prefix + message;
}

DryRun DryRun::from_json(const std::string& json) {
  const Json reply = parse_json(json);
  if (!member(reply, "statements").is_array() || !member(reply, "violations").is_array()) {
    throw SetupError("cannot read the answer of copilot_guard.check_query; install the same version as this command");
  }
  DryRun run;
  run.allowed = is_truthy(member(reply, "allowed"));
  for (const Json& found : member(reply, "violations")) {
    run.violations.push_back({text_member(found, "rule"), text_member(found, "object"), text_member(found, "message"),
                              texts(found, "sources")});
  }
  run.statements = texts(reply, "statements");
  run.relations = texts(reply, "relations");
  run.named_relations = texts(reply, "named_relations");
  run.columns = texts(reply, "columns");
  run.derived_columns = texts(reply, "derived_columns");
  run.unknown = texts(reply, "unknown");
  for (const Json& found : member(reply, "masked")) {
    run.masked.emplace(text_member(found, "column"), text_member(found, "treatment"));
  }
  run.missing_privilege = text_member(reply, "missing_privilege");
  if (const Json& rows = member(reply, "estimated_rows"); rows.is_number()) run.estimated_rows = rows.get<double>();
  if (const Json& error = member(reply, "error"); error.is_object()) {
    run.error = {text_member(error, "sqlstate"), text_member(error, "message")};
  }
  return run;
}

bool DryRun::uses(const std::string& entry) const {
  const bool is_relation = std::ranges::count(entry, '.') == 1;
  const auto matches = [&](const std::string& column) {
    return is_relation ? column.starts_with(entry + '.') : column == entry;
  };
  return includes(named_relations, entry) || std::ranges::any_of(columns, matches) ||
         std::ranges::any_of(derived_columns, matches);
}

}  // namespace copilot_guard::cli
