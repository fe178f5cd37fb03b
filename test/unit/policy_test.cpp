#include "policy/policy.hpp"

#include <gtest/gtest.h>

namespace copilot_guard::policy {
namespace {

std::string complaint_about(std::string_view json) {
  try {
    parse_policy(json);
  } catch (const InvalidPolicy& error) {
    return error.what();
  }
  return "";
}

TEST(Policy, MissingKeysTakeTheirDefaultsAndNullIsOff) {
  const Policy policy = parse_policy("\xEF\xBB\xBF{\r\n\"max_rows\": 2e2, \"max_temp_mb\": null}\r\n");
  EXPECT_EQ(policy.max_rows, 200);
  EXPECT_EQ(policy.max_temp_mb, std::nullopt);
  EXPECT_EQ(policy.queries_per_minute, 600);
  EXPECT_FALSE(policy.observe);
}

TEST(Policy, EachFaultIsNamed) {
  const std::pair<std::string, std::string> faults[] = {
      {R"({"max_rows": 1.5})", "\"max_rows\" must be a whole number"},
      {R"({"max_rows": 1e30})", "\"max_rows\" must be a whole number"},
      {R"({"max_rows": 1e999})", "too large"},
      {R"({"max_rows": 1, "max_rows": 2})", "given twice"},
      {R"({"max_memory_mb": 1})", "from 8"},
      {R"({"max_cost": true})", "\"max_cost\""},
      {R"({"mode": null})", "\"mode\""},
      {R"json({"deny_functions": ["md5(text)"]})json", "md5(text)"},
      {R"({"pinned_settings": ["app tenant"]})", "app tenant"},
      {std::string(9000, '['), "nested too deeply"},
      {R"({"strict_pins": "yes"})", "true or false"},
      {R"({"readable": ["public.orders"]})", "an object like"},
      {R"({"readable": {"orders": "*"}})", "schema.table or schema.*"},
      {R"({"readable": {"public.order_*": "*"}})", "order_*"},
      {R"({"readable": {"public.orders": "id"}})", "a list of columns"},
      {R"({"readable": {"public.orders": ["*"]}})", "a list of columns"},
      {R"({"readable": {"public.orders": ["\"id"]}})", "a list of columns"},
      {R"({"readable": {"public.orders": [], "public.orders": "*"}})", "given twice"},
      {std::string(1100000, ' '), "1 MiB"},
  };
  for (const auto& [json, cause] : faults) EXPECT_NE(complaint_about(json).find(cause), std::string::npos) << cause;
}

TEST(Policy, NamesAreReadAsInSql) {
  const Policy policy = parse_policy(R"({"deny_relations": ["Sales.Orders", "\"a.b\".\"C\"\"d\""]})");
  EXPECT_TRUE(policy.denies_relation("sales", "orders"));
  EXPECT_TRUE(policy.denies_relation("sales", "Orders"));
  EXPECT_TRUE(policy.denies_relation("a.b", "C\"d"));
  EXPECT_FALSE(policy.denies_relation("a.b", "c\"d"));
  EXPECT_FALSE(policy.denies_relation("public", "orders"));
}

TEST(Policy, AMergeIsStoredAsAscii) {
  EXPECT_EQ(
      merge_policy_json(R"({"max_rows": 1, "mode": "observe"})", R"({"max_rows": null, "deny_functions": ["é"]})"),
      R"({"deny_functions":["\u00e9"],"max_rows":null,"mode":"observe"})");
}

}  // namespace
}  // namespace copilot_guard::policy
