#include "fuzzer.hpp"
#include "policy/policy.hpp"
#include "text/unicode.hpp"

using namespace copilot_guard::policy;

void fuzz(std::string_view input) {
  const std::string_view label = take(input);
  std::string merged;
  try {
    parse_policy(label).allows_function("pg_catalog", label);
    merged = merge_policy_json(label, input.empty() ? "{}" : input);
    parse_policy(merged);
  } catch (const InvalidPolicy&) {
    return;  // the one way to refuse a label
  }
  require(copilot_guard::text::is_ascii(merged), "a stored label is ASCII");
  const std::string effective = effective_policy_json(merged);
  require(parse_policy(effective).max_rows == parse_policy(merged).max_rows, "the effective policy reads back");
}
