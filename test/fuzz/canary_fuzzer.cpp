#include "../unit/plain_canaries.hpp"
#include "fuzzer.hpp"
#include "text/canary.hpp"

using namespace copilot_guard::text;

void fuzz(std::string_view input) {
  const std::string_view text = take(input);
  std::vector<std::string> tokens;
  while (!input.empty() && tokens.size() < 8) tokens.emplace_back(take(input));

  const CanaryMatcher matcher(tokens);
  const std::vector<std::size_t> expected = plain::find_all(tokens, text);
  require(matcher.find_all(text) == expected, "the matcher finds what the plain definition finds");
  const std::optional<std::size_t> one = matcher.find(text);
  require(one ? std::ranges::count(expected, *one) == 1 : expected.empty(), "the one token that it names is there");
}
