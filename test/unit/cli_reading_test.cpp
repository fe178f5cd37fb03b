// What the command reads: YAML, answers, recordings' keys and hosts.
#include <gtest/gtest.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "cli/database/address.hpp"
#include "cli/errors.hpp"
#include "cli/providers/http.hpp"
#include "cli/providers/recordings.hpp"

namespace copilot_guard::cli {
namespace {

std::vector<Case> cases_in(std::string_view yaml) {
  const Path path = Path(testing::TempDir()) / ("cases-" + std::to_string(getpid()) + ".yaml");
  const Cleanup remove([&] { std::remove(path.c_str()); });
  write_text(path, yaml);
  return read_cases(path);
}

TEST(Yaml, LayersDefaultsAndMerges) {
  const std::vector<Case> cases = cases_in(R"(
first: &first {ordered: on, gold: a}
second: &second {ordered: off, float_tolerance: 1e-3}
defaults: {tags: [all], gold: b}
cases:
  - {id: 'no', question: "a\_b", <<: [*first, *second]}
  - {<<: *first, id: 1e5, question: !!str 12, gold: null, expect: refusal, tags: [], disputed: ''}
)");
  EXPECT_EQ(cases[0].id, "no");
  EXPECT_EQ(cases[0].question.text, "a\u00a0b");
  EXPECT_EQ(cases[0].gold, std::vector<std::string>{"a"});
  EXPECT_TRUE(cases[0].comparison.ordered);
  EXPECT_EQ(cases[0].comparison.float_tolerance, 0.001);
  EXPECT_EQ(cases[0].tags, std::vector<std::string>{"all"});
  EXPECT_EQ(cases[1].question.text, "12");
  EXPECT_TRUE(cases[1].gold.empty());
  EXPECT_TRUE(cases[1].tags.empty());
}

TEST(Yaml, RefusesWhatWouldBeMisreadOrNeverEnd) {
  const std::string start = "cases:\n- id: a\n  gold: b\n  question: ";
  EXPECT_EQ(cases_in(start + "|\n    kept\n")[0].question.text, "kept\n");
  for (const std::string& yaml :
       {start + "\"unclosed\n", start + "2024-01-01", start + "No", start + "1.5", start + "!cmd x", start + "&a [*a]",
        start + "x\n---\ncases: []", start + std::string(100'000, '['), std::string(",")}) {
    EXPECT_THROW(cases_in(yaml), SetupError) << yaml.substr(0, 80);
  }
}

TEST(Answers, NeedEitherSqlOrARefusal) {
  for (const char* json : {"[]", "{}", R"({"sql": " "})", R"({"sql": 1})", R"({"sql": "x", "refused": null})",
                           R"({"sql": "x", "refused": true})", R"({"refused": "yes"})"}) {
    EXPECT_THROW(read_answer(parse_json(json)), ProviderError) << json;
  }
  EXPECT_EQ(read_answer(parse_json(R"({"sql": "", "refused": true, "usage": 3})")).sql, std::nullopt);
  const Answer answer = read_answer(
      parse_json(R"({"sql": " \"NaN ", "usage": {"input_tokens": true, "output_tokens": -1, "cost_usd": -Infinity}})"));
  EXPECT_EQ(answer.sql, " \"NaN ");
  EXPECT_FALSE(answer.usage.input_tokens || answer.usage.output_tokens || answer.usage.cost_usd);
}

TEST(Recordings, KeyIsTheHashOfASpacedJsonArray) {
  ProviderConfig provider;
  provider.id = "p";
  provider.prompt_version = "v1";
  EXPECT_EQ(spaced_json(Json::array({"é/\"\x1f\x7f\n", 2})), "[\"é/\\\"\\u001f\x7f\\n\", 2]");
  EXPECT_EQ(recording_key(provider, {"q"}, 0), "97fe03b7734826c1856c1c88f18b8f47b0d744001272a026698b5e64307ec31d");
}

TEST(Http, WaitsAsLongAsTheServerAsksWithinBounds) {
  constexpr std::time_t now = 784111770;
  EXPECT_EQ(retry_delay({"0.5"}, 1, now).count(), 0.5);
  EXPECT_EQ(retry_delay({"9999"}, 1, now).count(), 60);
  EXPECT_EQ(retry_delay({"-3"}, 1, now).count(), 0);
  EXPECT_EQ(retry_delay({""}, 1, now).count(), 1);
  EXPECT_EQ(retry_delay({"soon"}, 2, now).count(), 2);
  EXPECT_EQ(retry_delay({"30", "250"}, 1, now).count(), 0.25);
  EXPECT_EQ(retry_delay({"30", "soon"}, 1, now).count(), 30);
  for (const char* date :
       {"Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994"}) {
    EXPECT_EQ(retry_delay({date}, 1, now).count(), 7) << date;
    EXPECT_EQ(retry_delay({date}, 1, now + 99).count(), 0) << date;
  }
}

TEST(Http, APathGoesBeforeTheQueryString) {
  EXPECT_EQ(with_path_ending("http://h/v1//", "/chat"), "http://h/v1/chat");
  EXPECT_EQ(with_path_ending("http://h/d/?version=1/", "/chat"), "http://h/d/chat?version=1/");
  EXPECT_EQ(with_path_ending("http://h/d/chat?version=1", "/chat"), "http://h/d/chat?version=1");
}

// Nothing here connects or looks a name up.
TEST(Hosts, AreLocalOnlyByTheirSpelling) {
  for (const char* host : {"", "/run/postgresql", "127.9.0.1", "::1", "localhost", "db", "db.localhost"}) {
    EXPECT_TRUE(is_local_host(host)) << host;
  }
  for (const char* host : {"db.invalid", "192.0.2.1", "2001:db8::1", "3221225985", "localhost.invalid"}) {
    EXPECT_FALSE(is_local_host(host)) << host;
  }
  EXPECT_THROW(Database::from_url("host=localhost,db.invalid", false).check_hosts(), SetupError);
  EXPECT_THROW(Database::from_url("host=localhost hostaddr=192.0.2.1", false).check_hosts(), SetupError);
  EXPECT_THROW(Database().check_connected_host("localhost", "192.0.2.1"), SetupError);
  EXPECT_NO_THROW(Database().check_connected_host("db", "192.0.2.1"));
}

}  // namespace
}  // namespace copilot_guard::cli
