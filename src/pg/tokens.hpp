#pragma once

#include <functional>
#include <string_view>

namespace copilot_guard::pg {

struct Token {
  enum class Kind { identifier, keyword, constant, symbol };
  // The word of a U&"..." identifier, which only the parser spells out.
  static constexpr std::string_view kEscapedWord = "U&";

  Kind kind;
  std::string_view text;  // as written; empty for a constant
  std::string_view word;  // an identifier or keyword, folded as the server folds it
  bool follows_gap;       // white space or a comment comes before it
  std::size_t start;      // in the SQL
  std::size_t end;
};

// Runs the server's own lexer until `visit` returns false. Returns whether the end of the text was reached, so false
// also for text that cannot be split into tokens. `visit` may not use the catalogs.
bool for_each_token(const char* sql, const std::function<bool(const Token&)>& visit);

}  // namespace copilot_guard::pg
