#include "text/redact.hpp"

#include <algorithm>
#include <cstring>

#include "text/pattern.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::text {
namespace {

// Everything is looked for in the original text, so that hiding one secret never splits and spares another.
class Redaction {
 public:
  explicit Redaction(std::string_view text) : text_(text), searched_(text), hidden_(text.size()) {
    // A byte that is not UTF-8 would stop a pattern in the middle of a password.
    std::replace_if(
        searched_.begin(), searched_.end(), [](char byte) { return !U8_IS_SINGLE(byte); }, '~');
  }

  void hide_url_passwords() {
    // People paste passwords with a bare @, / or #, so the last @ that could start a host ends the password.
    // The first branch steps over a port, as in https://host:8080/?to=a@b.
    static const RE2& credentials = compile(R"(://[^\s:/?#\[]*:(?:\d{1,5}[/?#,;"')>]|([^\s@]*(?:@[^\s@?"<>,]*)*)))");
    for_each_match<1>(credentials, searched_, [&](const Match<1>& match) {
      if (const std::size_t end = match[1].rfind('@'); end != std::string_view::npos) hide(match[1].substr(0, end));
    });
  }

  void hide_assignments() {
    // A closing quote is optional: a message may have been cut short.
    static const std::string quoted = R"re('((?:[^'\\]|\\.|'')*)'?|"((?:[^"\\]|\\.|"")*)"?)re";
    static const std::string key = R"((?:password|passwd|passphrase|pwd|secret|token|(?:api|access|account)[_-]?key))";
    static const RE2& in_url = compile("(?i)[?&][\\w-]*" + key + R"(=([^\s&]+))");
    static const std::string braced = R"(\{((?:[^}]|\}\})*)\}?)";
    static const std::string name = "[\\w-]*" + key + R"([ \t]*=[ \t]*)";
    // ODBC and .NET end a bare value at a semicolon, and libpq at a space.
    static const RE2& after_semicolon = compile("(?i);" + name + R"(([^\s;'"{][^;\n]*))");
    static const RE2& assigned = compile(R"((?is)(?:^|[^?&;\w-]))" + name + "(?:" + quoted + "|" + braced +
                                         R"(|((?:[^\s\\]|\\.?)+))|;)" + name + "(?:" + quoted + "|" + braced + ")");
    static const RE2& in_json = compile("(?is)" + key + R"(["']\s*:\s*(?:)" + quoted + ")");
    static const RE2& in_sql = compile(R"((?is)\bpassword\s+E?'((?:[^']|'')*)'?)");
    hide_groups<1>(in_url);
    hide_groups<1>(after_semicolon);
    hide_groups<7>(assigned);
    hide_groups<2>(in_json);
    hide_groups<1>(in_sql);
  }

  void hide_tokens() {
    static const RE2& header = compile(R"((?i)authorization["']?\s*[:=]\s*["']?(?:bearer|basic)\s+([^\s"',;]+))");
    static const RE2& bearer = compile(R"((?i)\bbearer\s+([\w~+/=-]+(?:[.:|][\w~+/=-]+)*))");
    static const RE2& word = compile("^[A-Z]?[a-z]{1,15}$");  // "the bearer of this card"
    hide_groups<1>(header);
    for_each_match<1>(bearer, searched_, [&](const Match<1>& match) {
      if (!contains(match[1], word)) hide(match[1]);
    });
  }

  void hide_value(std::string_view secret) {
    if (secret.empty()) return;
    for (std::size_t at = 0; at < text_.size(); at += secret.size()) {
      // Unlike string_view::find, memmem is linear.
      const void* found = memmem(text_.data() + at, text_.size() - at, secret.data(), secret.size());
      if (found == nullptr) return;
      at = static_cast<const char*>(found) - text_.data();
      std::fill_n(hidden_.begin() + at, secret.size(), true);
    }
  }

  std::string result() const {
    std::string redacted;
    for (std::size_t at = 0; at < text_.size(); ++at) {
      if (!hidden_[at]) {
        redacted += text_[at];
      } else if (at == 0 || !hidden_[at - 1]) {
        redacted += redaction_mark;
      }
    }
    return redacted;
  }

 private:
  void hide(std::string_view part) {
    if (!part.empty()) std::fill_n(hidden_.begin() + start_of(part, searched_), part.size(), true);
  }

  template <std::size_t Groups>
  void hide_groups(const RE2& pattern) {
    for_each_match<Groups>(pattern, searched_, [&](const Match<Groups>& match) {
      for (std::size_t group = 1; group <= Groups; ++group) hide(match[group]);
    });
  }

  std::string_view text_;
  std::string searched_;
  std::vector<bool> hidden_;
};

}  // namespace

std::string redact(std::string_view utf8, const std::vector<std::string>& secrets) {
  Redaction redaction(utf8);
  redaction.hide_url_passwords();
  redaction.hide_assignments();
  redaction.hide_tokens();
  for (const std::string& secret : secrets) redaction.hide_value(secret);
  return redaction.result();
}

}  // namespace copilot_guard::text
