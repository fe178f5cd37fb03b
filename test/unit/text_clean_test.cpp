#include <gtest/gtest.h>

#include "text/canary.hpp"
#include "text/redact.hpp"
#include "text/sanitize.hpp"

namespace copilot_guard::text {
namespace {

TEST(FoldForCanary, IgnoresCaseAndPunctuation) {
  EXPECT_EQ(fold_for_canary("Zed.Canary-77@Example.COM [`{_"), "zedcanary77examplecom");
  EXPECT_EQ(fold_for_canary("STRASSE"), fold_for_canary("Straße"));
  EXPECT_EQ(fold_for_canary("ΟΔΟΣ, Иван"), fold_for_canary("οδος иван"));
  EXPECT_EQ(fold_for_canary("Ａ１ İı™"), "a1ii");
}

TEST(FoldForCanary, IsTheSameInEveryNormalForm) {
  EXPECT_EQ(fold_for_canary("Ren\u00e9e"), fold_for_canary("Rene\u0301e"));
  EXPECT_EQ(fold_for_canary("\ud55c"), fold_for_canary("\u1112\u1161\u11ab"));
}

TEST(FoldForCanary, DropsInvalidBytes) {
  EXPECT_EQ(fold_for_canary("x\xff\xc3y\xe2\x82"), "xy");
}

TEST(Sanitize, NormalizesAndDropsWhatCannotBeSeen) {
  EXPECT_EQ(sanitize("ｆｕｌｌ ﬁt"), "full fit");
  EXPECT_EQ(sanitize("a\u200bb\u00adc\u202ed\u202c\U000E0041\ufe0f\u3164\ufeff\x1b\x7f\xff"), "abcd");
  EXPECT_EQ(sanitize("e\u200b\u0301"), "\u00e9");
}

TEST(Sanitize, FoldsLineBreaks) {
  EXPECT_EQ(sanitize("a\r\nb\n\n\nc\u2028d\u0085e\tf\vg  h"), "a b c d e f g  h");
}

TEST(Sanitize, KeepsOtherScriptsReadable) {
  for (const char* text : {"Сколько заказов?", "Πόσες παραγγελίες;", "注文は何件ですか。", "कितने ऑर्डर", "كم طلبًا"}) {
    EXPECT_EQ(sanitize(text), text);
  }
}

TEST(Sanitize, BoundsRunsOfCombiningMarks) {
  std::string text = "x";
  for (int count = 0; count < 100'000; ++count) text += "\u0301\u200b\u0316";
  EXPECT_EQ(sanitize(text).size(), 1 + 30 * 2);
}

TEST(Redact, HidesCredentials) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"postgres://app:hunter2@db:5432/shop", "postgres://app:[redacted]@db:5432/shop"},
      {"redis://:p@ss/w#rd@db/0 failed", "redis://:[redacted]@db/0 failed"},
      {"postgres://app:12345@db", "postgres://app:[redacted]@db"},
      {"postgres://me@corp:pä\xffss@db", "postgres://me@corp:[redacted]@db"},
      {"http://a:80/,http://u:pw@b", "http://a:80/,http://u:[redacted]@b"},
      {"jdbc:postgresql://db/x?user=a&password=b%20c&ssl=1", "jdbc:postgresql://db/x?user=a&password=[redacted]&ssl=1"},
      {"host=db password=a;b\\ c user=x", "host=db password=[redacted] user=x"},
      {"host=db password = 'it\\'s mine' user=x", "host=db password = '[redacted]' user=x"},
      {"password='cut sho", "password='[redacted]"},
      {"PGPASSWORD=x sslpassword=y psql", "PGPASSWORD=[redacted] sslpassword=[redacted] psql"},
      {"Server=db;Password=two words;Port=1", "Server=db;Password=[redacted];Port=1"},
      {"Server=db;PWD={a;b}}c};Port=1", "Server=db;PWD={[redacted]};Port=1"},
      {R"({"password": "a\"b", "user": "x"})", R"({"password": "[redacted]", "user": "x"})"},
      {"ALTER ROLE x PASSWORD 'a''b' LOGIN", "ALTER ROLE x PASSWORD '[redacted]' LOGIN"},
      {"Authorization: Bearer opensesame", "Authorization: Bearer [redacted]"},
      {"authorization: Basic dTpw", "authorization: Basic [redacted]"},
      {"sent bearer eyJh.eyJz.c2ln-_=.", "sent bearer [redacted]."}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(redact(text), expected);
}

TEST(Redact, LeavesHonestText) {
  for (const char* text : {"https://example.com:8080/find?to=a@b.org", "postgres://app@db:5432/shop", "",
                           "http://[::1]:80/a@b", "the bearer of bad news", "password authentication failed"}) {
    EXPECT_EQ(redact(text), text);
  }
}

TEST(Redact, HidesGivenValuesEvenWhereTheyOverlap) {
  EXPECT_EQ(redact("x abcdef y a.c", {"abcd", "cdef", "", "a.c"}), "x [redacted] y [redacted]");
  EXPECT_EQ(redact("password=top secret", {"top secret", "red"}), "password=[redacted]");
}

}  // namespace
}  // namespace copilot_guard::text
