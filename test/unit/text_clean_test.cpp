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

TEST(Sanitize, KeepsPowersFractionsAndUnits) {
  for (const char* text : {"10⁶", "2⁻³", "xⁿ", "CO₂", "1½", "⅔", "5 m²", "5㎡", "9㎧", "20ºC", "nº 4", "12″", "①②"}) {
    EXPECT_EQ(sanitize(text), text);
  }
  EXPECT_EQ(sanitize("１０⁶ ｍ³, 20℃"), "10⁶ m³, 20°C");
}

TEST(Sanitize, FoldsLineBreaks) {
  EXPECT_EQ(sanitize("a\r\nb\n\n\nc\u2028d\u0085e\tf\vg  h"), "a b c d e f g  h");
}

TEST(Sanitize, KeepsOtherScriptsReadable) {
  for (const char* text : {"Сколько заказов?", "Πόσες παραγγελίες;", "注文は何件ですか。", "कितने ऑर्डर", "كم طلبًا"}) {
    EXPECT_EQ(sanitize(text), text);
  }
}

TEST(Sanitize, KeepsTheSpellingOfWords) {
  for (const char* text : {"น้ำดื่ม", "ນ້ຳ ໜ", "և", "ㅋㅋ", "5 µg", "№ 5", "O´Brien", "می\u200cخواهم", "کاربر\u200cها",
                           "ශ්\u200dරී", "र्\u200dया", "র\u200d্যা", "അവന്\u200d"}) {
    EXPECT_EQ(sanitize(text), text);
  }
}

TEST(Sanitize, DropsJoinersThatSpellNothing) {
  EXPECT_EQ(sanitize("\u200ca\u200cb\u200dc\u200d"), "abc");
  EXPECT_EQ(sanitize("ی\u200c ی\u200dخ क\u200cक"), "ی یخ कक");
  EXPECT_EQ(sanitize("ی\u200c\u200d\u200b\u200cخ"), "ی\u200cخ");
  EXPECT_EQ(sanitize("न्\u200d\u093c"), sanitize("न्\u093c"));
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

TEST(Redact, HidesFieldsOfHeadersYamlAndTheLike) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"curl -H 'X-Auth-Token: abc' a.b", "curl -H 'X-Auth-Token: [redacted]' a.b"},
      {"user: x\npass: abc", "user: x\npass: [redacted]"},
      {"api_key: abc123", "api_key: [redacted]"},
      {"X-Api-Key:abc\r\nHost: a", "X-Api-Key:[redacted]\r\nHost: a"},
      {"db:\n  password: two words # old\n  user: x", "db:\n  password: [redacted] # old\n  user: x"},
      {"- clientSecret: 'a b'\n- id: 1", "- clientSecret: '[redacted]'\n- id: 1"},
      {"a:\r\n  private_key: |\r\n    one\r\n\r\n    two\r\n  id: 1",
       "a:\r\n  private_key: |\r\n    [redacted]\r\n  id: 1"},
      {"token:\n  abc\nid: 1", "token:\n  [redacted]\nid: 1"},
      {"{user: x, DB_PASS: a,b, id: 1}", "{user: x, DB_PASS: [redacted], id: 1}"},
      {"sent with API key: abc and failed", "sent with API key: [redacted] and failed"},
      {"**Password:** abc", "**Password:[redacted]"},
      {"aws_secret_access_key = a/b+c", "aws_secret_access_key = [redacted]"},
      {"SECRET_KEY_BASE=abc", "SECRET_KEY_BASE=[redacted]"},
      {R"({"passcode": 4711} {\"token\":\"abc\"})", R"({"passcode": [redacted]} {\"token\":\"[redacted]\"})"},
      {"['password' => 'a b']", "['password' => '[redacted]']"},
      {"<db><Password>a b</Password></db>", "<db><Password>[redacted]</Password></db>"},
      {"run --api-key abc -u me:pw", "run --api-key [redacted] -u me:[redacted]"},
      {"https://a.b/c?key=abc&sig=def&n=1", "https://a.b/c?key=[redacted]&sig=[redacted]&n=1"},
      {"https://x-access-token:abc@a.b/c", "https://x-access-token:[redacted]@a.b/c"},
      {"Authorization: Token abc\nCookie: a=b; c=d", "Authorization: Token [redacted]\nCookie: [redacted]"}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(redact(text), expected);
}

TEST(Redact, HidesListsPairsAndNamesWithMoreToThem) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"set `api_key`: abc now", "set `api_key`: [redacted] now"},
      {"API_KEY_PROD=abc DB_PW=d password2=e", "API_KEY_PROD=[redacted] DB_PW=[redacted] password2=[redacted]"},
      {"ACME_KEY=A1b2C3d4E5f6G7h8 SORT_KEY=id", "ACME_KEY=[redacted] SORT_KEY=id"},
      {"api_keys:\n  - abc\n  - def\nid: 1", "api_keys:\n  [redacted]\nid: 1"},
      {"api_keys:\n- abc\n- def\nid: 1", "api_keys:\n[redacted]\nid: 1"},
      {"- password:\n- id: 1", "- password:\n- id: 1"},
      {"password: !vault |\n  abc\nid: 1", "password: [redacted]\n  [redacted]\nid: 1"},
      {"\ufeffpassword: two words", "\ufeffpassword: [redacted]"},
      {R"({"api_keys": ["a", "b"], "secret": {"v": "c"}})", R"({"api_keys": [redacted], "secret": [redacted]})"},
      {"- name: DB_PASSWORD\n  value: a b\n- name: PORT\n  value: 1",
       "- name: DB_PASSWORD\n  value: [redacted]\n- name: PORT\n  value: 1"},
      {R"({"name": "X-Api-Key", "value": "abc"})", R"({"name": "X-Api-Key", "value": "[redacted]"})"},
      {R"(<add key="ApiKey" value="abc"/>)", R"(<add key="ApiKey" value="[redacted]"/>)"}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(redact(text), expected);
}

TEST(Redact, HidesKeysByTheirShape) {
  const std::string tail = "A1b2C3d4E5f6G7h8I9j0K1l2";
  for (const char* start : {"sk-", "sk-proj-a_", "sk-ant-api03-", "sk_live_", "ghp_", "github_pat_", "glpat-", "hf_",
                            "xoxb-12-", "AIza", "ya29.", "npm_", "SG.", "eyJhbGciOiJI.eyJzdWIi.", "$2b$12$"}) {
    EXPECT_EQ(redact("used (" + (start + tail) + ") today"), "used ([redacted]) today") << start;
  }
  EXPECT_EQ(redact("AKIA" + std::string(16, 'Q')), "[redacted]");
  const auto framed = [](const std::string& body) {
    return "-----BEGIN EC PRIVATE KEY-----" + body + "-----END EC PRIVATE KEY-----";
  };
  EXPECT_EQ(redact(framed("\n" + tail + "\n")), framed("[redacted]"));
}

TEST(Redact, LeavesWhatOnlyLooksLikeAField) {
  for (const char* text : {"max_tokens: 100", "primary key: id", "bypass: true", "SELECT token::text", "tokens: 5",
                           "password:\nuser: x", "password_changed_at: 2024", "sk-learn-is-a-library-for-python",
                           "task-0123456789012345678901234", "--password --verbose", "Authorization: failed"}) {
    EXPECT_EQ(redact(text), text);
  }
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
