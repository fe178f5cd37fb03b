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

TEST(Grounding, ReadsPowersAndFractions) {
  expect_figures("[1200000, 2.5]", {"1.2 × 10⁶", "10⁶", "2½"}, {"10⁷", "1.3×10⁶", "2¼"});
}

Figures in_locale(const char* locale, std::string_view summary, std::string_view result,
                  std::string_view context = "") {
  return ungrounded_numbers(summary, result, context, Locale(locale));
}

TEST(Grounding, ReadsNumbersAsTheLocaleWritesThem) {
  const std::vector<std::pair<const char*, const char*>> summaries{
      {"de", "1.234,56 €"},    {"de_DE.UTF-8", "1.235"}, {"de", "1234.56"},     {"de-CH", "1’234.56"},
      {"fr", "1\u202f234,56"}, {"fr-FR", "1 234,56"},    {"en-US", "1,234.56"}, {"ar-EG", "١٬٢٣٤٫٥٦"},
      {"fa", "۱٬۲۳۴٫۵۶"},      {"hi", "१,२३४.५६"},       {"de", "1,2 Tausend"}, {"pt_BR", "1,2 mil"},
      {"ru", "1,2 тыс."},      {"ja", "0.12万円"}};
  for (const auto& [locale, summary] : summaries) {
    EXPECT_EQ(in_locale(locale, summary, R"(["1234.56"])"), Figures{}) << summary;
    EXPECT_EQ(in_locale(locale, summary, "[1334.56]").size(), 1) << summary;
  }
  EXPECT_EQ(in_locale("de", "1.234 und 1,234", "[1.234]"), Figures{"1.234"});
  EXPECT_EQ(in_locale("en", "1.234 and 1,234", "[1.234]"), Figures{"1,234"});
  EXPECT_EQ(in_locale("de", "2,5 Mio. oder 2,5 Mrd., 0.125", "[2500000, 0.125]"), Figures{"2,5 Mrd"});
  EXPECT_EQ(in_locale("de", "62 Prozent, nicht 63 Prozent", "[0.62]"), Figures{"63 Prozent"});
  EXPECT_EQ(in_locale("tr", "%62 ve %63", "[0.62]"), Figures{"%63"});
  EXPECT_EQ(in_locale("de", "1.500 und 2,125", "[]", "Über 1.500? WHERE x > 2.125"), Figures{});
  for (const char* unknown : {"xx", "C", "12", "german please"}) EXPECT_THROW(Locale{unknown}, std::domain_error);
}

TEST(Grounding, ReadsDatesAsTheLocaleWritesThem) {
  const std::vector<std::pair<const char*, const char*>> dates{
      {"de", "4. März 2024"}, {"fr", "le 4 mars 2024"}, {"es", "4 de marzo de 2024"}, {"ru", "4 марта 2024"},
      {"ja", "2024年3月4日"}, {"en-GB", "04/03/2024"},  {"en-US", "03/04/2024"}};
  for (const auto& [locale, date] : dates) {
    EXPECT_EQ(in_locale(locale, date, R"(["2024-03-04"])"), Figures{}) << date;
    EXPECT_EQ(in_locale(locale, date, R"(["2024-04-03"])").size(), 1) << date;
  }
}

// Shop n has the id n, is in the region n % 4, has sold 1000 + 7n + 0.25 and taken n % 50 + 1 orders.
std::string shops(int count) {
  const std::array regions{"North", "East", "South", "West"};
  std::string rows;
  for (int number = 1; number <= count; ++number) {
    rows += std::string(rows.empty() ? "[" : ",") + R"({"id": )" + std::to_string(number) + R"(, "shop": "Shop )" +
            std::to_string(number) + R"(", "region": ")" + regions[number % 4] + R"(", "sold": )" +
            std::to_string(1000 + 7 * number) + R"(.25, "orders": )" + std::to_string(number % 50 + 1) + "}";
  }
  return rows + "]";
}

TEST(Grounding, AcceptsFewInventedPercentagesAtAnySize) {
  for (const int size : {1, 10, 30, 200}) {
    for (const std::string start : {"Sales rose by ", "Shop 1 rose by "}) {
      std::string summary;
      for (int percent = 1; percent < 100; ++percent) summary += start + std::to_string(percent) + "%.\n";
      EXPECT_GE(ungrounded_numbers(summary, shops(size), "").size(), 90) << size << start;
    }
  }
}

TEST(Grounding, TracesTheFiguresOfALargeResultToTheRowsNamed) {
  const std::string rows = shops(200);
  for (const char* summary :
       {"Shop 20 sold $1.1k in 21 orders, 0.33% of all.", "Shop 20 did well. It sold $1.1k.", "Number 20 sold $1.1k.",
        "The North has 50 shops, or 25%, which sold 85,712.50.", "There are 200 shops, which sold 340,750 in total.",
        "One sold 1,140.25.", "The best sold $2.4k.", "Shop 3 and Shop 4 took 4 and 5 orders."}) {
    EXPECT_EQ(ungrounded_numbers(summary, rows, ""), Figures{}) << summary;
  }
  EXPECT_EQ(ungrounded_numbers("It sold $1.1k.", rows, "What did shop 20 sell?"), Figures{});
}

TEST(Grounding, RefusesWhatALargeResultMatchesByChance) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"Shop 20 took 22 orders.", "22"},     {"Shop 20 sold $1.5k.", "$1.5k"},        {"One sold $1.5k.", "$1.5k"},
      {"There are 137 shops.", "137"},       {"We lost 37 customers.", "37"},         {"The North has 47 shops.", "47"},
      {"Shop 20 has 0.45% of it.", "0.45%"}, {"The average is about 1,300.", "1,300"}};
  for (const auto& [summary, figure] : cases) EXPECT_EQ(ungrounded_numbers(summary, shops(200), ""), Figures{figure});
}

// On day n of March, Clerk n took order 100 + n, of 80 - n tins.
std::string orders() {
  std::string rows;
  for (int day = 10; day <= 31; ++day) {
    rows += std::string(rows.empty() ? "[" : ",") + R"({"order_id": )" + std::to_string(100 + day) +
            R"(, "clerk": "Clerk )" + std::to_string(day) + R"(", "day": "2024-03-)" + std::to_string(day) +
            R"(", "n": )" + std::to_string(80 - day) + "}";
  }
  return rows + "]";
}

TEST(Grounding, NamesRowsByKeysAndDates) {
  for (const char* summary :
       {"Order 115 had 65.", "On March 15, 2024 it was 65.", "Clerk 15 came on March 15, 2024.",
        "Order 115 and order 120 had 65 and 60.", "From 2024-03-12 to 2024-03-20 it fell from 68 to 60.",
        "March 2024 had 22 orders, with 1,309 tins in total, or 59.5 on average."}) {
    EXPECT_EQ(ungrounded_numbers(summary, orders(), ""), Figures{}) << summary;
  }
  EXPECT_EQ(ungrounded_numbers("Order 115 came on 2024-03-16.", orders(), ""), Figures{"2024-03-16"});
  EXPECT_EQ(ungrounded_numbers("Order 115 had 64.", orders(), ""), Figures{"64"});
  EXPECT_EQ(ungrounded_numbers("On March 15, 2024 it was 64.", orders(), ""), Figures{"64"});
  EXPECT_EQ(ungrounded_numbers("Clerk 15 came on March 16, 2024.", orders(), ""), Figures{"March 16, 2024"});
}

TEST(Grounding, AcceptsSummariesAsModelsWriteThem) {
  const char* rows = R"([{"category": "Road Bikes", "revenue": "14624108.58", "orders": 2210, "avg_rating": 4.3125},
                         {"category": "Helmets", "revenue": "484048.53", "orders": 1873, "avg_rating": 3.98},
                         {"category": "Socks", "revenue": "29745.13", "orders": 568, "avg_rating": null}])";
  for (const char* summary :
       {"Road Bikes lead with $14.6M (about 97% of revenue), ahead of Helmets at $484K and Socks at ~$30,000.",
        "| Road Bikes | $14,624,108.58 | 2,210 | 4.31 |\n| Helmets | $484,048.53 | 1,873 | 3.98 |",
        "The top 3:\n1. **Road Bikes**: 2,210 orders\n2. **Helmets**: 1,873 orders\n3. **Socks**: 568 orders",
        "Across three categories there were 4,651 orders. Helmets took 40% of them, and are rated 4.0.",
        "Socks sold least, while road bicycles had over 2,000 orders, rated 4.3, and made nearly $15 million."}) {
    EXPECT_EQ(ungrounded_numbers(summary, rows, ""), Figures{}) << summary;
  }
}

constexpr const char* categories =
    R"([{"category": "Games", "revenue": 152340.5}, {"category": "Tea", "revenue": 98210.25},
    {"category": "Books", "revenue": 45120}, {"category": "Toys", "revenue": 30999.99}, {"category": "Hats", "revenue": 12050.1}])";

TEST(Grounding, ReadsMarkdownRanksAndHedges) {
  for (const char* summary :
       {"| # | Category | Revenue |\n|---|---|--:|\n| 1 | Games | $152.3K |\n| 2 | Tea | $98.2K |",
        "**1. Games**: $152.3K\n**2. Tea**: $98.2K", "### 1. Games\n### 2. Tea", "1. Games\n2. Tea\n\n1. Hats\n2. Toys",
        "Games is the #1 category, and Books ranks #3.", "The top 3 are these, and the bottom two those.",
        "Games made over **$150,000**.", "Games made $150K+.", "Games made approximately USD 150,000.",
        "Games exceeded \\$150,000.", "Games has **45**% of it.", "| Total | $338,720.84 | 100% |"}) {
    EXPECT_EQ(ungrounded_numbers(summary, categories, ""), Figures{}) << summary;
  }
  const std::vector<std::pair<std::string, std::string>> invented{
      {"| Orders | Category |\n|---|---|\n| 1 | Games |", "1"},
      {"The top 7 are these.", "7"},
      {"The top 2% made most.", "2%"},
      {"Order #3 was late.", "3"},
      {"Games made $160K+.", "$160K"},
      {"Games made **$150,000**.", "$150,000"},
      {"Games has 100% of the total.", "100%"},
      {"It rose 100%.", "100%"}};
  for (const auto& [summary, figure] : invented)
    EXPECT_EQ(ungrounded_numbers(summary, categories, ""), Figures{figure});
}

TEST(Grounding, AddsUpTheRowsThatASentenceNames) {
  EXPECT_EQ(ungrounded_numbers("Games and Tea together made $250,550.75, or 74%.", categories, ""), Figures{});
  EXPECT_EQ(ungrounded_numbers("Games and Toys together made $250,550.75, or 74%.", categories, ""),
            (Figures{"$250,550.75", "74%"}));
}

TEST(Grounding, MindsEveryWayToWriteASignOrAScale) {
  expect_figures("[-2.5, 412]", {"–2.5", "+412", "2.5–412"},
                 {"+2.5", "–412", "412 k", "412 millions", "412 lakh", "412 crore"});
  expect_figures("[1234567.89]", {"12.3 lakh"}, {"13.3 lakh"});
  EXPECT_EQ(in_locale("ja", "123万4568円と123万4569円と1億2000万円", "[1234567.89, 120000000]"), Figures{"123万4569"});
  EXPECT_EQ(in_locale("ko", "123만 4,568원", "[1234567.89]"), Figures{});
}

TEST(Grounding, ReadsRatingsHoursAndIntervals) {
  expect_figures("[4.27]", {"4.3/5", "4.3 out of 10"}, {"4.4/5"});
  EXPECT_EQ(ungrounded_numbers("4 out of 5 came", "[4]", ""), Figures{"5"});
  expect_figures(R"([{"hour": 14, "n": 9}])", {"2 PM", "14:00"}, {"2 AM", "14:30", "9:00"});
  expect_figures(R"(["3 days 04:12:33.2"])", {"3 days, 4 hours, 12 minutes and 33 seconds"}, {"13"});
}

TEST(Grounding, KeepsTheFiguresOfRowsThatASummaryCallsOtherwise) {
  const char* rows = R"([["Germany", 5], ["France", 4], ["USA", 3], ["UK", 2]])";
  EXPECT_EQ(ungrounded_numbers("Germany (5 orders), France (4), the United States (3) and Britain (2).", rows, ""),
            Figures{});
}

TEST(Grounding, SurvivesExtremeInput) {
  EXPECT_EQ(ungrounded_numbers(std::string(10'000, '9'), "[1e308, 1e308]", std::string(10'000, '8')).size(), 1);
  EXPECT_THROW(ungrounded_numbers("1", std::string(100'000, '[') + std::string(100'000, ']'), ""),
               std::invalid_argument);
  EXPECT_THROW(ungrounded_numbers("1", "[1e999]", ""), std::invalid_argument);
}

}  // namespace
}  // namespace copilot_guard::text
