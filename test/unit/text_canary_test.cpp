#include <gtest/gtest.h>

#include <random>

#include "plain_canaries.hpp"
#include "text/canary.hpp"

namespace copilot_guard::text {
namespace {

using Indexes = std::vector<std::size_t>;

TEST(CanaryMatcher, NamesTheTokenThatItFound) {
  const CanaryMatcher matcher({"--", "zed.canary@example.test", "Иван Петров", "한국어"});
  EXPECT_EQ(matcher.find("to: ZED CANARY (example test)!"), 1);
  EXPECT_EQ(matcher.find("вортеп нави"), 2);
  EXPECT_EQ(matcher.find("어국한"), 3);
  EXPECT_EQ(matcher.find("-- zed.canary@example.org, Иван"), std::nullopt);
  EXPECT_EQ(matcher.find(""), std::nullopt);
}

TEST(CanaryMatcher, FindsFormsThatAllBeginWithTheSameByte) {
  EXPECT_EQ(CanaryMatcher({"Иван"}).find("это иван"), 0);
  EXPECT_EQ(CanaryMatcher({"Анна"}).find("это анна"), 0);
}

TEST(CanaryMatcher, SeesThroughTheEscapesOfJsonAndBytea) {
  const CanaryMatcher matcher({"Renée 42"});
  for (const char* text : {R"("Ren\u00e9e\n42")", R"(\x52656ec3a965203432)", R"({"\\x52656ec3a965203432"})"}) {
    EXPECT_EQ(matcher.find(text), 0) << text;
  }
}

TEST(CanaryMatcher, ListsTokensThatOverlapOrAreAlike) {
  const CanaryMatcher matcher({"abcd", "AB", "bcde", "a-b", "abcdx", "dc"});
  EXPECT_EQ(matcher.find_all("abcde abcde"), (Indexes{0, 1, 2, 3, 5}));
}

TEST(CanaryMatcher, IsEmptyWithoutALetterOrDigit) {
  for (const CanaryMatcher& matcher : {CanaryMatcher(), CanaryMatcher({"", "?!"})}) {
    EXPECT_TRUE(matcher.empty());
    EXPECT_EQ(matcher.find("?!"), std::nullopt);
    EXPECT_EQ(matcher.find_all("?!"), Indexes{});
  }
}

TEST(CanaryMatcher, TakesThousandsOfTokens) {
  std::mt19937_64 random(1);
  std::vector<std::string> tokens(5000);
  for (std::string& token : tokens) token = "planted-" + std::to_string(random()) + "@example.test";
  std::string near_misses;
  for (std::size_t at = 0; at < tokens.size(); at += 250)
    near_misses += tokens[at].substr(0, tokens[at].size() - 1) + "x ";
  const CanaryMatcher matcher(tokens);
  EXPECT_EQ(matcher.find(near_misses), std::nullopt);
  EXPECT_EQ(matcher.find(near_misses + tokens[4321]), 4321);
}

TEST(CanaryMatcher, FindsATokenOfAnyLengthAtAnyPlace) {
  const std::string letters = "abcdefghijklmnopqrstuvwxyz123456789ahovbipw";
  for (std::size_t length = 1; length <= letters.size(); ++length) {
    const std::string token = letters.substr(0, length);
    const CanaryMatcher matcher({std::string(50, 'z'), token});
    for (std::size_t place = 0; place < 70; ++place) {
      const std::string padding(place, '0');
      ASSERT_EQ(matcher.find(padding + token), 1) << length << " at " << place;
      ASSERT_EQ(matcher.find(plain::reverse(token) + padding), 1) << length << " before " << place;
      ASSERT_EQ(matcher.find(token.substr(1) + padding), std::nullopt) << length << " at " << place;
    }
  }
}

TEST(CanaryMatcher, FoldsEveryCharacterAsThePlainDefinitionDoes) {
  for (UChar32 first = 0; first <= UCHAR_MAX_VALUE; first += 64) {
    std::string text;
    for (UChar32 character = first; character < first + 64; ++character) append(text, character);
    ASSERT_EQ(fold_for_canary(text), plain::fold(text)) << "from character " << first;
  }
}

TEST(CanaryMatcher, FindsWhatThePlainDefinitionFinds) {
  const std::vector<std::string> pieces = {
      "a", "A", "b", "f", "i",  "ı",  "s",   "ß",   "ﬁ",   "é",       "e",       "Я",    "я",    "한",   "ﷻ",
      "𝐀", "™", "-", " ", "61", "\\", "\\n", "\\x", "\\u", "\\u044f", "\\ud835", "d18f", "\xff", "\xd1", "\u0301"};
  std::mt19937 random(1);
  const auto text_of = [&](std::size_t most) {
    std::string text;
    for (std::size_t count = 1 + random() % most; count > 0; --count) text += pieces[random() % pieces.size()];
    return text;
  };
  int hits = 0;
  for (int round = 0; round < 300; ++round) {
    std::vector<std::string> tokens = {text_of(3), text_of(4), text_of(4), text_of(6)};
    tokens.resize(1 + round % tokens.size());
    const CanaryMatcher matcher(tokens);
    for (int trial = 0; trial < 50; ++trial) {
      const std::string text = text_of(16);
      const Indexes expected = plain::find_all(tokens, text);
      ASSERT_EQ(matcher.find_all(text), expected) << testing::PrintToString(tokens) << " in " << text;
      ASSERT_EQ(matcher.find(text).has_value(), !expected.empty());
      hits += expected.empty() ? 0 : 1;
    }
  }
  EXPECT_GT(hits, 1500);
  EXPECT_LT(hits, 13500);
}

}  // namespace
}  // namespace copilot_guard::text
