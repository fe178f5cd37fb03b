#include <gtest/gtest.h>

#include "text/rules.hpp"

namespace copilot_guard::text {
namespace {

TEST(Rules, AreFoundByTheirOwnNameAlone) {
  for (int number = 0; number <= static_cast<int>(Rule::memory_limit); ++number) {
    const auto rule = static_cast<Rule>(number);
    EXPECT_EQ(rule_named(name_of(rule)), rule);
    EXPECT_TRUE(is_refusal_sqlstate(sqlstate_of(rule)));
  }
  EXPECT_EQ(rule_named("row"), std::nullopt);
  EXPECT_FALSE(is_refusal_sqlstate("P0001"));
}

TEST(Rules, TellBudgetsFromProhibitions) {
  for (const char* name : {"query_too_expensive", "row_cap", "rate_limit", "timeout", "memory_limit"}) {
    EXPECT_TRUE(is_budget(rule_named(name).value())) << name;
  }
  for (const char* name : {"write_statement", "canary", "sensitive_content"}) {
    EXPECT_FALSE(is_budget(rule_named(name).value())) << name;
  }
}

}  // namespace
}  // namespace copilot_guard::text
