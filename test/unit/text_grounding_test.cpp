#include <gtest/gtest.h>

#include "text/grounding.hpp"

namespace copilot_guard::text {
namespace {

using Figures = std::vector<std::string>;

// Each of `good` must trace to the result, and each of `bad` must be reported as written.
void expect_figures(std::string_view result, const Figures& good, const Figures& bad, std::string_view context = "") {
  for (const std::string& figure : good) {
    EXPECT_EQ(ungrounded_numbers("It was " + figure + ".", result, context), Figures{}) << figure;
  }
  for (const std::string& figure : bad) {
    EXPECT_EQ(ungrounded_numbers("It was " + figure + ".", result, context), Figures{figure});
  }
}

TEST(Grounding, TracesValuesAndAggregates) {
  for (const char* rows : {R"([{"c": "a", "n": 1200}, {"c": "b", "n": 500}, {"c": "c", "n": 300}])",
                           R"([["a", 1200], ["b", 500], ["c", 300]])", R"([1200, 500, 300])",
                           R"({"rows": [{"n": "1200.00"}, {"n": "$500.00"}, {"n": "300"}]})"}) {
    expect_figures(rows, {"1,200", "$1.2k", "3", "three", "2,000", "666.67", "667", "60%", "25 percent", "0.15", "2nd"},
                   {"1,300", "$1.3k", "4", "four", "2,001", "666.5", "61%", "3%", "60", "4th", "-500", "1.2M"});
  }
}

TEST(Grounding, CountsCategoriesAndNulls) {
  expect_figures(R"([{"s": "paid"}, {"s": "paid"}, {"s": "paid"}, {"s": "open"}, {"s": null}])",
                 {"5", "3", "60%", "4", "2", "20%"}, {"6", "50%"});
  expect_figures("[]", {"0", "zero", "no one"}, {"1"});
}

TEST(Grounding, ReadsShares) {
  expect_figures(R"([{"rate": 0.6234}])", {"62%", "62.3%", "0.62"}, {"63%", "62", "100%"});
  expect_figures(R"([{"paid": 30, "total": 50}])", {"60%"}, {"70%"});
}

TEST(Grounding, AllowsRoundingOnlyToTheDigitsShown) {
  expect_figures("[1234567.891]",
                 {"1,234,568", "1234567.89", "1.2 million", "$1.23M", "1,230,000", "about 1,200,000", "1.2e6",
                  "over a million", "12,34,568", "1.234.567,89", "1 234 568", "１２３４５６８", "١٢٣٤٥٦٨"},
                 {"1,234,567", "1234567.80", "1.3 million", "1,200,000", "1.2bn", "two million"});
  expect_figures("[2.675]", {"2.68", "2.67", "2,7"}, {"2.69"});
  expect_figures("[9007199254740993]", {"9007199254740993"}, {"9007199254740992"});
  expect_figures("[2023]", {"2023"}, {"2020"});
  expect_figures("[256, 0.5]", {"two hundred and fifty-six", ".5"}, {"two hundred", "fifty-six"});
  EXPECT_EQ(ungrounded_numbers("about 100", "[140]", ""), Figures{"100"});
}

TEST(Grounding, MindsSigns) {
  expect_figures("[-42.5]", {"-42.5", "−42.5", "-$42.50", "a loss of 42.5"}, {"-43.5"});
  expect_figures("[10, 20]", {"10-20", "10,20"}, {"-10", "-$20"});
}

TEST(Grounding, ReadsDatesAndTimes) {
  expect_figures(R"([{"at": "2024-03-15T14:30:00+00:00", "n": 4}])",
                 {"2024-03-15", "March 15, 2024", "15 March 2024", "the 15th of March", "Mar. 15", "March 2024", "2024",
                  "3/15/2024", "15.03.2024", "3/15/24", "2024-03", "14:30", "2:30 pm", "Q1 2024", "in March 4 times"},
                 {"2024-03-16", "March 16, 2024", "April 2024", "March 4", "2023", "15", "15:30", "2:30 am", "Q2"});
  expect_figures(R"([{"year": 2024, "month": 3}])", {"March 2024"}, {"April 2024", "March 2023"});
  expect_figures(R"([{"year": 2024, "month": "March    "}])", {"March 2024"}, {"April 2024"});
}

TEST(Grounding, TracesToTextKeysAndContext) {
  expect_figures(R"([{"sales_2023": "iPhone 15, SKU88, seat 12B"}])", {"2023", "iPhone 15", "SKU88", "12B"}, {"SKU89"});
  expect_figures("[70, 80, 90]", {"5", "30 days", "10%"}, {"6", "2"},
                 "Top five? SELECT t2.x FROM t2 WHERE age < interval '30 days' AND discount > 0.1");
}

TEST(Grounding, ListsEachFigureOnceAndSkipsListNumbering) {
  EXPECT_EQ(ungrounded_numbers("1. A sold 70 m²\n2. B sold $9, then $9\n8. C sold 5%", "[70]", ""),
            (Figures{"$9", "8", "5%"}));
}

TEST(Grounding, SurvivesExtremeInput) {
  EXPECT_EQ(ungrounded_numbers(std::string(10'000, '9'), "[1e308, 1e308]", std::string(10'000, '8')).size(), 1);
  EXPECT_THROW(ungrounded_numbers("1", std::string(100'000, '[') + std::string(100'000, ']'), ""),
               std::invalid_argument);
  EXPECT_THROW(ungrounded_numbers("1", "[1e999]", ""), std::invalid_argument);
}

}  // namespace
}  // namespace copilot_guard::text
