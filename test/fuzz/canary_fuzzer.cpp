#include "../unit/plain_canaries.hpp"
#include "fuzzer.hpp"
#include "text/canary.hpp"

using namespace copilot_guard::text;

void fuzz(std::string_view input) {
  std::string text(take(input));
  std::vector<std::string> tokens;
  while (!input.empty() && tokens.size() < 8) tokens.emplace_back(take(input));
  // Chance alone would never put a long token into the text.
  if (!tokens.empty() && text.size() % 2 == 1) text.insert(text.size() / 2, tokens.back());

  const CanaryMatcher matcher(tokens);
  const std::vector<std::size_t> expected = plain::find_all(tokens, text);
  require(matcher.find_all(text) == expected, "the matcher finds what the plain definition finds");
  const std::optional<std::size_t> one = matcher.find(text);
  require(one ? std::ranges::count(expected, *one) == 1 : expected.empty(), "the one token that it names is there");
}
