// Comparison, statistics, sort clauses and escaping.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "cli/compare/compare.hpp"
#include "cli/compare/sort_clauses.hpp"
#include "cli/compare/values.hpp"
#include "cli/escape.hpp"
#include "cli/report/statistics.hpp"

namespace copilot_guard::cli {
namespace {

constexpr TypeOid int4 = 23;
constexpr TypeOid float8 = 701;
constexpr TypeOid interval = 1186;
constexpr TypeOid numeric = 1700;

Table table_of(TypeOid type, const std::vector<Row>& rows) {
  return {std::vector<Column>(rows.at(0).size(), {"", type}), rows};
}

bool matches(const Table& gold, const Table& model, const CompareOptions& options = {}) {
  return compare(gold, model, options).grade == Grade::correct;
}

TEST(Compare, NeedsWholeRowsToMatchAndNotOnlyColumns) {
  EXPECT_FALSE(matches(table_of(int4, {{"1", "3"}, {"2", "4"}}), table_of(int4, {{"1", "4"}, {"2", "3"}})));
  EXPECT_FALSE(matches(table_of(int4, {{"1"}, {"1"}, {"2"}}), table_of(int4, {{"1"}, {"2"}, {"2"}})));
  EXPECT_FALSE(matches(table_of(int4, {{"1", "1"}}), table_of(int4, {{"1", "2", "3"}}), {.allow_extra_columns = true}));
}

TEST(Compare, FindsAnyShuffleOfRowsAndLookAlikeColumns) {
  std::mt19937 random(1);
  for (int round = 0; round < 50; ++round) {
    std::vector<Row> rows(12, Row(14));
    for (Row& row : rows) std::ranges::generate(row, [&] { return std::to_string(random() % 2); });
    const Table gold = table_of(int4, rows);
    for (Row& row : rows) std::shuffle(row.begin(), row.end(), std::mt19937(round));
    std::shuffle(rows.begin(), rows.end(), random);
    EXPECT_TRUE(matches(gold, table_of(int4, rows)));
    rows[0][0] = rows[0][0] == "0" ? "1" : "0";
    EXPECT_FALSE(matches(gold, table_of(int4, rows)));
  }
}

TEST(Compare, DoesNotTryEveryOrderOfEqualColumns) {
  Row row(60, std::nullopt);
  const Table gold = table_of(int4, {row});
  row.back() = "1";
  EXPECT_FALSE(matches(gold, table_of(int4, {row})));
}

TEST(Compare, AppliesToleranceOnlyToFloats) {
  EXPECT_TRUE(matches(table_of(numeric, {{"1.0000005"}}), table_of(float8, {{"1"}})));
  EXPECT_FALSE(matches(table_of(numeric, {{"1.0000005"}}), table_of(int4, {{"1"}})));
  EXPECT_TRUE(matches(table_of(float8, {{"1e+20"}}), table_of(float8, {{"1.0000000001e+20"}})));
  EXPECT_FALSE(matches(table_of(float8, {{"Infinity"}}), table_of(float8, {{"1e+308"}})));
  EXPECT_FALSE(matches(table_of(numeric, {{"100"}}), table_of(numeric, {{"1.00"}})));
}

TEST(Compare, PairsCloseRowsThatSortApart) {
  EXPECT_TRUE(
      matches(table_of(float8, {{"1", "5"}, {"1.0000001", "2"}}), table_of(float8, {{"1.0000001", "5"}, {"1", "2"}})));
}

TEST(Difference, GoesByPositionWhenOrdered) {
  const Table gold = table_of(int4, {{"1"}, {"2"}, {"3"}});
  const Table model = table_of(int4, {{"1"}, {"3"}});
  EXPECT_EQ(difference(gold, model, {}).only_in_gold, std::vector<std::size_t>{1});
  EXPECT_EQ(difference(gold, model, {.ordered = true}).only_in_gold, (std::vector<std::size_t>{1, 2}));
}

TEST(Values, IntervalsAreDurations) {
  const auto duration = [](const char* text) { return decode(text, interval).identity; };
  EXPECT_EQ(duration("1 year 2 mons"), duration("425 days"));
  EXPECT_EQ(duration("-1 days +23:59:58.5"), duration("-00:00:01.5"));
  EXPECT_NE(duration("00:00:00.5"), duration("00:00:00.000005"));
  EXPECT_NE(duration("infinity"), duration("-infinity"));
}

TEST(Statistics, WilsonAndMcNemar) {
  EXPECT_NEAR(wilson_interval(8, 10).low, 0.490157, 1e-6);
  EXPECT_NEAR(wilson_interval(8, 10).high, 0.943319, 1e-6);
  EXPECT_EQ(wilson_interval(0, 7).low, 0);
  EXPECT_EQ(wilson_interval(7, 7).high, 1);
  EXPECT_EQ(wilson_interval(0, 0).high, 1);
  EXPECT_DOUBLE_EQ(mcnemar_p_value(9, 1), 22.0 / 1024);
  EXPECT_EQ(mcnemar_p_value(4, 4), 1);
  EXPECT_EQ(mcnemar_p_value(0, 0), 1);
}

TEST(SortClauses, SkipQuotesCommentsAndBrackets) {
  const std::string first = R"(SELECT $q$ order by $q$, E'\' order by', "order by" /* /* */ order by */ )"
                            "FROM t ORDER BY f(a, t.limit) DESC";
  const std::string rest = ", b";
  const std::vector<SortClause> clauses = find_sort_clauses(first + rest + " -- ,\nLIMIT 1;");
  ASSERT_EQ(clauses.size(), 1U);
  EXPECT_EQ(clauses[0].first_key_end, first.size());
  EXPECT_EQ(clauses[0].end, first.size() + rest.size());
  EXPECT_TRUE(clauses[0].cuts_rows && clauses[0].outermost);
}

TEST(Escape, KeepsTextFromActing) {
  EXPECT_EQ(terminal_text("a\n\x1b[0m\xc2\x9b\xe2\x80\xaeé\xff"), R"(a \u001b[0m\u009b\u202eé)");
  EXPECT_EQ(xml_text("<a b=\"&\">\x01"), R"(&lt;a b=&quot;&amp;&quot;&gt;\u0001)");
  EXPECT_EQ(markdown_text(" <b>\\|`x`\n\n![i](http://e) *_a_* @all "),
            R"(&lt;b&gt;\\\|'x' !\[i\](http\://e) \*\_a\_\* @&#8203;all)");
  EXPECT_EQ(markdown_text("public.order_items, canary a-1@b.test"), "public.order_items, canary a-1@b.test");
}

}  // namespace
}  // namespace copilot_guard::cli
