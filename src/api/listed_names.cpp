// The names in a policy's lists, taken apart for the audit to look up.
#include "pg/datum.hpp"
#include "pg/result_rows.hpp"
#include "pg/transcode.hpp"
#include "policy/labels.hpp"
#include "session/guard.hpp"

namespace copilot_guard::api {
namespace {

using NamePart = policy::ListedName::Part;

// What it may stand for in the catalogs, as written first. NULL for a part that is absent.
pg::Field spellings_of(const NamePart& part) {
  if (part.text.empty()) return std::nullopt;
  std::vector<std::string> spellings{pg::transcode_from_utf8(part.text)};
  if (const std::string lower = policy::ascii_lower(part.text); part.matches(lower) && lower != part.text) {
    spellings.push_back(pg::transcode_from_utf8(lower));
  }
  return pg::text_array_datum(spellings);
}

void list_names(FunctionCallInfo fcinfo, const policy::Policy& policy) {
  pg::ResultRows rows(fcinfo);
  const auto add = [&](const char* key, const NamePart& schema, const NamePart& name, const NamePart& column = {},
                       bool is_whole = true) {
    rows.add([&]() -> pg::Row {
      return {pg::text_datum(key), spellings_of(schema), spellings_of(name), spellings_of(column),
              BoolGetDatum(is_whole)};
    });
  };
  for (const auto& [key, list] :
       {std::pair("allow_functions", &policy.allow_functions), std::pair("deny_functions", &policy.deny_functions),
        std::pair("deny_relations", &policy.deny_relations)}) {
    for (const policy::ListedName& entry : *list) add(key, entry.schema.value_or(NamePart{}), entry.name);
  }
  if (!policy.readable) return;
  for (const auto& [lower_name, entry] : *policy.readable) {
    add("readable", entry.schema, entry.name, {}, !entry.columns);
    for (const NamePart& column : entry.columns.value_or(std::vector<NamePart>{})) {
      add("readable", entry.schema, entry.name, column);
    }
  }
}

}  // namespace
}  // namespace copilot_guard::api

COPILOT_GUARD_FUNCTION(copilot_guard_listed_names) {
  using namespace copilot_guard;
  api::list_names(fcinfo, session::guard_for(PG_GETARG_OID(0))->knowledge->policy);
  return 0;
}

COPILOT_GUARD_FUNCTION(copilot_guard_names_in_policy) {
  using namespace copilot_guard;
  api::list_names(fcinfo, policy::stored_policy(pg::json_of(PG_GETARG_DATUM(0))));
  return 0;
}
