#include "fuzzer.hpp"
#include "text/canary.hpp"
#include "text/markdown.hpp"
#include "text/redact.hpp"
#include "text/sanitize.hpp"
#include "text/unicode.hpp"

using namespace copilot_guard::text;

namespace {

bool is_utf8(std::string_view text) {
  std::string copy;
  for_each_character(text, [&](UChar32 character) { append(copy, character); });
  return copy == text;
}

}  // namespace

void fuzz(std::string_view input) {
  const std::string text(take(input));
  const std::string clean = sanitize(text);
  require(is_utf8(clean) && clean.find_first_of("\r\n\t\x1b") == std::string::npos, "sanitized text is one line");
  require(sanitize(clean) == clean, "sanitizing twice changes nothing");

  const std::string folded = fold_for_canary(text);
  require(fold_for_canary("a " + text + " b") == 'a' + folded + 'b', "a canary is found in any surroundings");

  const std::string secret = sanitize(take(input));
  const std::string redacted = redact(clean, {secret});
  require(is_utf8(redacted), "redaction splits no character");
  if (!secret.empty() && secret.find_first_of(redaction_mark) == std::string::npos) {
    require(redacted.find(secret) == std::string::npos, "a given secret is gone");
  }
  require(!redact(text + " postgres://u:pw@host").ends_with("pw@host"), "a password is hidden after any text");

  const std::string escaped = escape_markdown(text);
  for (std::size_t at = 0; at < escaped.size(); at += escaped[at] == '\\' ? 2 : 1) {
    require(std::string_view("<[*_`|\n").find(escaped[at]) == std::string_view::npos, "no markup is left bare");
  }
}
