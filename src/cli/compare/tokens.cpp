#include "cli/compare/tokens.hpp"

#include "cli/strings.hpp"
#include "text/pattern.hpp"

namespace copilot_guard::cli {
namespace {

std::size_t end_of_block_comment(std::string_view sql, std::size_t at) {
  for (int depth = 1; depth > 0 && at < sql.size(); ++at) {
    const std::string_view pair = sql.substr(at, 2);
    if (pair != "/*" && pair != "*/") continue;
    depth += pair == "/*" ? 1 : -1;
    ++at;
  }
  return at;
}

}  // namespace

std::vector<SqlToken> sql_tokens(std::string_view sql) {
  static const RE2& next =
      text::compile(R"((?s)--[^\n]*|/\*|[eE]'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*'|\.?"(?:[^"]|"")*")"
                    R"(|(\$(?:[\pL_][\pL\w]*)?\$)|\.?[\pL_][\pL\w$]*|\$?\d+(?:\.\d+)?|::|[<>=~!@&?#|]+\*?|->>?|\S)");
  std::vector<SqlToken> tokens;
  text::Match<1> match;
  for (std::size_t at = 0; text::find<1>(next, sql, at, match);) {
    at = text::end_of(match[0], sql);
    if (match[0] == "/*") {
      at = end_of_block_comment(sql, at);
    } else if (!match[0].starts_with("--")) {
      const std::string_view dollar_quote = match[1];
      if (!dollar_quote.empty())
        at = std::min(sql.find(dollar_quote, at), sql.size() - dollar_quote.size()) + dollar_quote.size();
      tokens.push_back({ascii_lower(match[0]), text::start_of(match[0], sql), at});
    }
  }
  return tokens;
}

}  // namespace copilot_guard::cli
